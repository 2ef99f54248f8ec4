//! A recording as one file to share: a page that works offline, a Perfetto trace, or folded stacks.

#![forbid(unsafe_code)]

mod folded;
mod frame;
mod html;
mod perfetto;

pub use folded::folded;
pub use html::html;
pub use perfetto::perfetto;
