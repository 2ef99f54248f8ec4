//! Chooses and empties the directory of a new recording, or finds the one that a job has begun.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context, Result, bail};
use warplens_record::{Manifest, is_rank_file, is_recording_file};

use super::rank::Rank;
use crate::agent;

/// Held by the rank that begins a recording. A directory, as not every cluster has file locks.
const LOCK: &str = "warplens.lock";
/// After this long, its holder is taken to have been killed.
const LOCK_PATIENCE: Duration = Duration::from_secs(20);

pub struct Directory {
    /// As the user would write it.
    pub path: PathBuf,
    created: bool,
}

/// What a run asks of a directory.
pub struct Request<'a> {
    pub manifest: &'a Manifest,
    pub rank: Option<&'a Rank>,
    pub force: bool,
}

impl Directory {
    /// Afterwards, the directory has a manifest and no other run's files.
    pub fn prepare(chosen: Option<&Path>, program: &Path, request: &Request) -> Result<Self> {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let first_choice = PathBuf::from(format!("{name}.warplens"));
        let path = match chosen {
            Some(path) => path,
            None if request.force => &first_choice,
            None => return Self::numbered(first_choice, &name, request),
        };
        let directory = Self { path: path.into(), created: !path.exists() };
        let entered = fs::create_dir_all(path).and_then(|()| directory.enter(request));
        if !entered.with_context(|| unwritable(path))? {
            bail!("{} already holds a recording; add --force to replace it", path.display());
        }
        Ok(directory)
    }

    fn numbered(mut path: PathBuf, name: &str, request: &Request) -> Result<Self> {
        let mut number = 1;
        loop {
            // Creating is the test, so two runs at once never take the same number. Ranks try each
            // directory, as another of them may have created it.
            let created = match fs::create_dir(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => false,
                result => result.map(|()| true).with_context(|| unwritable(&path))?,
            };
            let directory = Self { path, created };
            if created || request.rank.is_some() {
                match directory.enter(request) {
                    Ok(true) => return Ok(directory),
                    Err(error) if created => {
                        return Err(error).context(unwritable(&directory.path));
                    }
                    _ => {}
                }
            }
            number += 1;
            path = format!("{name}.{number}.warplens").into();
        }
    }

    /// False if another run's recording is there.
    fn enter(&self, request: &Request) -> io::Result<bool> {
        let Some(rank) = request.rank else { return self.begin(request) };
        let join =
            || Manifest::peek(&self.path).map(|found| rank.join(&self.path, &found)).transpose();
        let (lock, start) = (self.path.join(LOCK), Instant::now());
        loop {
            match join()? {
                Some(has_joined) if has_joined || !request.force => return Ok(has_joined),
                _ => {}
            }
            match fs::create_dir(&lock) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                Err(_) if start.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                _ => break,
            }
        }
        let enter = || {
            Ok(join()? == Some(true)
                || self.begin(request)? && rank.join(&self.path, request.manifest)?)
        };
        let entered = enter();
        let _ = fs::remove_dir(lock);
        entered
    }

    fn begin(&self, request: &Request) -> io::Result<bool> {
        if !request.force && !self.recording_files()?.is_empty() {
            return Ok(false);
        }
        self.clear()?;
        request.manifest.write(&self.path).map(|()| true)
    }

    /// Leaves no trace of a run that never began.
    pub fn abandon(self) {
        if self.clear().is_ok() && self.created {
            let _ = fs::remove_dir(&self.path);
        }
    }

    /// Removes a recording's own files, and nothing else.
    fn clear(&self) -> io::Result<()> {
        // Its spools could not be found once the streams are gone.
        warplens_record::salvage(&self.path);
        let mut files = self.recording_files()?;
        // Without its manifest, no rank takes a half-removed recording for its own.
        files.sort_by_key(|path| is_rank_file(path));
        if !files.is_empty() {
            agent::remove_temporary_copies(&self.path);
        }
        files.into_iter().try_for_each(fs::remove_file)
    }

    fn recording_files(&self) -> io::Result<Vec<PathBuf>> {
        let paths = fs::read_dir(&self.path)?.filter_map(|entry| Some(entry.ok()?.path()));
        Ok(paths.filter(|path| is_recording_file(path)).collect())
    }
}

pub fn unwritable(path: &Path) -> String {
    format!("cannot record in {} (choose another directory with -o)", path.display())
}
