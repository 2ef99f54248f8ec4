//! Why a program cannot be started, or left nothing in its recording.

use std::fs::File;
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache, elf};

use crate::machine::Fault;
use crate::machine::driver::Driver;

pub fn find_program(program: &Path) -> io::Result<PathBuf> {
    which::which(program).map_err(|_| {
        let is_a_path = program.components().count() > 1;
        io::Error::from_raw_os_error(if is_a_path && program.exists() {
            libc::EACCES
        } else {
            libc::ENOENT
        })
    })
}

/// One line, which ends with the fix.
pub fn why_nothing_was_recorded(executable: &Path, emulated: bool) -> String {
    let set_id = |metadata: std::fs::Metadata| {
        metadata.permissions().mode() & (libc::S_ISUID | libc::S_ISGID) != 0
    };
    let Fault { problem, fix } = if is_static(executable) == Some(true) {
        Fault::new(
            "the agent cannot attach to a statically linked program",
            "link it without `-static`",
        )
    } else if executable.metadata().is_ok_and(set_id) {
        Fault::new(
            "the agent cannot attach to a setuid or setgid program",
            "run a copy, made with `cp`",
        )
    } else {
        (!emulated).then(no_gpu).flatten().unwrap_or(Fault::new(
            "the program made no CUDA or NVTX call that the agent saw",
            "if it uses the GPU, keep LD_PRELOAD and WARPLENS_SETTINGS set for it, and run `warplens doctor`",
        ))
    };
    format!("Nothing recorded: {problem}; {fix}.")
}

/// A process that cannot even begin its stream has no way to say so.
pub fn full_disk(directory: &Path) -> Option<String> {
    let written = tempfile::tempfile_in(directory).and_then(|mut file| file.write_all(&[1]));
    written.is_err_and(|error| matches!(error.kind(), StorageFull | QuotaExceeded)).then(|| {
        "The recording's disk is full, so whole processes may be missing: free some space, or use -o.".into()
    })
}

fn no_gpu() -> Option<Fault> {
    let Fault { problem, fix } = Driver::open().and_then(|driver| driver.gpus()).err()?;
    Some(Fault::new(problem, format!("for counts without a GPU add `--emulate`, or {fix}")))
}

/// `None` for a script, or anything else that is no 64-bit ELF file.
fn is_static(executable: &Path) -> Option<bool> {
    let data = &ReadCache::new(File::open(executable).ok()?);
    let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, data).ok()?;
    Some(segments.iter().all(|segment| segment.p_type(endian) != elf::PT_INTERP))
}
