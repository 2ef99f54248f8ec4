//! Source lines and variable names for addresses in a program.
//!
//! `live` finds the raw facts in a running process. A [`Catalog`] turns them into names, there or
//! afterwards, from the binary's DWARF and symbols and from the text of the source line.

mod binary;
mod catalog;
mod clauses;
mod debug_file;
mod dwarf;
mod elf;
mod headers;
pub mod live;
mod names;
mod slots;
mod split_dwarf;
mod statement;
pub mod unwind;

pub use catalog::{Address, CallSite, Catalog, InlinedFrame, Language, is_runtime_library};
pub use headers::is_library_source;
pub use slots::Variable;
