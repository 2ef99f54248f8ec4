//! What the command knows about a run, as opposed to what its processes saw.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::{FORMAT_VERSION, OpenError};

pub(crate) const FILE: &str = "warplens.json";
pub(crate) const DRAFT: &str = "warplens.json.new";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub command: Vec<String>,
    pub exact: bool,
    /// The device was the emulator, so nothing was timed on it.
    #[serde(default)]
    pub emulated: bool,
    /// Stock names and files; empty for a timeline alone.
    pub probes: Vec<String>,
    pub start_unix_ns: u64,
    /// Absent, like `exit`, until the program has ended.
    pub wall_ns: Option<u64>,
    pub exit: Option<Exit>,
    /// What the command found missing: one line each, which ends with the fix.
    #[serde(default)]
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Manifest {
    /// Replaces the manifest in one step, so that a kill leaves the old one or the new one.
    pub fn write(&self, directory: &Path) -> io::Result<()> {
        let draft = directory.join(DRAFT);
        fs::write(&draft, serde_json::to_string_pretty(self)? + "\n")?;
        fs::rename(draft, directory.join(FILE))
    }

    /// The outer error stops the reading; the inner one is damage, with its byte offset.
    pub(crate) fn read(path: &Path) -> Result<Result<Self, (u64, String)>, OpenError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let bytes = match fs::read(path) {
            Ok(bytes) => bytes,
            Err(error) => return Ok(Err((0, error.to_string()))),
        };
        if let Ok(Versioned { version }) = serde_json::from_slice(&bytes)
            && version > FORMAT_VERSION
        {
            return Err(OpenError::Newer { path: path.into(), version });
        }
        Ok(serde_json::from_slice(&bytes).map_err(|error| {
            let lines = bytes.split_inclusive(|&byte| byte == b'\n');
            let before: usize = lines.take(error.line().saturating_sub(1)).map(<[u8]>::len).sum();
            ((before + error.column().saturating_sub(1)) as u64, error.to_string())
        }))
    }
}
