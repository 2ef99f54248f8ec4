//! Puts the embedded agent where the dynamic loader can preload it.

use std::ffi::{CString, OsString};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempDir};
use twox_hash::XxHash3_128;

use crate::embedded::AGENT;
use crate::machine;

const TEMPORARY_PREFIX: &str = ".warplens-agent-";

pub struct Agent {
    pub path: PathBuf,
    /// Removed with the agent, unless that is in the cache.
    _private: Option<TempDir>,
}

impl Agent {
    pub fn unpack() -> Result<Self> {
        if let Some(path) = machine::cache_directory().and_then(|cache| unpack_in(&cache).ok()) {
            return Ok(Self { path, _private: None });
        }
        [env::temp_dir(), "/tmp".into(), "/dev/shm".into()]
            .into_iter()
            .find_map(|parent: PathBuf| Self::unpack_within(&parent))
            .context(
                "found nowhere to unpack the agent; `export XDG_CACHE_HOME=DIR` with a writable \
             directory that allows execution, and has no space or colon in its path",
            )
    }

    /// Until it is dropped. A recording's directory is the one place that every host must share.
    pub fn unpack_within(parent: &Path) -> Option<Self> {
        let private = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(std::path::absolute(parent).ok()?)
            .ok()?;
        Some(Self { path: unpack_in(private.path()).ok()?, _private: Some(private) })
    }

    /// Loads the agent into `command`, after whatever the user preloads.
    pub fn preload(&self, command: &mut Command) {
        command.env("LD_PRELOAD", appended("LD_PRELOAD", self.path.as_os_str().into()));
        command.env("NVTX_INJECTION64_PATH", &self.path);
        // AddressSanitizer otherwise refuses to start unless it is the first library.
        command.env("ASAN_OPTIONS", appended("ASAN_OPTIONS", "verify_asan_link_order=0".into()));
    }
}

/// Removes what killed commands left of [`Agent::unpack_within`].
pub fn remove_temporary_copies(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_bytes().starts_with(TEMPORARY_PREFIX.as_bytes()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn appended(variable: &str, item: OsString) -> OsString {
    match env::var_os(variable).filter(|list| !list.is_empty()) {
        Some(list) => [list, item].join(":".as_ref()),
        None => item,
    }
}

fn unpack_in(directory: &Path) -> io::Result<PathBuf> {
    // `LD_PRELOAD` splits at spaces and colons, expands `$`, and has no quoting. `ACC_PROFLIB`
    // splits at semicolons.
    if directory.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte)) {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    fs::create_dir_all(directory)?;
    if !allows_execution(directory)? {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let path = directory.join(format!("libwarplens-agent-{:032x}.so", XxHash3_128::oneshot(AGENT)));
    place(&path, AGENT).map(|()| path)
}

pub fn place(path: &Path, contents: &[u8]) -> io::Result<()> {
    let is_in_place = || fs::read(path).is_ok_and(|present| present == contents);
    if !is_in_place() {
        // Renamed into place, so that a run beside this one never loads half a file.
        let mut draft = NamedTempFile::new_in(path.with_file_name(""))?;
        draft.write_all(contents)?;
        // On a network file system, replacing what another rank has loaded would crash that rank.
        if let Err(refused) = draft.persist_noclobber(path)
            && !is_in_place()
        {
            refused.file.persist(path)?;
        }
    }
    Ok(())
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
