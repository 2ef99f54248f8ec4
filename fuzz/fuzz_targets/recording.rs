//! Any stream file opens and is summarised: as it is, and with its lengths and checksums put right,
//! so that the damage reaches the decoder and the analysis.

#![no_main]

use std::sync::LazyLock;

use postcard::{take_from_bytes, to_stdvec};
use tempfile::TempDir;
use twox_hash::XxHash3_64;
use warplens_analysis::Profile;
use warplens_record::{Event, FORMAT_VERSION, Process};

const MARKER: &[u8] = b"\xf5WLF";
const FILE_PREFIX_BYTES: usize = 16;
const FRAME_HEADER_BYTES: usize = 36;

static PARENT: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    open(bytes);
    if let Some(stream) = mended(bytes) {
        open(&stream);
    }
});

fn open(stream: &[u8]) {
    let directory = TempDir::new_in(&*PARENT).unwrap();
    std::fs::write(directory.path().join("host-1-0000000000000000.stream"), stream).unwrap();
    if let Ok(profile) = Profile::open(directory.path()) {
        profile.summary();
    }
}

fn mended(bytes: &[u8]) -> Option<Vec<u8>> {
    let (process, _) = take_from_bytes::<Process>(bytes.get(FILE_PREFIX_BYTES..)?).ok()?;
    // No token and no spool, so that salvage touches no file.
    let header = to_stdvec(&(process, 0u64, "")).unwrap();
    let length = (header.len() as u32).to_le_bytes();
    let mut stream = sealed([b"WARPLENS", &FORMAT_VERSION.to_le_bytes()[..], &length, &header]);

    let starts = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(MARKER));
    let starts: Vec<_> = starts.chain([bytes.len()]).collect();
    let frames = starts.windows(2).map(|ends| &bytes[ends[0]..ends[1]]);
    for (header, body) in frames.filter_map(|frame| frame.split_at_checked(FRAME_HEADER_BYTES)) {
        let records = mended_records(body);
        let (length, origin) = ((records.len() as u32).to_le_bytes(), &header[8..24]);
        stream.extend(sealed([
            MARKER,
            &length,
            origin,
            &XxHash3_64::oneshot(&records).to_le_bytes(),
        ]));
        stream.extend(records);
    }
    Some(stream)
}

fn sealed(fields: [&[u8]; 4]) -> Vec<u8> {
    let bytes = fields.concat();
    [&bytes[..], &(XxHash3_64::oneshot(&bytes) as u32).to_le_bytes()].concat()
}

/// Gives each event the length that it really has, so that a number in it can grow.
fn mended_records(mut body: &[u8]) -> Vec<u8> {
    let mut records = Vec::new();
    while let Ok((stated, rest)) = take_from_bytes::<usize>(body) {
        let length = match take_from_bytes::<Event>(rest) {
            Ok((_, after)) => rest.len() - after.len(),
            Err(_) => stated.min(rest.len()),
        };
        records.extend(to_stdvec(&rest[..length]).unwrap());
        body = &rest[length..];
    }
    records
}
