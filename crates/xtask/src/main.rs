//! `cargo xtask`, run from the repository's root.

mod accuracy;
mod bench;
mod building;
mod document;
mod figures;
mod imports;
mod jobs;
mod kernel_fixes;
mod kernels;
mod launches;
mod memory;
mod nvtx;
mod parsing;
mod predictions;
mod recordings;
mod steps;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use clap::builder::PossibleValuesParser;

use crate::bench::Bench;

const DOCUMENT: &str = "docs/performance.md";

struct Section {
    name: &'static str,
    needs_gpu: bool,
    /// Gives Markdown.
    measure: fn(&Bench) -> Result<String>,
}

const SECTIONS: [Section; 18] = [
    Section { name: "kernels", needs_gpu: true, measure: kernels::slowdown },
    Section { name: "process", needs_gpu: true, measure: kernels::whole_process },
    Section { name: "accuracy", needs_gpu: true, measure: accuracy::measure },
    Section { name: "fixes", needs_gpu: true, measure: kernel_fixes::measure },
    Section { name: "launches", needs_gpu: true, measure: launches::storm },
    Section { name: "torch", needs_gpu: true, measure: steps::of_training },
    Section { name: "decoding", needs_gpu: true, measure: steps::of_decoding },
    Section { name: "building", needs_gpu: true, measure: building::first_runs },
    Section { name: "mistakes", needs_gpu: true, measure: predictions::of_mistakes },
    Section { name: "models", needs_gpu: true, measure: predictions::of_models },
    Section { name: "jax", needs_gpu: true, measure: predictions::of_jax },
    Section { name: "more_jax", needs_gpu: true, measure: predictions::of_later_jax },
    Section { name: "memory", needs_gpu: true, measure: memory::of_agent },
    Section { name: "nvtx", needs_gpu: false, measure: nvtx::measure },
    Section { name: "parsing", needs_gpu: false, measure: parsing::measure },
    Section { name: "report", needs_gpu: false, measure: recordings::measure },
    Section { name: "import", needs_gpu: false, measure: imports::measure },
    Section { name: "job", needs_gpu: false, measure: jobs::measure },
];

#[derive(Parser)]
enum Chore {
    /// Run programs bare, under warplens and under Nsight, and write the tables in docs/performance.md
    Bench {
        /// Which tables [default: all that this machine can measure]
        #[arg(value_parser = PossibleValuesParser::new(SECTIONS.map(|section| section.name)))]
        tables: Vec<String>,
        /// The binary to measure [default: a fresh release build]
        #[arg(long)]
        warplens: Option<PathBuf>,
        /// Nsight Systems
        #[arg(long, default_value = "nsys")]
        nsys: PathBuf,
        /// A checkout of NVIDIA's cuda-samples, two of which are then measured too
        #[arg(long)]
        samples: Option<PathBuf>,
    },
    /// Run a program, and print its peak resident memory
    #[command(hide = true)]
    Peak {
        #[arg(trailing_var_arg = true)]
        command: Vec<OsString>,
    },
}

fn main() -> Result<()> {
    match Chore::parse() {
        Chore::Peak { command } => memory::print_peak(&command),
        Chore::Bench { tables, warplens, nsys, samples } => {
            run(&tables, &Bench::new(warplens, nsys, samples)?)
        }
    }
}

fn run(tables: &[String], bench: &Bench) -> Result<()> {
    let is_chosen =
        |section: &&Section| tables.is_empty() || tables.iter().any(|name| name == section.name);
    let mut failures = Vec::new();
    for Section { name, needs_gpu, measure } in SECTIONS.iter().filter(is_chosen) {
        if *needs_gpu && bench.gpu.is_none() {
            println!("{name}: skipped, as there is no GPU\n");
            continue;
        }
        match measure(bench) {
            Ok(table) => {
                let text = format!("{table}\n{}\n", bench.machine(*needs_gpu));
                println!("{name}\n{text}");
                document::replace(DOCUMENT, name, &text)?;
            }
            Err(error) => {
                eprintln!("{name}: {error:#}\n");
                failures.push(*name);
            }
        }
    }
    anyhow::ensure!(failures.is_empty(), "not measured: {}", failures.join(", "));
    Ok(())
}
