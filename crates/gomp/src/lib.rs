//! Wraps the OpenACC entry points of GCC's runtime, libgomp, and decodes their arguments, which
//! say what its profiling events leave out. Only [`wrap!`] exports a symbol.

mod call;
mod directive;
mod map;
mod present;

pub use call::{Call, Entry};
pub use directive::{Action, Directive, Signature};
pub use map::{Map, MapKind};
pub use present::PresentTable;
#[doc(hidden)]
pub use warplens_arch as arch;

/// Exports each symbol, from lines of `signature => symbol symbol;`. The handler is given each
/// call; if it does not forward one, that is done after it.
#[macro_export]
macro_rules! wrap {
    ($handler:path; $($signature:expr => $($symbol:ident)+;)*) => {$($(
        const _: () = {
            static ENTRY: $crate::Entry =
                $crate::Entry::new(concat!(stringify!($symbol), "\0"), $signature, $handler);

            unsafe extern "C" fn route(frame: $crate::arch::Frame) -> $crate::arch::Outcome {
                // SAFETY: the frame is of a call to this entry's symbol.
                unsafe { ENTRY.route(frame) }
            }
            $crate::arch::intercept!($symbol, route);
        };
    )+)*};
}
