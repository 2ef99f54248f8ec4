//! Finds the separate file that holds a stripped binary's debug information.
//!
//! It looks where GDB does: under the binary's build id in each debug directory, and then for the
//! name in `.gnu_debuglink`. A file of another build is passed over, as its lines would be wrong.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::elf::{Elf, with_elf};

/// Lists, like `PATH`, the debug directories to search before the system's.
const DIRECTORIES_VARIABLE: &str = "WARPLENS_DEBUG_DIRS";
const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";

pub fn find(path: &Path, binary: &Elf) -> Option<PathBuf> {
    let listed = std::env::var_os(DIRECTORIES_VARIABLE).unwrap_or_default();
    let listed = std::env::split_paths(&listed).filter(|root| !root.as_os_str().is_empty());
    let roots: Vec<_> = listed.chain([SYSTEM_DIRECTORY.into()]).collect();
    by_build_id(binary, &roots).or_else(|| by_debug_link(path, binary, &roots))
}

fn by_build_id(binary: &Elf, roots: &[PathBuf]) -> Option<PathBuf> {
    let id = binary.build_id()?;
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let name = format!(".build-id/{first:02x}/{rest}.debug");
    roots.iter().map(|root| root.join(&name)).find(|path| has_build_id(path, id))
}

fn by_debug_link(path: &Path, binary: &Elf, roots: &[PathBuf]) -> Option<PathBuf> {
    let (name, expected_crc) = binary.debug_link()?;
    let directory = path.parent()?;
    let mirrored =
        roots.iter().map(|root| root.join(directory.strip_prefix("/").unwrap_or(directory)));
    let directories = [directory.into(), directory.join(".debug")].into_iter().chain(mirrored);
    let mut candidates = directories.map(|directory| directory.join(OsStr::from_bytes(name)));
    // Comparing build ids saves reading the whole file.
    candidates.find(|candidate| match binary.build_id() {
        Some(id) => candidate != path && has_build_id(candidate, id),
        None => candidate.is_file() && crc(candidate).is_ok_and(|crc| crc == expected_crc),
    })
}

fn has_build_id(path: &Path, id: &[u8]) -> bool {
    with_elf(path, |file| Some(file.build_id()? == id)).unwrap_or(false)
}

fn crc(path: &Path) -> io::Result<u32> {
    let (mut file, mut hasher) = (BufReader::new(File::open(path)?), crc32fast::Hasher::new());
    loop {
        let bytes = file.fill_buf()?;
        if bytes.is_empty() {
            return Ok(hasher.finalize());
        }
        hasher.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
}
