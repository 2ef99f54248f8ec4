//! Real OpenACC and CUDA programs, on GCC's host device and on the emulator.

mod copies;
mod diff;
mod interface;
mod kernels;
mod nvtx;
mod timeline;

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use warplens_testkit::{openacc, repository, succeed};

const HOST: &[&str] = &[];
const EMULATED: &[&str] = &["--emulate", "--no-probes"];

/// A directory with one built program, and its latest recording.
struct Bench {
    directory: TempDir,
    source: PathBuf,
    environment: Vec<(&'static str, PathBuf)>,
}

fn source(name: &str) -> PathBuf {
    repository("crates/warplens/tests/openacc/programs").join(name)
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

impl Bench {
    fn new(name: &str) -> Self {
        Self { directory: TempDir::new().unwrap(), source: source(name), environment: Vec::new() }
    }

    fn offloaded(name: &str, flags: &[&str]) -> Self {
        let bench = Self::new(name);
        let compiler = match name.rsplit('.').next() {
            Some("f90") => "gfortran",
            Some("cpp") => "g++",
            _ => "gcc",
        };
        openacc(compiler, &bench.source, &bench.path("program"), flags);
        bench
    }

    /// A program on `libaccprof.so`.
    fn runtime(name: &str) -> Self {
        let bench = Self::new(name);
        bench.write_files();
        let flags = ["-Ifiles", "-Lfiles", "-laccprof", "-Wl,-rpath,$ORIGIN/files", "-pthread"];
        succeed(bench.command("gcc").arg(&bench.source).args(["-g", "-o", "program"]).args(flags));
        bench
    }

    fn write_files(&self) {
        succeed(self.warplens().args(["files", "files"]));
    }

    fn library(&self, name: &str, output: &str, flags: &[&str]) -> PathBuf {
        let mut command = self.command("gcc");
        succeed(command.args(["-shared", "-fPIC", "-o", output]).arg(source(name)).args(flags));
        self.path(output)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.directory.path()).env("XDG_CACHE_HOME", self.path("cache"));
        command.env("NO_COLOR", "1");
        command
    }

    fn warplens(&self) -> Command {
        self.command(env!("CARGO_BIN_EXE_warplens"))
    }

    /// The program's output without warplens.
    fn bare(&self) -> String {
        let mut command = self.command("./program");
        text(succeed(command.env("ACC_DEVICE_TYPE", "host").envs(self.environment.clone())).stdout)
    }

    /// The program's output, and the report.
    fn run(&self, flags: &[&str], arguments: &[&str]) -> (String, String) {
        let mut command = self.warplens();
        if !flags.contains(&"--emulate") {
            command.env("ACC_DEVICE_TYPE", "host");
        }
        command.args(["run", "--force", "-o", "recording"]).args(flags).arg("./program");
        let output = succeed(command.args(arguments).envs(self.environment.clone()));
        (text(output.stdout), text(output.stderr))
    }

    fn rows(&self, query: &str) -> Vec<String> {
        let output = succeed(self.warplens().args(["sql", "recording", "--csv", query]));
        text(output.stdout).lines().skip(1).map(String::from).collect()
    }

    /// Replaces each `{mark}` with the number of the line whose comment it is.
    fn with_lines(&self, rows: &[&str]) -> Vec<String> {
        let source = std::fs::read_to_string(&self.source).unwrap();
        let fill = |row: &&str| {
            let Some((before, rest)) = row.split_once('{') else { return row.to_string() };
            let (mark, after) = rest.split_once('}').unwrap();
            let endings = [format!("/* {mark} */"), format!("// {mark}"), format!("! {mark}")];
            let is_marked = |line: &str| endings.iter().any(|ending| line.ends_with(ending));
            format!("{before}{}{after}", source.lines().position(is_marked).expect(mark) + 1)
        };
        rows.iter().map(fill).collect()
    }

    #[track_caller]
    fn expect(&self, query: &str, rows: &[&str]) {
        assert_eq!(self.rows(query), self.with_lines(rows));
    }
}
