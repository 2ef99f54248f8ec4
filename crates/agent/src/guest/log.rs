//! The debug log. With `WARPLENS_DEBUG=FILE`, the agent appends a line to that file for each failure
//! that it passes over, and for each step of its start and end.
//!
//! The file is opened anew for each line, as the program may close or reuse any descriptor.

use std::fmt::{Arguments, Display};
use std::fs::File;
use std::io::Write;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{keeping_errno, uncancellable, without_size_signal};

const VARIABLE: &str = "WARPLENS_DEBUG";

/// Unset until the agent's constructor has run, as earlier the environment may still be empty.
static PATH: OnceLock<Option<PathBuf>> = OnceLock::new();

/// Adds a line to the debug log. The arguments are formatted only if there is one.
macro_rules! debug {
    ($($argument:tt)*) => {
        $crate::guest::write_debug_line(std::panic::Location::caller(), format_args!($($argument)*))
    };
}
pub(crate) use debug;

/// For a failure that the agent can do without.
pub trait OrLog<T> {
    /// Logs the cause of a failure, after what was being attempted: `cannot {attempt}: {cause}`.
    fn or_log(self, attempt: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    #[track_caller]
    #[inline]
    fn or_log(self, attempt: &str) -> Option<T> {
        if let Err(cause) = &self {
            debug!("cannot {attempt}: {cause}");
        }
        self.ok()
    }
}

fn path_from_environment() -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(VARIABLE)?).ok()
}

/// Fixes the log's path before the program can change its directory or its environment, and sends
/// panics to the log in place of the program's standard error.
pub fn prepare_log() {
    PATH.get_or_init(path_from_environment);
    std::panic::set_hook(Box::new(|panic| debug!("{panic}")));
}

#[cold]
pub fn write_debug_line(location: &Location, message: Arguments) {
    let write = |path: &Option<PathBuf>| path.iter().for_each(|it| append(it, location, message));
    match PATH.get() {
        Some(path) => write(path),
        None => write(&path_from_environment()),
    }
}

/// One `write` adds the whole line, so the lines of several processes do not mix.
fn append(path: &Path, location: &Location, message: Arguments) {
    let (pid, tid) = (std::process::id(), warplens_record::tid());
    let seconds = warplens_record::now_ns() as f64 / 1e9;
    let file = location.file().rsplit("src/").next().unwrap_or_default();
    let message = message.to_string().replace('\n', " ");
    let line = format!("{seconds:.6} {pid}/{tid} {file}:{}: {message}\n", location.line());
    let write = || File::options().append(true).create(true).open(path)?.write(line.as_bytes());
    // There is nowhere left to report this failure.
    let _ = keeping_errno(|| uncancellable(|| without_size_signal(write)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_message_is_one_line_that_names_its_process_and_source_location() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let here = Location::caller();
        append(log.path(), here, format_args!("first\nof two"));
        append(log.path(), here, format_args!("second"));
        let text = std::fs::read_to_string(log.path()).unwrap();
        let lines: Vec<_> = text.lines().collect();
        assert_eq!(lines.len(), 2);
        assert!(lines[0].contains(&format!(" {}/", std::process::id())));
        assert!(lines[0].ends_with(&format!(" guest/log.rs:{}: first of two", here.line())));
    }
}
