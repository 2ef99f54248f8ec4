//! Turns a recording into rows, totals and findings.
//!
//! `trace` joins each process's records into a timeline, `kernel` totals each kernel's times and
//! counts, and `findings` judges them. `summary` and `sql` are the two ways out.

mod annotations;
mod cost;
mod findings;
mod kernel;
mod motion;
mod names;
mod profile;
mod source;
mod sql;
mod summary;
mod trace;

pub use findings::Finding;
pub use kernel::Timing;
pub use profile::Profile;
pub use source::Location;
pub use sql::{QueryError, Table, Value};
pub use summary::*;
