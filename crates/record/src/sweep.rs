//! Clears away the spools of processes that were killed, and whose recordings nobody has read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use crate::private_file::check_size_limit;
use crate::salvage::salvage_stream;
use crate::spool::{self, Spool};

/// How long a spool is kept whose stream is not found. That may have moved, or be another container's.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

/// Each of this user's spools that no process uses goes into its stream. If that is gone, it waits in
/// the temporary directory, where it takes no memory, until it is too old.
pub fn sweep_spools() {
    sweep_all_but(None);
}

/// A process cannot see its own lock, and would give that up by closing the file.
pub(crate) fn sweep_all_but(own: Option<&Path>) {
    let user = rustix::process::geteuid().as_raw();
    for entry in spool::directories().iter().flat_map(fs::read_dir).flatten().flatten() {
        let path = entry.path();
        if let Some(token) = spool::token_of(&path)
            && own.and_then(spool::token_of) != Some(token)
            && let Ok(file) = entry.metadata()
            && file.is_file()
            && file.uid() == user
        {
            let age = file.modified().ok().and_then(|modified| modified.elapsed().ok());
            if should_remove(&path, token, age.is_some_and(|age| age > MAX_AGE)) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn should_remove(path: &Path, token: u64, is_old: bool) -> bool {
    let Some((spool, file)) = Spool::open(path, token) else { return is_old };
    if Spool::is_in_use(&file) {
        return false;
    }
    let stream = spool.stream();
    salvage_stream(&stream);
    let is_gone = spool.is_from_this_container() && matches!(stream.try_exists(), Ok(false));
    is_old || is_gone && set_aside(file.take(spool.allocated_bytes() as u64), token).is_ok()
}

/// Fails if the spool is there already.
fn set_aside(mut contents: impl Read, token: u64) -> io::Result<u64> {
    let path = spool::aside(token);
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
    check_size_limit(spool::MAX_BYTES as u64)
        .and_then(|()| io::copy(&mut contents, &mut copy))
        .inspect_err(|_| drop(fs::remove_file(path)))
}
