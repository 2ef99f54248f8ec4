//! What warplens and its peers cost the steps of PyTorch jobs.

use std::io::{BufRead, BufReader, Lines, PipeReader, Write};
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail};

use crate::bench::{Bench, Under};
use crate::document::table;
use crate::figures::{before, median};

/// The job, what bounds its steps, its command and its rounds.
type Job = (&'static str, &'static str, &'static [&'static str], usize);

const TRAINING: [Job; 3] = [
    ("`layout`", "GPU", &["workloads/training.py", "layout"], 1),
    ("`sync`", "Host", &["workloads/training.py", "sync"], 5),
    ("`churn`", "Host", &["workloads/training.py", "churn"], 3),
];
/// It takes as long as the others together, so it has a table of its own.
const DECODING: Job = ("GPT-2", "Host", &["workloads/models.py", "decode", "20"], 5);
const WAYS: [(Under, &str); 4] = [
    (Under::Nothing, "bare"),
    (Under::Warplens(&["-q"]), "bare"),
    (Under::Nsys("cuda,nvtx"), "bare"),
    (Under::Nothing, "torch.profiler"),
];

/// A job that has been started, and waits for its turn.
struct Waiting {
    process: Child,
    output: Lines<BufReader<PipeReader>>,
}

impl Waiting {
    fn start(bench: &Bench, (under, way): (Under, &str), job: &[&str], name: &str) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        let mut command = bench.command(under, name);
        command.args(["python3", "workloads/in_turn.py", way]).args(job);
        let process =
            command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        Ok(Self { process, output: BufReader::new(reader).lines() })
    }

    fn read_until(&mut self, last: &str) -> Result<String> {
        let mut text = String::new();
        for line in &mut self.output {
            match line? {
                line if line == last => return Ok(text),
                line => text += &(line + "\n"),
            }
        }
        bail!("a job ended early: {text}")
    }

    fn step_ms(&mut self) -> Result<f64> {
        writeln!(self.process.stdin.as_ref().context("a job has no input")?)?;
        before(&self.read_until("done")?, "ms per step")
    }
}

pub fn of_training(bench: &Bench) -> Result<String> {
    cost(bench, &TRAINING)
}

pub fn of_decoding(bench: &Bench) -> Result<String> {
    cost(bench, &[DECODING])
}

fn cost(bench: &Bench, jobs: &[Job]) -> Result<String> {
    let row = |&(name, bound, job, rounds): &Job| {
        let start =
            |run: usize| Waiting::start(bench, WAYS[run % WAYS.len()], job, &format!("run{run}"));
        let mut runs = (0..rounds * WAYS.len()).map(start).collect::<Result<Vec<_>>>()?;
        runs.iter_mut().try_for_each(|run| run.read_until("ready").map(drop))?;
        let timed =
            |run: &mut Waiting| run.step_ms().inspect(|ms| eprintln!("{name}: {ms:.2} ms a step"));
        let times = runs.iter_mut().map(timed).collect::<Result<Vec<_>>>()?;
        runs.iter_mut().try_for_each(|run| run.process.wait().map(drop))?;
        let rounds = || times.chunks(WAYS.len());
        let ratio = |way: usize| format!("{:.2}×", median(rounds().map(|it| it[way] / it[0])));
        let bare = format!("{:.2} ms", median(rounds().map(|it| it[0])));
        Ok([name.into(), bound.into(), bare, ratio(1), ratio(2), ratio(3)])
    };
    let titles =
        ["Job", "Bound by", "Bare step", "warplens", "`nsys`", "`torch.profiler`, with stacks"];
    Ok(table(titles, jobs.iter().map(row).collect::<Result<Vec<_>>>()?))
}
