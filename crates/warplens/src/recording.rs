//! Opens a recording for any verb.

use std::path::Path;

use anyhow::Result;
use warplens_analysis::Profile;

pub fn open(directory: &Path) -> Result<Profile> {
    Ok(Profile::open(directory)?)
}
