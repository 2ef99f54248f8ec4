//! Puts the embedded emulator in the place of the CUDA driver and runtime.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result};
use twox_hash::XxHash3_128;

use crate::agent::{self, Agent};
use crate::embedded::EMULATOR;

/// The emulator accepts at most this many devices.
const MAX_DEVICES: u8 = 64;

pub fn device_count(text: &str) -> Result<u8, String> {
    let count = text.parse().ok().filter(|count| (1..=MAX_DEVICES).contains(count));
    count.ok_or_else(|| format!("give a number from 1 to {MAX_DEVICES}"))
}

pub struct Emulator {
    directory: PathBuf,
}

impl Emulator {
    /// Beside the agent, where libraries are known to load.
    pub fn unpack(agent: &Agent) -> Result<Self> {
        let name = format!("emulator-{:032x}", XxHash3_128::oneshot(EMULATOR[0].1));
        let directory = agent.path.with_file_name(name);
        unpack_in(&directory).with_context(|| {
            let fix = "`export XDG_CACHE_HOME=DIR` with a writable directory";
            format!("cannot unpack the emulator in {}; {fix}", directory.display())
        })?;
        Ok(Self { directory })
    }

    /// After the agent, whose wrappers must come first. Preloading wins over a program's `RPATH`.
    pub fn install(&self, command: &mut Command, devices: Option<u8>) {
        command.envs(devices.map(|count| ("WARPLENS_EMULATED_DEVICES", count.to_string())));
        let preloaded = command.get_envs().find(|(name, _)| *name == "LD_PRELOAD");
        let preloaded = preloaded.and_then(|(_, list)| list).map(OsString::from);
        let libraries = EMULATOR.map(|(name, _)| self.directory.join(name).into());
        command.env("LD_PRELOAD", list(preloaded.into_iter().chain(libraries)));
        let searched = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
        command.env(
            "LD_LIBRARY_PATH",
            list([self.directory.clone().into()].into_iter().chain(searched)),
        );
    }
}

fn unpack_in(directory: &Path) -> io::Result<()> {
    agent::create_directory(directory)?;
    for (name, contents) in EMULATOR {
        agent::place(&directory.join(name), contents)?;
    }
    // Some programs open the driver by this name.
    match symlink(EMULATOR[0].0, directory.join("libcuda.so")) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}

fn list(items: impl Iterator<Item = OsString>) -> OsString {
    items.collect::<Vec<_>>().join(":".as_ref())
}
