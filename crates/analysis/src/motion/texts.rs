//! The text of the source files that a recording names, as it was when first read.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

const MAX_FILE_BYTES: u64 = 2 << 20;
const MAX_TOTAL_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceText {
    pub text: String,
    /// The file had changed since the run began, so its lines may have moved.
    pub is_newer: bool,
}

/// By path.
#[derive(Default, Serialize, Deserialize)]
pub struct Texts {
    #[serde(default)]
    pub texts: BTreeMap<String, SourceText>,
}

impl Texts {
    /// Reads the files that it lacks, while there is room. Returns whether any was added.
    pub fn add<'a>(&mut self, paths: impl IntoIterator<Item = &'a str>, run_unix_ns: u64) -> bool {
        let before = self.texts.len();
        let used: u64 = self.texts.values().map(|source| source.text.len() as u64).sum();
        let mut room = MAX_TOTAL_BYTES.saturating_sub(used);
        for path in paths {
            if !self.texts.contains_key(path)
                && let Some(source) = read(path, room.min(MAX_FILE_BYTES), run_unix_ns)
            {
                room = room.saturating_sub(source.text.len() as u64);
                self.texts.insert(path.into(), source);
            }
        }
        self.texts.len() > before
    }
}

fn read(path: &str, max_bytes: u64, run_unix_ns: u64) -> Option<SourceText> {
    // Opening a pipe or a device could block, and the kernel's own files claim to be empty.
    let facts = fs::metadata(path).ok()?;
    if !facts.is_file() || !(1..=max_bytes).contains(&facts.len()) {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(facts.len()).read_to_end(&mut bytes).ok()?;
    let run = UNIX_EPOCH + Duration::from_nanos(run_unix_ns);
    (!bytes.contains(&0)).then(|| SourceText {
        text: String::from_utf8_lossy(&bytes).into(),
        is_newer: facts.modified().is_ok_and(|modified| modified > run),
    })
}
