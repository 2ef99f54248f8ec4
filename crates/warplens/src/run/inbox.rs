//! Where a process records that has changed its user, and so may not write to the recording.
//!
//! Anyone may create files in it, but only the program's processes know its name: it is random, and
//! its parent cannot be listed.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempDir};
use warplens_record::{has_running_process, is_stream};

use crate::machine::{self, user};

const SECRET_LETTERS: usize = 24;

pub struct Inbox {
    pub path: PathBuf,
    /// Removed with the inbox, and all that it holds.
    _parent: TempDir,
}

impl Inbox {
    /// Absent unless the program can change its user.
    pub fn open() -> Option<Self> {
        let places = machine::temporary_directories();
        let mut public =
            places.iter().filter(|it| user::may_change() && user::can_anyone_reach(it));
        public.find_map(|place| Self::open_in(place).ok()).filter(|it| it.path.to_str().is_some())
    }

    fn open_in(place: &Path) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let parent =
            Builder::new().prefix("warplens-inbox-").permissions(private).tempdir_in(place)?;
        let path = Builder::new().rand_bytes(SECRET_LETTERS).tempdir_in(&parent)?.keep();
        fs::set_permissions(&path, Permissions::from_mode(0o1733))?;
        fs::set_permissions(&parent, Permissions::from_mode(0o711))?;
        Ok(Self { path, _parent: parent })
    }

    /// Moves the streams into the recording. The result is a notice if some may not be whole there.
    pub fn deliver(&self, recording: &Path) -> Option<String> {
        let entries = fs::read_dir(&self.path).ok()?.flatten();
        let mut streams = entries
            .filter(|it| is_stream(&it.path()) && it.file_type().is_ok_and(|it| it.is_file()));
        let is_running = has_running_process(&self.path);
        let deliver = |stream: fs::DirEntry| {
            let target = recording.join(stream.file_name());
            // Its owner could put a link in its place at any moment.
            let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
            let mut source = File::options().read(true).custom_flags(flags).open(stream.path())?;
            io::copy(&mut source, &mut File::create_new(target)?).map(drop)
        };
        let cause = match streams.try_for_each(deliver) {
            Err(error) => error.to_string(),
            Ok(()) => is_running.then_some("it is still running")?.into(),
        };
        Some(format!("Events of a process that changed its user are missing: {cause}."))
    }
}
