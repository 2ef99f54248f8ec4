//! `warplens demo`: builds the bundled example, and profiles it.

use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::machine::driver::Driver;
use crate::run;

/// In the working directory; it keeps the sources, so that the report can be followed up.
const DIRECTORY: &str = "warplens-demo";
const FILES: [(&str, &str); 3] = [
    ("main.c", include_str!("../demo/main.c")),
    ("kernels.cu", include_str!("../demo/kernels.cu")),
    ("kernels.ptx", include_str!("../demo/kernels.ptx")),
];

pub fn run() -> Result<ExitCode> {
    let directory = std::path::absolute(DIRECTORY)?;
    unpack(&directory).with_context(|| {
        format!("cannot write the example to {DIRECTORY}; change to a writable directory")
    })?;
    let compiler = Command::new("cc").args(["-O2", "-g", "main.c", "-o", "demo", "-ldl"]).status();
    let built = compiler.context("cannot run `cc`; install a C compiler, such as GCC")?;
    ensure!(built.success(), "the example did not build; delete {DIRECTORY} to start afresh");
    let has_gpu = Driver::open().and_then(|driver| driver.gpus()).is_ok();
    run::run(run::Arguments::exact("./demo".into(), directory.join("demo.warplens"), !has_gpu))
}

/// Leaves alone the files that are there, which the user may have edited, and enters the directory.
fn unpack(directory: &std::path::Path) -> std::io::Result<()> {
    fs::create_dir_all(directory)?;
    env::set_current_dir(directory)?;
    let mut missing = FILES.iter().filter(|(name, _)| !directory.join(name).exists());
    missing.try_for_each(|(name, contents)| fs::write(name, contents))
}
