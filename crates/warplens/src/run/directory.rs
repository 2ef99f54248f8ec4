//! Chooses and empties the directory of a new recording.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail};

pub struct Directory {
    /// As the user would write it.
    pub path: PathBuf,
    created: bool,
}

impl Directory {
    pub fn prepare(chosen: Option<&Path>, program: &Path, force: bool) -> Result<Self> {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let first_choice = PathBuf::from(format!("{name}.warplens"));
        match chosen {
            Some(path) => Self::at(path, force),
            None if force => Self::at(&first_choice, force),
            None => Self::numbered(first_choice, &name),
        }
    }

    fn numbered(mut path: PathBuf, name: &str) -> Result<Self> {
        let mut number = 1;
        // Creating is the test, so two runs at once never take the same number.
        while let Err(error) = fs::create_dir(&path) {
            if error.kind() != io::ErrorKind::AlreadyExists {
                return Err(error).context(unwritable(&path));
            }
            number += 1;
            path = format!("{name}.{number}.warplens").into();
        }
        Ok(Self { path, created: true })
    }

    fn at(path: &Path, force: bool) -> Result<Self> {
        let directory = Self { path: path.into(), created: !path.exists() };
        let occupied = fs::create_dir_all(path).and_then(|()| directory.recording_files());
        if !force && !occupied.with_context(|| unwritable(path))?.is_empty() {
            bail!("{} already holds a recording; add --force to replace it", path.display());
        }
        directory.clear().with_context(|| unwritable(path))?;
        Ok(directory)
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
        self.recording_files()?.into_iter().try_for_each(fs::remove_file)
    }

    fn recording_files(&self) -> io::Result<Vec<PathBuf>> {
        let paths = fs::read_dir(&self.path)?.filter_map(|entry| Some(entry.ok()?.path()));
        Ok(paths.filter(|path| warplens_record::is_recording_file(path)).collect())
    }
}

pub fn unwritable(path: &Path) -> String {
    format!("cannot record in {} (choose another directory with -o)", path.display())
}
