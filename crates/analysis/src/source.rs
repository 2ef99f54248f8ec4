//! Which source line a probe site belongs to.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use warplens_record::Frame;
use warplens_symbols::is_system_header;

use crate::names::Names;

/// nvcc names its own headers relative to its `bin` directory.
const LIBRARY_PARTS: [&str; 5] = [
    "/bin/../targets/",
    "/bin/..//include/",
    "/bin/../include/",
    "/site-packages/",
    "/dist-packages/",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Location {
    #[serde(serialize_with = "as_text")]
    pub file: Arc<str>,
    pub line: u32,
}

fn as_text<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(text)
}

/// The innermost frame that the user can edit, or else the innermost.
pub fn locate(frames: &[Frame], names: &Names) -> Option<Location> {
    let own = frames.iter().find(|frame| !is_system_header(names.text(frame.file), &LIBRARY_PARTS));
    let frame = own.or(frames.first())?;
    Some(Location { file: names.shared(frame.file), line: frame.line })
}
