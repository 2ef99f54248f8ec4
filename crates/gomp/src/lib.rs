//! Wraps the OpenACC entry points of GCC's runtime, libgomp, and decodes their arguments, which
//! say what its profiling events leave out. Only [`wrap!`] exports a symbol.

mod call;
mod directive;
mod map;
mod present;
mod trampoline;

pub use call::{Call, Entry};
pub use directive::{Action, Directive, Signature};
pub use map::{Map, MapKind};
pub use present::PresentTable;
#[doc(hidden)]
pub use trampoline::enter;
