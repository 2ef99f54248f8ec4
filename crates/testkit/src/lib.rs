//! The compilers that tests use. `scripts/setup` installs them; failing that, CUDA's are taken from
//! `PATH`. A missing one fails the test.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// A path within the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("the crate is in crates/")
        .join(path)
}

/// Where `scripts/setup` puts Python packages.
pub fn packages() -> PathBuf {
    repository(".toolchain")
}

/// Holds CUDA's `bin`, `include` and `lib`.
pub fn cuda_home() -> PathBuf {
    packages().join("nvidia/cu13")
}

/// Holds `cu13` of the newest CUDA, and `cuda_cupti` of an old one.
pub fn other_cuda_versions() -> PathBuf {
    packages().join("other/nvidia")
}

/// Such as `ptxas`.
pub fn cuda_tool(name: &str) -> Command {
    let installed = cuda_home().join("bin").join(name);
    Command::new(if installed.exists() { installed } else { name.into() })
}

/// Builds with `-arch=sm_90` unless given an architecture, and with `-O3 -lineinfo` unless given `-G`
/// or a level.
pub fn nvcc(source: &Path, output: &Path, arguments: &[&str]) {
    let mut command = cuda_tool("nvcc");
    if !arguments
        .iter()
        .any(|argument| argument.starts_with("-arch") || argument.starts_with("-gencode"))
    {
        command.arg("-arch=sm_90");
    }
    if !arguments.iter().any(|argument| *argument == "-G" || argument.starts_with("-O")) {
        command.args(["-O3", "-lineinfo"]);
    }
    succeed(
        command
            .arg("-L")
            .arg(cuda_home().join("lib"))
            .arg(source)
            .arg("-o")
            .arg(output)
            .args(arguments),
    );
}

/// Builds an OpenACC program with `gcc` or `gfortran`, offloaded to PTX.
pub fn openacc(compiler: &str, source: &Path, output: &Path, arguments: &[&str]) {
    let mut command = Command::new(compiler);
    // GCC checks its PTX with any `ptxas` that it finds, and CUDA 13's refuses GCC's old target.
    command
        .env("PATH", "/usr/bin:/bin")
        .current_dir(output.parent().expect("a file in a directory"));
    command.args(["-O2", "-g", "-fopenacc", "-foffload=nvptx-none", "-no-pie"]);
    succeed(command.arg(source).arg("-o").arg(output).args(arguments));
}

/// Runs a command that must succeed.
pub fn succeed(command: &mut Command) -> Output {
    let output =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; run scripts/setup"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    output
}
