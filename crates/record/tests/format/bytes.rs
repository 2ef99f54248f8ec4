//! Round trips, damage, and other versions of the format.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use twox_hash::XxHash3_64;

use super::*;

fn any_event() -> impl Strategy<Value = Event> {
    let counts = |(call, values)| {
        Event::Counts(Counts {
            call: CallId(call),
            sites: SitesId(1),
            probed_blocks: 2,
            values,
            footprints: vec![],
        })
    };
    let sample = |(start_ns, duration_ns, stack): (_, _, Option<u32>)| {
        let header = Header { start_ns, duration_ns, stack: stack.map(StackId) };
        Event::Timed(header, Timed::Sample { tid: 1, is_running: true })
    };
    // Around the sizes where the length prefix grows, and where a chunk is too small.
    let length = prop_oneof![0..300usize, 16_370..16_390usize, 32_730..32_770usize, Just(100_000)];
    prop_oneof![
        (0..1u64 << 63).prop_map(numbered),
        (0..1u64 << 63, prop_oneof![Just(0), any::<u64>()], any::<Option<u32>>()).prop_map(sample),
        (any::<u64>(), prop::collection::vec(any::<u64>(), 0..40)).prop_map(counts),
        length.prop_map(|length| Event::Notice { text: "n".repeat(length) }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn events_come_back_as_written(written in prop::collection::vec(any_event(), 0..40)) {
        let directory = tempfile::tempdir().unwrap();
        let writer = writer(directory.path());
        written.iter().for_each(|event| writer.record(event));
        writer.finish();
        let (mut read, flaws) = events(&only_stream(directory.path()));
        prop_assert!(matches!(read.pop(), Some(Event::Timed(_, Timed::End))), "no end");
        prop_assert_eq!((read, flaws), (written, Flaws::default()));
    }
}

/// A stream of four frames with three records each, and the offsets at which its parts end.
fn four_frames(directory: &Path) -> (Stream, Vec<u8>, Vec<usize>) {
    let writer = writer(directory);
    let stream = only_stream(directory);
    let length = || stream.path.metadata().unwrap().len() as usize;
    let mut ends = vec![length()];
    for frame in 0..4 {
        let record = move || (0..3).for_each(|index| writer.record(&numbered(frame * 3 + index)));
        std::thread::spawn(record).join().unwrap();
        writer.flush();
        ends.push(length());
    }
    let bytes = fs::read(&stream.path).unwrap();
    writer.finish();
    (stream, bytes, ends)
}

#[test]
fn truncation_at_any_byte_keeps_every_whole_record() {
    let directory = tempfile::tempdir().unwrap();
    let (stream, bytes, ends) = four_frames(directory.path());
    let record_size = (ends[1] - ends[0] - 36) / 3;
    for cut in 0..bytes.len() {
        fs::write(&stream.path, &bytes[..cut]).unwrap();
        let recording = Recording::open(directory.path()).unwrap();
        let Some(frame) = ends.iter().rposition(|&end| end <= cut) else {
            assert_eq!((recording.streams.len(), recording.damage.len()), (0, 1));
            continue;
        };
        let (read, flaws) = events(&recording.streams[0]);
        let whole = frame * 3 + (cut - ends[frame]).saturating_sub(36) / record_size;
        assert_eq!(read, (0..whole as u64).map(numbered).collect::<Vec<_>>());
        let offsets: Vec<_> = flaws.damage.iter().map(|damage| damage.offset as usize).collect();
        assert_eq!(offsets, if cut == ends[frame] { vec![] } else { vec![ends[frame]] });
    }
}

#[test]
fn corruption_at_any_byte_costs_one_frame_and_is_located() {
    let directory = tempfile::tempdir().unwrap();
    let (stream, bytes, ends) = four_frames(directory.path());
    for position in 0..bytes.len() {
        let mut corrupt = bytes.clone();
        corrupt[position] ^= 1 << (position % 8);
        fs::write(&stream.path, corrupt).unwrap();
        let recording = Recording::open(directory.path());
        let Some(frame) = ends.iter().rposition(|&end| end <= position) else {
            assert!(recording.map_or(true, |r| r.streams.is_empty() && r.damage.len() == 1));
            continue;
        };
        let (read, flaws) = events(&recording.unwrap().streams[0]);
        let kept = (0..12).filter(|number| number / 3 != frame as u64).map(numbered);
        assert_eq!(read, kept.collect::<Vec<_>>());
        let places: Vec<_> = flaws.damage.iter().map(|d| (&d.file, d.offset as usize)).collect();
        assert_eq!(places, [(&stream.path, ends[frame])]);
    }
}

#[test]
fn unknown_kinds_of_record_are_skipped_and_counted() {
    let directory = tempfile::tempdir().unwrap();
    let (stream, mut bytes, ends) = four_frames(directory.path());
    let frame = &mut bytes[ends[0]..ends[1]];
    frame[37] = 120;
    let checksum = XxHash3_64::oneshot(&frame[36..]);
    frame[24..32].copy_from_slice(&checksum.to_le_bytes());
    let checksum = XxHash3_64::oneshot(&frame[..32]) as u32;
    frame[32..36].copy_from_slice(&checksum.to_le_bytes());
    fs::write(&stream.path, bytes).unwrap();
    let flaws = Flaws { damage: vec![], unknown_records: 1 };
    assert_eq!(events(&stream), ((1..12).map(numbered).collect(), flaws));
}

#[test]
fn a_newer_version_asks_for_an_upgrade() {
    let directory = tempfile::tempdir().unwrap();
    let (stream, mut bytes, _) = four_frames(directory.path());
    let error = || Recording::open(directory.path()).unwrap_err().to_string();
    bytes[8] = 3;
    fs::write(&stream.path, bytes).unwrap();
    assert!(error().contains("format version 3") && error().ends_with("upgrade warplens"));
    fs::write(directory.path().join("warplens.json"), r#"{"version": 4}"#).unwrap();
    assert!(error().contains("warplens.json has format version 4"));
}

#[test]
fn a_damaged_manifest_does_not_hide_the_streams() {
    let directory = tempfile::tempdir().unwrap();
    four_frames(directory.path());
    fs::write(directory.path().join("warplens.json"), "{\n  ?").unwrap();
    let recording = Recording::open(directory.path()).unwrap();
    assert_eq!((recording.manifest, recording.streams.len()), (None, 1));
    assert_eq!(recording.damage[0].offset, 4);
}
