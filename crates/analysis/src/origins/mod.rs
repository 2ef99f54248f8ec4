//! Where in the program the device's work, its memory and the host's time come from.
//!
//! | File | Its job |
//! | --- | --- |
//! | `frames`, `python` | A stack as people read it, and which of its frames are the user's |
//! | `operator` | The operator that a stack is in |
//! | `cost`, `peaks` | That operator's operations and bytes, and what a GPU can do at most |
//! | `work`, `merge` | GPU time by line and operator, in full and as the report shows it |
//! | `host` | What the host was doing while the GPU waited |
//! | `memory` | The peak of device memory, and who held it |
//! | `folded` | Time by whole stack, for flame graphs |

pub(crate) mod cost;
mod folded;
mod frames;
pub(crate) mod host;
pub(crate) mod memory;
mod merge;
pub(crate) mod operator;
pub(crate) mod peaks;
pub(crate) mod python;
pub(crate) mod work;

pub use self::folded::{FoldedStack, Weight};
pub use self::frames::{FrameRole, SourceFrame};
pub use self::host::{HostLine, Pursuit};
pub use self::memory::{DeviceMemory, Holder, MemorySeries, OutOfMemory};
pub use self::merge::merge_for_reading;
pub use self::work::{Limit, OriginSummary, Speed};
