//! A recording as one file to share: a page that works offline, or a Perfetto trace.

#![forbid(unsafe_code)]

mod html;
mod perfetto;

pub use html::html;
pub use perfetto::perfetto;
