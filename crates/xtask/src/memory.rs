//! Peak resident memory.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::bench::{Bench, Under};
use crate::document::table;
use crate::figures::before;

const UNIT: &str = "MiB at most";

pub fn print_peak(command: &[OsString]) -> Result<()> {
    let (program, arguments) = command.split_first().context("name a program")?;
    ensure!(Command::new(program).args(arguments).status()?.success(), "{program:?} failed");
    // SAFETY: the struct is plain numbers, which the call fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    println!("\n{} {UNIT}", usage.ru_maxrss as f64 / 1024.0);
    Ok(())
}

/// The same command, which then also prints its peak.
fn watched(command: Vec<OsString>) -> Result<Vec<OsString>> {
    Ok([vec![std::env::current_exe()?.into(), "peak".into()], command].concat())
}

pub fn of_agent(bench: &Bench) -> Result<String> {
    let cases = [
        ("10 million NVTX ranges", "nvtx_storm.c", "5000000"),
        ("A quarter of a million launches", "launch_storm.cu", "250000"),
        ("5 million launches, which are 10 million records", "launch_storm.cu", "5000000"),
    ];
    let row = |(name, file, count): (&str, _, _)| {
        let program = watched(bench.workload(file, &[count])?)?;
        let peak = |under| before(&bench.run(under, &program)?.output, UNIT);
        let (bare, profiled) = (peak(Under::Nothing)?, peak(Under::Warplens(&["-q"]))?);
        Ok([name.into(), format!("{bare:.0} MiB"), format!("{:.0} MiB", profiled - bare)])
    };
    Ok(table(
        ["Run", "Bare", "Added by warplens"],
        cases.into_iter().map(row).collect::<Result<Vec<_>>>()?,
    ))
}
