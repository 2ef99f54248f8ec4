//! Puts the embedded agent where the dynamic loader can preload it.
//!
//! Every process that inherits `LD_PRELOAD` prints an error if it cannot read that file. It may start
//! long after the run, on another host or as another user. So the file is never removed, and is put
//! where all of those can reach it.

use std::ffi::{CString, OsString};
use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use twox_hash::XxHash3_128;
use warplens_record::check_size_limit;

use crate::embedded::AGENT;
use crate::machine::{self, user};

/// Within a recording.
pub const SHARED_DIRECTORY: &str = ".warplens-agent";
const SYSTEM_CACHE: &str = "/var/cache/warplens";
const COMPARED_BYTES: usize = 64 << 10;

pub struct Agent {
    pub path: PathBuf,
}

impl Agent {
    pub fn unpack() -> Result<Self> {
        let name = format!("warplens-{}", user::id());
        let temporary = machine::temporary_directories().map(|it| it.join(&name));
        let system = (user::id() == 0).then(|| SYSTEM_CACHE.into());
        let places = (machine::cache_directory().map(|cache| (cache, false)).into_iter())
            .chain(system.into_iter().chain(temporary).map(|place| (place, true)));
        let mut failure = None;
        for must_be_public in [user::may_change(), false] {
            for (place, is_contested) in places.clone() {
                match unpack_in(&place, is_contested, must_be_public) {
                    Ok(path) => return Ok(Self { path }),
                    Err(error) => failure = Some(error),
                }
            }
        }
        let error = failure.unwrap_or(io::ErrorKind::NotFound.into());
        let fix = match error.kind() {
            io::ErrorKind::FileTooLarge => "run warplens once with a higher `ulimit -f`",
            _ => {
                "`export XDG_CACHE_HOME=DIR` with a writable directory that allows execution, and \
                 has no space or colon in its path"
            }
        };
        Err(error).context(format!("found nowhere to unpack the agent; {fix}"))
    }

    /// A copy in a recording's directory, which is the one place that every host must share.
    pub fn share_within(&self, recording: &Path) -> Option<Self> {
        let directory = std::path::absolute(recording.join(SHARED_DIRECTORY)).ok()?;
        create_directory(&directory).ok()?;
        // On one file system, the copy takes no room.
        let _ = fs::hard_link(&self.path, directory.join(self.path.file_name()?));
        Some(Self { path: unpack_in(&directory, true, false).ok()? })
    }

    /// Loads the agent into `command`, after whatever the user preloads.
    pub fn preload(&self, command: &mut Command) {
        command.env("LD_PRELOAD", appended("LD_PRELOAD", self.path.as_os_str().into()));
        command.env("NVTX_INJECTION64_PATH", &self.path);
        // AddressSanitizer otherwise refuses to start unless it is the first library.
        command.env("ASAN_OPTIONS", appended("ASAN_OPTIONS", "verify_asan_link_order=0".into()));
    }
}

fn appended(variable: &str, item: OsString) -> OsString {
    match env::var_os(variable).filter(|list| !list.is_empty()) {
        Some(list) => [list, item].join(":".as_ref()),
        None => item,
    }
}

/// A contested directory is one that another user could have made first, and filled with code.
fn unpack_in(directory: &Path, is_contested: bool, must_be_public: bool) -> io::Result<PathBuf> {
    // `LD_PRELOAD` splits at spaces and colons, expands `$`, and has no quoting. `ACC_PROFLIB`
    // splits at semicolons.
    if directory.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte)) {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    create_directory(directory)?;
    let found = directory.symlink_metadata()?;
    let is_ours_alone = found.is_dir() && found.uid() == user::id() && found.mode() & 0o022 == 0;
    if !allows_execution(directory)?
        || is_contested && !is_ours_alone
        || must_be_public && !user::can_anyone_reach(directory)
    {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let path = directory.join(format!("libwarplens-agent-{:032x}.so", XxHash3_128::oneshot(AGENT)));
    place(&path, AGENT).map(|()| path)
}

/// A new one can be read by anyone, whatever the umask.
pub fn create_directory(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    match DirBuilder::new().mode(0o755).create(path) {
        Ok(()) => _ = fs::set_permissions(path, Permissions::from_mode(0o755)),
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        Err(_) => {}
    }
    Ok(())
}

/// Writes a file that anyone can read, unless it is there already.
pub fn place(path: &Path, contents: &[u8]) -> io::Result<()> {
    let is_in_place = || holds(path, contents).unwrap_or(false);
    if !is_in_place() {
        check_size_limit(contents.len() as u64)?;
        // Renamed into place, so that a run beside this one never loads half a file.
        let mut draft = NamedTempFile::new_in(path.with_file_name(""))?;
        draft.write_all(contents)?;
        // Some file systems have no permissions to set.
        let _ = draft.as_file().set_permissions(Permissions::from_mode(0o644));
        // On a network file system, replacing what another rank has loaded would crash that rank.
        if let Err(refused) = draft.persist_noclobber(path)
            && !is_in_place()
        {
            refused.file.persist(path)?;
        }
    }
    Ok(())
}

/// It reads in pieces, as fresh memory for the whole agent would add 6 ms to every run.
fn holds(path: &Path, contents: &[u8]) -> io::Result<bool> {
    let (mut file, mut buffer) = (File::open(path)?, [0; COMPARED_BYTES]);
    let has_size = file.metadata()?.len() == contents.len() as u64;
    let is_next = |wanted: &[u8]| {
        let found = &mut buffer[..wanted.len()];
        file.read_exact(found).is_ok() && found == wanted
    };
    Ok(has_size && contents.chunks(COMPARED_BYTES).all(is_next))
}

fn allows_execution(directory: &Path) -> io::Result<bool> {
    let path = CString::new(directory.as_os_str().as_bytes())?;
    let mut status = MaybeUninit::uninit();
    // SAFETY: the path is a C string, and `status` is read only after the call has filled it.
    unsafe {
        if libc::statvfs(path.as_ptr(), status.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(status.assume_init().f_flag & libc::ST_NOEXEC == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_differs_anywhere_is_replaced() {
        let directory = tempfile::tempdir().unwrap();
        let (path, contents) = (directory.path().join("agent"), vec![7; 2 * COMPARED_BYTES + 5]);
        let (longer, shorter) = ([&contents[..], &[7]].concat(), &contents[1..]);
        for damaged in [&longer, shorter, &[shorter, &[8]].concat()] {
            fs::write(&path, damaged).unwrap();
            place(&path, &contents).unwrap();
            assert!(fs::read(&path).unwrap() == contents && holds(&path, &contents).unwrap());
        }
    }
}
