//! What building twins costs a first run, and the times that a program measures for itself.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use crate::bench::{Bench, Run, Under, nvcc, output};
use crate::document::table;
use crate::figures::{before, medians};

const ROUNDS: usize = 7;
const COUNTED: &str =
    "select 'all', count(distinct name), count(distinct iif(probed, name, null)) from kernels";

#[derive(Clone, Copy)]
enum Figure {
    WholeRun,
    /// The milliseconds that the program prints before these words.
    Printed(&'static str),
}

impl Figure {
    fn milliseconds(self, run: Run) -> Result<f64> {
        match self {
            Self::WholeRun => Ok(1e3 * run.seconds),
            Self::Printed(words) => before(&run.output, words),
        }
    }
}

pub fn first_runs(bench: &Bench) -> Result<String> {
    use Figure::{Printed, WholeRun};
    let mistake = |case| bench.workload("mistakes.cu", &[case]);
    let mut cases = vec![
        ("`mistakes.cu structs`, whole run", mistake("structs")?, WholeRun),
        ("`mistakes.cu reuse`, whole run", mistake("reuse")?, WholeRun),
        ("`patterns.cu`, whole run", bench.workload("patterns.cu", &[])?, WholeRun),
        (
            "`first_launch.cu`, its own time",
            bench.workload("first_launch.cu", &[])?,
            Printed("ms for"),
        ),
    ];
    if let Some(samples) = &bench.samples {
        let sort = sample(bench, samples, "2_Concepts_and_Techniques/radixSortThrust")?;
        cases.push(("NVIDIA's `radixSortThrust`, whole run", sort, WholeRun));
        let options = sample(bench, samples, "5_Domain_Specific/BlackScholes")?;
        cases.push(("NVIDIA's `BlackScholes`, its own time", options, Printed("msec")));
    }
    let row = |(name, program, figure): &(&str, Vec<OsString>, Figure)| {
        let times = medians(ROUNDS, || {
            let time = |under| {
                bench.empty_caches();
                figure.milliseconds(bench.run(under, program)?)
            };
            [Under::Nothing, Under::Warplens(&[])].into_iter().map(time).collect()
        })?;
        let kernels = bench.query(COUNTED)?.remove(0).1;
        let time =
            |ms: f64| if ms < 10.0 { format!("{ms:.4} ms") } else { format!("{:.2} s", ms / 1e3) };
        let (ratio, counted) = (times[1] / times[0], format!("{} of {}", kernels[1], kernels[0]));
        Ok([name.to_string(), time(times[0]), time(times[1]), format!("{ratio:.2}×"), counted])
    };
    let titles = ["With empty caches", "Bare", "warplens", "Against bare", "Kernels counted"];
    Ok(table(titles, cases.iter().map(row).collect::<Result<Vec<_>>>()?))
}

fn sample(bench: &Bench, root: &Path, folder: &str) -> Result<Vec<OsString>> {
    let files = std::fs::read_dir(root.join("Samples").join(folder))?.flatten().map(|it| it.path());
    let sources = files.filter(|file| file.extension().is_some_and(|it| it == "cu" || it == "cpp"));
    let program = bench.path(&folder.replace('/', "-"));
    output(
        nvcc()
            .args(["-arch=native", "-I"])
            .arg(root.join("Common"))
            .args(sources)
            .arg("-o")
            .arg(&program),
    )?;
    Ok(vec![program.into()])
}
