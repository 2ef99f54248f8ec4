//! How fast large recordings are read, under a limit on memory.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::bench::{Bench, Under, cargo_build, output};
use crate::document::table;
use crate::figures::medians;

/// In KiB, as `ulimit -d` takes it.
const LIMIT: u32 = 256 << 10;
const STORE: &str = ".warplens-store";

/// How it is named, its kind and size for `large_recording`, and the commands to time on it.
type Case = (&'static str, &'static str, u64, &'static [&'static [&'static str]]);

const REPORT: &[&str] = &["report", "A"];
const DIFF: &[&str] = &["diff", "A", "B"];
const SMALL_VIEW: &[&str] = &["sql", "A", "select * from findings"];
const COUNT: &[&str] = &["sql", "A", "select count(*) from ranges"];
const TOTALS: &[&str] = &["sql", "A", "select sum(end_ns - start_ns) from ranges"];
const JOIN: &[&str] =
    &["sql", "A", "select count(*) from kernels join calls using (process, call_id)"];
const PAGE: &[&str] = &["export", "A", "--format", "html", "-o", "OUT"];
const PERFETTO: &[&str] = &["export", "A", "--format", "perfetto", "-o", "OUT"];
const SQLITE: &[&str] = &["export", "A", "--format", "sqlite", "-o", "OUT"];

const CASES: [Case; 5] = [
    ("10 million NVTX ranges", "ranges", 10_000_000, &[REPORT, COUNT, DIFF]),
    (
        "100 million NVTX ranges",
        "ranges",
        100_000_000,
        &[REPORT, SMALL_VIEW, TOTALS, PAGE, PERFETTO, SQLITE],
    ),
    ("10 million launches, one in 16 timed", "storm", 10_000_000, &[REPORT]),
    ("10 million launches, all timed", "launches", 10_000_000, &[REPORT, SMALL_VIEW, JOIN]),
    ("A million ranges with distinct names", "names", 1_000_000, &[DIFF]),
];

pub fn measure(bench: &Bench) -> Result<String> {
    cargo_build(&["--package", "warplens-analysis", "--example", "large_recording"])?;
    let (recordings, mut rows) = (["A", "B"].map(|name| bench.path(name)), Vec::new());
    for (name, kind, count, commands) in CASES {
        let recordings = &recordings[..1 + usize::from(commands.contains(&DIFF))];
        for recording in recordings {
            let mut write = Command::new("target/release/examples/large_recording");
            output(write.arg(kind).arg(count.to_string()).arg(recording))?;
        }
        for &command in commands {
            let [first, again] = time(bench, command, recordings)?;
            let shown = command.iter().filter(|word| !["A", "B", "-o", "OUT"].contains(word));
            let shown = shown.copied().collect::<Vec<_>>().join(" ");
            rows.push([name.into(), format!("`{shown}`"), first, again]);
        }
        recordings.iter().try_for_each(fs::remove_dir_all)?;
    }
    Ok(table(["Recording", "Command", "Without a store", "With its store"], rows))
}

/// An export takes minutes, of which building the store is little. So it runs once, with the store.
fn time(bench: &Bench, command: &[&str], recordings: &[impl AsRef<Path>]) -> Result<[String; 2]> {
    let script = format!("ulimit -d {LIMIT}; exec \"$0\" \"$@\" >/dev/null");
    let words = command.iter().map(|&word| match word {
        "A" | "B" | "OUT" => bench.path(word).into(),
        word => OsString::from(word),
    });
    let start = ["sh".into(), "-c".into(), script.into(), bench.warplens.clone().into()];
    let program: Vec<OsString> = start.into_iter().chain(words).collect();
    let run = || Ok::<_, anyhow::Error>(bench.run(Under::Nothing, &program)?.seconds);
    let spell = |seconds: f64| format!("{seconds:.*} s", if seconds < 10.0 { 2 } else { 0 });
    if command.contains(&"OUT") {
        let seconds = run()?;
        fs::remove_file(bench.path("OUT"))?;
        return Ok([String::new(), spell(seconds)]);
    }
    let seconds = medians(3, || {
        recordings
            .iter()
            .for_each(|recording| _ = fs::remove_dir_all(recording.as_ref().join(STORE)));
        Ok(vec![run()?, run()?])
    })?;
    Ok([spell(seconds[0]), spell(seconds[1])])
}
