//! Moves what dead processes left in their spools into their streams.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use crate::frame::{self, Origin};
use crate::header::Header;
use crate::reader::stream_paths;
use crate::scan::{Piece, Scanner};
use crate::spool::{self, Spool};

/// Completes the streams of this host's processes that were killed, or left by `_exit` or `exec`,
/// and removes their spools. Returns one line for each stream that had to stay incomplete.
pub fn salvage(directory: &Path) -> Vec<String> {
    let paths = stream_paths(directory).unwrap_or_default();
    paths.iter().filter_map(|path| salvage_stream(path)).collect()
}

/// The same without opening other hosts' streams, for when every rank of a large job does it.
pub fn salvage_own_host(directory: &Path) {
    let host: String = crate::host_name().chars().take_while(char::is_ascii_alphanumeric).collect();
    let mut paths = stream_paths(directory).unwrap_or_default();
    paths.retain(|path| {
        path.file_name().is_some_and(|it| it.as_bytes().starts_with(host.as_bytes()))
    });
    paths.iter().for_each(|path| drop(salvage_stream(path)));
}

fn salvage_stream(path: &Path) -> Option<String> {
    // Unreadable streams are the reader's to report.
    let (header, first_frame) = Header::read(&File::open(path).ok()?).ok()?;
    let (spool, lock) = Spool::open(Path::new(OsStr::from_bytes(&header.spool)), header.token)?;
    let pid = header.process.pid;
    if is_running(&header) {
        return Some(format!(
            "Process {pid} is still running, so its latest events are missing: report again once it ends."
        ));
    }
    // Of two commands that salvage at once, the second finds the spool gone.
    let result = lock.lock().and_then(|()| {
        if spool.path.exists() {
            append(path, first_frame, &spool)?;
            fs::remove_file(&spool.path)?;
        }
        Ok(())
    });
    let error = result.err()?;
    let dropped = match spool.lost().load(Relaxed) {
        0 => String::new(),
        count => format!(" dropped {count} records, and"),
    };
    Some(format!(
        "Process {pid}{dropped} left events in {} that cannot be added to {} ({error}): make it writable or free some space, then report again.",
        spool.path.display(),
        path.display()
    ))
}

/// Asks whether the pid still maps this spool, which also sees through `exec` and pid reuse.
fn is_running(header: &Header) -> bool {
    let name = spool::file_name(header.token);
    match fs::read(format!("/proc/{}/maps", header.process.pid)) {
        Ok(maps) => String::from_utf8_lossy(&maps).contains(&name),
        Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
    }
}

fn append(path: &Path, first_frame: u64, spool: &Spool) -> io::Result<()> {
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    // By sequence number: the chunk, and how many of its bytes the stream has already.
    let mut chunks: BTreeMap<_, _> =
        spool.chunks().map(|chunk| (chunk.sequence(), (chunk, 0))).collect();
    chunks.remove(&0);
    let mut lost = spool.lost().load(Relaxed);

    let mut scanner = Scanner::new(&file, first_frame)?;
    let mut end = first_frame;
    while let Some(piece) = scanner.next()? {
        match piece {
            Piece::Frame(origin, records) => {
                if let Some((_, written)) = chunks.get_mut(&origin.sequence) {
                    *written = origin.offset.saturating_add(records.len() as u32);
                }
            }
            // The kill interrupted a write. A chunk is written again; a lone record is gone.
            Piece::Torn(origin, _) => {
                lost += u64::from(origin.is_some_and(|origin| origin.sequence == 0));
                break;
            }
            Piece::Damaged(_) => {}
        }
        end = scanner.position();
    }

    let mut frames = Vec::new();
    for (chunk, written) in chunks.values() {
        let (origin, records) = chunk.records_from(*written);
        if !records.is_empty() {
            frame::push_frame(&mut frames, origin, records);
        }
    }
    if lost > 0 {
        frame::push_frame(&mut frames, Origin::direct(0), &frame::lost_record(lost));
    }
    spool::check_size_limit(end + frames.len() as u64)?;
    file.set_len(end)?;
    file.write_all_at(&frames, end).inspect_err(|_| drop(file.set_len(end)))
}
