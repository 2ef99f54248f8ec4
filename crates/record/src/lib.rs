//! The recording format: what the agent writes and the analysis reads.

mod annotation;
mod clock;
pub mod data;
mod decode;
mod event;
mod frame;
mod header;
mod host;
mod job;
mod launcher;
mod manifest;
mod reader;
mod readings;
mod salvage;
mod scan;
mod settings;
mod space;
mod spool;
mod writer;

pub use annotation::*;
pub use clock::now_ns;
pub use event::*;
pub use host::host_name;
pub use job::{Job, RankRun, is_rank_file};
pub use launcher::Placement;
pub use manifest::{Exit, Manifest};
pub use reader::{Damage, Flaws, OpenError, Recording, Stream, is_recording_file};
pub use readings::*;
pub use salvage::{salvage, salvage_own_host};
pub use settings::*;
pub use writer::{Blank, Edge, Edges, LaunchTail, Writer, tid};

/// The version of the format that this crate writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;
