//! `warplens completions`.

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use crate::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    shell: clap_complete::Shell,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut crate::Command::command(),
        "warplens",
        &mut script,
    );
    terminal::print_data(&script)?;
    Ok(ExitCode::SUCCESS)
}
