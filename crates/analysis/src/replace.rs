//! Replaces a file in one step.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// `fill` writes a draft beside the file. A failure, or a reader at the same moment, finds the old
/// file whole.
pub fn replace_file(
    path: &Path,
    fill: impl FnOnce(&mut NamedTempFile) -> io::Result<()>,
) -> io::Result<()> {
    let mut draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(std::path::absolute(path)?.with_file_name(""))?;
    fill(&mut draft)?;
    draft.persist(path)?;
    Ok(())
}
