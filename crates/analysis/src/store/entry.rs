//! One entry of the store: a folder with an index, and a file for each large column.
//!
//! The value is saved by serde, so that no field can be left out. Serde gives a column no way to
//! reach the folder, so the thread keeps that while it saves or loads.

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytemuck::Pod;
use memmap2::Mmap;
use rustix::fs::{AtFlags, CWD};
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use twox_hash::XxHash3_64;
use warplens_record::check_size_limit;

use super::scratch::check_room;
use super::{Column, Key, Stamp};

const INDEX: &str = "index";
/// Holds a key of the other files' stamps. While that fits, no checksum need be computed.
const SEAL: &str = "seal";
const DRAFT_PREFIX: &str = ".draft-";
/// A draft that has not changed for this long was left by a command that was killed.
const DRAFT_LIFETIME: Duration = Duration::from_secs(600);
/// A smaller column is kept in the index.
const MIN_FILE_BYTES: usize = 16 << 10;

thread_local! {
    /// The folder that is being saved or loaded, and how many files it has been given.
    static FOLDER: RefCell<(PathBuf, u32)> = RefCell::default();
    /// Whether the folder that is being loaded has a seal that fits.
    static IS_SEALED: Cell<bool> = const { Cell::new(false) };
}

#[derive(Serialize, Deserialize)]
enum SavedColumn<'a> {
    Inline(&'a [u8]),
    File { number: u32, checksum: u64 },
}

pub fn save(path: &Path, key: Key, value: &impl Serialize) -> io::Result<()> {
    let store = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    remove_old_drafts(store);
    let draft = tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .permissions(fs::Permissions::from_mode(0o777))
        .tempdir_in(store)?;
    FOLDER.set((draft.path().into(), 0));
    let mut index = postcard::to_stdvec(&(key, value)).map_err(io::Error::other)?;
    index.extend(XxHash3_64::oneshot(&index).to_le_bytes());
    write(&draft.path().join(INDEX), &index)?;
    write(&draft.path().join(SEAL), &seal(draft.path())?)?;
    // This fails if another reader was quicker, and its entry is as good.
    fs::rename(draft.path(), path)
}

pub fn load<T: DeserializeOwned>(path: &Path, key: Key) -> io::Result<T> {
    let index = map(&path.join(INDEX))?;
    let (body, _) = (index.split_last_chunk())
        .filter(|(body, checksum)| XxHash3_64::oneshot(body).to_le_bytes() == **checksum)
        .ok_or(io::ErrorKind::InvalidData)?;
    let (saved_key, value) = postcard::take_from_bytes::<Key>(body).map_err(io::Error::other)?;
    if saved_key != key {
        return Err(io::ErrorKind::InvalidData.into());
    }
    FOLDER.set((path.into(), 0));
    let seal = seal(path)?;
    IS_SEALED.set(map(&path.join(SEAL)).is_ok_and(|saved| *saved == seal));
    let value = postcard::from_bytes(value).map_err(io::Error::other)?;
    if !IS_SEALED.get() {
        // The files were only copied, or the machine restarted.
        let _ = crate::replace_file(&path.join(SEAL), |draft| draft.write_all(&seal));
    }
    Ok(value)
}

fn seal(folder: &Path) -> io::Result<[u8; 16]> {
    let files = (1u32..).map(|number| folder.join(number.to_string()));
    let files = files.take_while(|file| file.exists()).chain([folder.join(INDEX)]);
    let stamps: Vec<_> = files.map(|file| Stamp::of(&file)).collect::<io::Result<_>>()?;
    Ok(Key::of(&stamps).0.to_le_bytes())
}

fn remove_old_drafts(store: &Path) {
    static ONCE: std::sync::Once = std::sync::Once::new();
    let is_old = |entry: &fs::DirEntry| {
        let age = entry.metadata().and_then(|it| it.modified()).map(|time| time.elapsed());
        entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)
            && matches!(age, Ok(Ok(age)) if age > DRAFT_LIFETIME)
    };
    ONCE.call_once(|| {
        let drafts = fs::read_dir(store).into_iter().flatten().flatten().filter(is_old);
        drafts.for_each(|draft| drop(fs::remove_dir_all(draft.path())));
    });
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    check_size_limit(bytes.len() as u64)?;
    let mut file = File::create_new(path)?;
    check_room(&file, bytes.len() as u64)?;
    file.write_all(bytes)
}

fn map(path: &Path) -> io::Result<Mmap> {
    // Opening a pipe of this name would block.
    if !path.symlink_metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidData.into());
    }
    // SAFETY: no command changes a file of the store. It removes it, which leaves mappings intact.
    unsafe { Mmap::map(&File::open(path)?) }
}

/// Gives the column's own file a name. Nothing is added to a column once it is saved.
fn link(file: &File, path: &Path, bytes: usize) -> io::Result<()> {
    let own = format!("/proc/self/fd/{}", file.as_raw_fd());
    rustix::fs::linkat(CWD, own, CWD, path, AtFlags::SYMLINK_FOLLOW)?;
    file.set_len(bytes as u64)
}

fn save_file(bytes: &[u8], file: Option<&File>) -> io::Result<SavedColumn<'static>> {
    let (number, path) = FOLDER.with_borrow_mut(|(folder, files)| {
        *files += 1;
        (*files, folder.join(files.to_string()))
    });
    if file.is_none_or(|file| link(file, &path, bytes.len()).is_err()) {
        write(&path, bytes)?;
    }
    Ok(SavedColumn::File { number, checksum: checksum(bytes) })
}

fn checksum(bytes: &[u8]) -> u64 {
    const PIECE_BYTES: usize = 32 << 20;
    let pieces = crate::parallel::map(&Vec::from_iter(bytes.chunks(PIECE_BYTES)), |piece| {
        XxHash3_64::oneshot(piece)
    });
    XxHash3_64::oneshot(bytemuck::cast_slice(&pieces))
}

impl<T: Pod> Serialize for Column<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let saved = match bytemuck::cast_slice(self) {
            bytes if bytes.len() < MIN_FILE_BYTES => SavedColumn::Inline(bytes),
            bytes => save_file(bytes, self.file()).map_err(S::Error::custom)?,
        };
        saved.serialize(serializer)
    }
}

impl<'de, T: Pod> Deserialize<'de> for Column<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let column = match SavedColumn::deserialize(deserializer)? {
            SavedColumn::Inline(bytes) => {
                Some(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
            }
            SavedColumn::File { number, checksum: expected } => {
                let path = FOLDER.with_borrow(|(folder, _)| folder.join(number.to_string()));
                let bytes = map(&path).map_err(D::Error::custom)?;
                (IS_SEALED.get() || checksum(&bytes) == expected)
                    .then(|| Self::stored(bytes))
                    .flatten()
            }
        };
        column.ok_or_else(|| D::Error::custom("a column is damaged"))
    }
}
