//! Builds a program, and runs it with and without warplens.

use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;
use warplens_testkit::{nvcc, repository, succeed};

pub struct Program {
    pub directory: TempDir,
    pub path: PathBuf,
    pub arguments: Vec<PathBuf>,
    /// For warplens and the program.
    pub variables: Vec<(&'static str, PathBuf)>,
}

pub struct Profiled {
    directory: TempDir,
    pub output: Output,
}

pub fn source(name: &str) -> PathBuf {
    let own = repository("crates/warplens/tests/gpu/programs").join(name);
    if own.exists() { own } else { repository("workloads").join(name) }
}

impl Program {
    pub fn new(directory: TempDir, path: PathBuf, arguments: Vec<PathBuf>) -> Self {
        Self { directory, path, arguments, variables: Vec::new() }
    }

    pub fn build(name: &str, flags: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        let path = directory.path().join("program");
        nvcc(&source(name), &path, flags);
        Self::new(directory, path, Vec::new())
    }

    pub fn bare(&self) -> Output {
        let variables = self.variables.iter().cloned();
        Command::new(&self.path).args(&self.arguments).envs(variables).output().unwrap()
    }

    /// With an empty cache.
    pub fn profile(&self, flags: &[&str]) -> Profiled {
        let directory = TempDir::new().unwrap();
        let mut command = Command::new("timeout");
        command.args(["-s", "KILL", "180", env!("CARGO_BIN_EXE_warplens"), "run", "-o"]);
        command.arg(directory.path().join("recording")).env("XDG_CACHE_HOME", directory.path());
        command.envs(self.variables.iter().cloned());
        let output =
            command.args(flags).arg("--").arg(&self.path).args(&self.arguments).output().unwrap();
        println!("{}", String::from_utf8_lossy(&output.stderr));
        Profiled { directory, output }
    }

    /// Also checks that the program's output and status are as usual.
    pub fn profile_unharmed(&self, flags: &[&str]) -> Profiled {
        let (bare, profiled) = (self.bare(), self.profile(flags));
        assert_eq!(String::from_utf8_lossy(&bare.stderr), "");
        assert_eq!(
            String::from_utf8_lossy(&profiled.output.stdout),
            String::from_utf8_lossy(&bare.stdout)
        );
        assert_eq!(profiled.output.status.code(), bare.status.code());
        profiled
    }
}

impl Profiled {
    /// As CSV, without the header.
    pub fn rows(&self, query: &str) -> Vec<String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warplens"));
        let output = succeed(
            command.arg("sql").arg(self.directory.path().join("recording")).args([query, "--csv"]),
        );
        String::from_utf8(output.stdout).unwrap().lines().skip(1).map(String::from).collect()
    }

    pub fn number(&self, query: &str) -> f64 {
        self.rows(query)[0].parse().unwrap()
    }

    pub fn metrics<const N: usize>(&self, kernel: &str, metrics: [&str; N]) -> [u64; N] {
        metrics.map(|metric| {
            let rows = self.rows(&format!(
                "select value from kernel_metrics where kernel = '{kernel}' and metric = '{metric}'"
            ));
            rows.first().unwrap_or_else(|| panic!("{kernel} has no {metric}")).parse().unwrap()
        })
    }

    pub fn unprobed_kernels(&self) -> Vec<String> {
        self.rows("select name from kernels group by name having not max(probed) order by name")
    }
}

/// The number of the one line that holds a text.
pub fn line_of(name: &str, text: &str) -> usize {
    let source = std::fs::read_to_string(source(name)).unwrap();
    let lines: Vec<_> = source.lines().zip(1..).filter(|(line, _)| line.contains(text)).collect();
    assert_eq!(lines.len(), 1, "`{text}` in {name}");
    lines[0].1
}
