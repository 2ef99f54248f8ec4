//! Turns a recording into rows, totals and findings.
//!
//! `trace` joins each process's records by call, `kernel` totals each kernel's times and
//! counts, and `findings` judges them. `summary`, `sql`, `timeline` and `code` are the ways out.

mod annotations;
pub mod code;
mod cost;
mod findings;
mod keep;
mod kernel;
mod motion;
mod names;
mod profile;
mod replace;
mod source;
mod sql;
mod summary;
pub mod timeline;
mod trace;

pub use cost::{PER_INSTRUCTION, PER_SECTOR, PER_WAVEFRONT};
pub use findings::{Check, Finding, Subject};
pub use keep::keep_sources;
pub use kernel::Timing;
pub use motion::SourceText;
pub use profile::Profile;
pub use replace::replace_file;
pub use source::Location;
pub use sql::{QueryError, Table, Value};
pub use summary::*;
