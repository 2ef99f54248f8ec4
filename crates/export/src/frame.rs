//! A frame of a stack as one line of text.

use warplens_analysis::origins::SourceFrame;

pub fn name(frame: &SourceFrame) -> &str {
    frame.function.as_deref().or(frame.address.as_deref()).unwrap_or("(unknown)")
}

/// Such as `forward (model.py:8)`.
pub fn with_line(frame: &SourceFrame) -> String {
    let Some(at) = &frame.location else { return name(frame).into() };
    format!("{} ({}:{})", name(frame), at.file.rsplit('/').next().unwrap_or_default(), at.line)
}
