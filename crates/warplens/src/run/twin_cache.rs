//! Where compiled twins are kept between runs, within a bound.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::machine;

const MAX_BYTES: u64 = 256 << 20;

/// Absent if there is no such place.
pub fn directory(is_emulated: bool) -> Option<PathBuf> {
    // A GPU cannot load what the emulator has linked.
    let twins =
        machine::cache_directory()?.join(if is_emulated { "emulated-twins" } else { "twins" });
    (twins.to_str().is_some() && fs::create_dir_all(&twins).is_ok()).then_some(twins)
}

/// Removes the entries that have gone unused for longest, until the rest fits.
pub fn trim(directory: &Path) {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter_map(|it| Some((it.metadata().ok()?, it.path()))).collect();
    files.sort_by_key(|(file, _)| std::cmp::Reverse(file.modified().ok()));
    let mut kept = 0;
    for (file, path) in files {
        kept += file.len().next_multiple_of(file.blksize().clamp(1, 4096));
        if kept > MAX_BYTES {
            let _ = fs::remove_file(path);
        }
    }
}
