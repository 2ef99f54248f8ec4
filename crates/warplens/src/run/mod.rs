//! `warplens run`.

mod child;
mod diagnosis;
mod directory;
mod openacc;
mod python;
mod rank;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use anyhow::{Context, Result};
use warplens_record::{Capture, Exit, FORMAT_VERSION, Manifest, ProbeSource, Recording, Settings};

use self::child::Signals;
use self::directory::{Directory, Request};
use self::rank::Rank;
use crate::agent::Agent;
use crate::emulator::Emulator;
use crate::machine::{self, cupti};
use crate::{probes, report, terminal};

#[derive(clap::Args, Default)]
pub struct Arguments {
    /// Where to record [default: PROGRAM.warplens, numbered if that exists]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace the recording that is there
    #[arg(long)]
    force: bool,
    /// Probe every block of every launch, not a sample
    #[arg(long)]
    exact: bool,
    /// Time every launch of a storm, not a sample; --exact does too
    #[arg(long)]
    time_all: bool,
    /// Record the timeline alone
    #[arg(long, conflicts_with_all = ["exact", "probe", "kernels"])]
    no_probes: bool,
    /// A stock probe or a probe file, in place of memory, shared and control; may be repeated
    #[arg(long, value_name = "NAME|FILE")]
    probe: Vec<String>,
    /// Probe only kernels whose name contains this; may be repeated
    #[arg(long, value_name = "TEXT")]
    kernels: Vec<String>,
    /// Run kernels on the CPU: counts without a GPU, and no times
    #[arg(long)]
    emulate: bool,
    /// An OpenACC tool that gets the events with what GCC leaves out; may be repeated
    #[arg(long, value_name = "LIB")]
    acc_tool: Vec<PathBuf>,
    /// Record only from cudaProfilerStart or PROFILE_START to the matching stop
    #[arg(long, value_name = "MODE", value_parser = ["api"])]
    capture: Option<String>,
    /// Record only while an NVTX range of this name is open
    #[arg(long, value_name = "NAME[@DOMAIN]", conflicts_with = "capture")]
    capture_range: Option<String>,
    /// How long rank 0 of a job waits for the others before it reports
    #[arg(long, value_name = "SECONDS", default_value_t = 20)]
    rank_wait: u32,
    /// Print no report
    #[arg(short, long)]
    quiet: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Arguments {
    /// Probes all of a program, and replaces the recording at `output`.
    pub fn exact(program: OsString, output: PathBuf, emulate: bool) -> Self {
        let (output, command) = (Some(output), vec![program]);
        Self { output, force: true, exact: true, emulate, command, ..Self::default() }
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let program = Path::new(&arguments.command[0]);
    let probes = if arguments.no_probes {
        Vec::new()
    } else {
        probes::resolve(&arguments.probe)?.into_iter().map(|(source, _)| source).collect()
    };
    // Looked up first, so that a typing mistake does not cost the previous recording.
    let executable = match diagnosis::find_program(program) {
        Ok(executable) => executable,
        Err(error) => return Ok(cannot_start(program, &error)),
    };
    let unpack_emulator =
        |agent: &_| arguments.emulate.then(|| Emulator::unpack(agent)).transpose();
    let mut agent = Agent::unpack()?;
    let mut emulator = unpack_emulator(&agent)?;
    let mut manifest = manifest(&arguments, &probes);
    let rank = Rank::from_environment(&manifest, Duration::from_secs(arguments.rank_wait.into()));
    manifest.job = rank.as_ref().map(Rank::job);
    let request = Request { manifest: &manifest, rank: rank.as_ref(), force: arguments.force };
    let directory = Directory::prepare(arguments.output.as_deref(), program, &request)?;
    if rank.is_none()
        && rank::may_start_other_hosts(program)
        && let Some(shared) = Agent::unpack_within(&directory.path)
    {
        (emulator, agent) = (unpack_emulator(&shared)?, shared);
    }
    let mut command = command(&arguments, probes, &directory.path)?;
    agent.preload(&mut command);
    openacc::install(&mut command, &agent.path, &arguments.acc_tool);
    if !arguments.no_probes {
        python::keep_ptx(&mut command);
    }
    if let Some(emulator) = emulator {
        emulator.install(&mut command);
    }

    let signals = Signals::hold();
    let start = Instant::now();
    let exit = match signals.run(&mut command) {
        Ok(exit) => exit,
        Err(error) => {
            // The other ranks go on with the recording.
            if rank.is_none() {
                directory.abandon();
            }
            return Ok(cannot_start(program, &error));
        }
    };
    manifest.wall_ns = Some(start.elapsed().as_nanos() as u64);
    manifest.exit = Some(exit);
    drop(agent);

    // From here on, whatever goes wrong, the exit status is the program's.
    let (directory, quiet) = (&directory.path, arguments.quiet);
    let check = |result: io::Result<()>| {
        if let Err(error) = result {
            terminal::warn(format!(
                "cannot complete the recording in {}: {error}",
                directory.display()
            ));
        }
    };
    if let Some(mut rank) = rank {
        // Signals stay held: a launcher sends one to every rank when any fails.
        check(rank.end(directory, &manifest));
        if rank.is_first() {
            rank.gather(directory, &mut manifest, &signals);
            check(complete(manifest, directory, &executable));
            print_report(directory, quiet);
            rank.has_reported(directory);
        } else {
            rank.leave(directory, quiet);
        }
    } else {
        check(complete(manifest, directory, &executable));
        drop(signals);
        print_report(directory, quiet);
    }
    Ok(match exit {
        Exit::Code(code) => ExitCode::from(code as u8),
        Exit::Signal(signal) => child::die_by(signal),
    })
}

fn print_report(directory: &Path, quiet: bool) {
    // Even for no report: opening saves the source text, which may change or move.
    match crate::recording::open(directory) {
        _ if quiet => {}
        Ok(profile) => terminal::eprint(&report::render(&profile.summary(), directory)),
        Err(error) => terminal::warn(error.to_string()),
    }
}

fn manifest(arguments: &Arguments, probes: &[ProbeSource]) -> Manifest {
    let name = |probe: &ProbeSource| match probe {
        ProbeSource::Stock(name) => name.clone(),
        ProbeSource::File(path) => path.display().to_string(),
    };
    Manifest {
        version: FORMAT_VERSION,
        command: arguments.command.iter().map(|word| word.to_string_lossy().into()).collect(),
        exact: arguments.exact,
        emulated: arguments.emulate,
        probes: probes.iter().map(name).collect(),
        start_unix_ns: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64,
        wall_ns: None,
        exit: None,
        notices: Vec::new(),
        job: None,
    }
}

fn command(arguments: &Arguments, probes: Vec<ProbeSource>, directory: &Path) -> Result<Command> {
    // A GPU cannot load what the emulator has linked.
    let twins = if arguments.emulate { "emulated-twins" } else { "twins" };
    let twins = machine::cache_directory().map(|cache| cache.join(twins));
    let settings = Settings {
        directory: std::path::absolute(directory)?,
        exact: arguments.exact,
        time_all: arguments.time_all || arguments.exact,
        probes,
        kernels: arguments.kernels.clone(),
        cupti: if arguments.emulate { Vec::new() } else { cupti::candidates() },
        cache: twins.filter(|twins| twins.to_str().is_some() && fs::create_dir_all(twins).is_ok()),
        capture: match (&arguments.capture_range, &arguments.capture) {
            (Some(name), _) => Capture::Range(name.clone()),
            (None, Some(_)) => Capture::Api,
            (None, None) => Capture::All,
        },
    };
    let settings = serde_json::to_string(&settings).context(
        "the paths of the recording and of probes must be UTF-8; choose another with -o",
    )?;
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]).env(Settings::VARIABLE, settings);
    Ok(command)
}

/// Saves what killed processes left, and how the run ended.
fn complete(mut manifest: Manifest, directory: &Path, executable: &Path) -> io::Result<()> {
    // What cannot be salvaged now is tried again, and reported, by whoever reads the recording.
    warplens_record::salvage(directory);
    if let Some(notice) = diagnosis::full_disk(directory) {
        manifest.notices.push(notice);
    } else if Recording::open(directory)
        .is_ok_and(|found| found.streams.is_empty() && found.damage.is_empty())
    {
        manifest.notices.push(diagnosis::why_nothing_was_recorded(executable, manifest.emulated));
    }
    manifest.write(directory)
}

/// With a shell's exit statuses.
fn cannot_start(program: &Path, error: &io::Error) -> ExitCode {
    let (status, fix) = match error.kind() {
        io::ErrorKind::NotFound => (127, "give its path, as in ./app"),
        _ => (126, "give an executable file (`chmod +x`)"),
    };
    terminal::warn(format!("cannot run {}: {error}; {fix}", program.display()));
    ExitCode::from(status)
}
