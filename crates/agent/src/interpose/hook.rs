//! One wrapped driver function.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::call::{Call, Function};
use super::dlsym::{Library, driver_symbol};
use crate::cuda::HOOKS;

pub struct Hook {
    /// Its place in [`HOOKS`].
    pub index: usize,
    pub symbol: &'static CStr,
    pub role: Role,
    /// If it does not forward the call, that is done after it.
    pub handler: fn(&Call),
    /// Handed out in the driver function's place. The export may itself be overridden.
    pub wrapper: Function,
    /// What [`Via::Lookup`] and [`Via::Link`] lead to, once known.
    pub targets: [AtomicUsize; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Watched for the agent's own sake, and not recorded.
    Quiet,
    Timed,
    /// Timed, and tied to the device's work by CUPTI.
    Device,
    /// The same for a call that starts one kernel.
    Launch,
}

#[derive(Clone, Copy)]
pub enum Via {
    Lookup,
    Link,
}

impl Hook {
    pub fn target(&self, via: Via) -> Option<usize> {
        let known = &self.targets[via as usize];
        if known.load(Ordering::Relaxed) == 0 {
            // A linked call goes on to any other interposer, as it would without the agent.
            let next =
                matches!(via, Via::Link).then(|| Library::NEXT.symbol(self.symbol)).flatten();
            known.store(next.or_else(|| driver_symbol(self.symbol))?, Ordering::Relaxed);
        }
        Some(known.load(Ordering::Relaxed))
    }

    pub fn driver_function(&self) -> Option<usize> {
        self.target(Via::Lookup)
    }

    /// Without version and stream suffixes.
    pub fn name(&self) -> &'static str {
        self.symbol.to_str().ok().and_then(|symbol| symbol.split('_').next()).unwrap_or_default()
    }

    /// Whether a null stream means the thread's own.
    pub fn is_per_thread(&self) -> bool {
        self.symbol.to_bytes().ends_with(b"_ptsz")
    }
}

pub fn named(symbol: &CStr) -> Option<&'static Hook> {
    symbol
        .to_bytes()
        .starts_with(b"cu")
        .then(|| HOOKS.iter().copied().find(|hook| hook.symbol == symbol))?
}

/// The wrapper for a function that `cuGetProcAddress` gave. Matching by address means that a newer
/// version of a call, with other arguments, is left alone.
pub fn wrapper_of(name: &[u8], address: usize) -> Option<usize> {
    let mut versions = HOOKS.iter().filter(|hook| hook.symbol.to_bytes().starts_with(name));
    versions.find(|hook| hook.driver_function() == Some(address)).map(|hook| hook.wrapper as usize)
}

/// Declares `HOOKS` and exports each symbol, from lines of `Role handler => symbol symbol;`.
macro_rules! hooks {
    ($($role:ident $handler:expr => $($symbol:ident)+;)*) => {
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        enum Index { $($($symbol,)+)* }

        pub static HOOKS: &[&$crate::interpose::Hook] = &[$($({
            use $crate::interpose::{Arguments, Call, Hook, Role, Via};

            static HOOK: Hook = Hook {
                index: Index::$symbol as usize,
                symbol: match std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($symbol), "\0").as_bytes()) {
                    Ok(symbol) => symbol,
                    Err(_) => unreachable!(),
                },
                role: Role::$role,
                handler: $handler,
                wrapper,
                targets: [const { std::sync::atomic::AtomicUsize::new(0) }; 2],
            };
            hooks!(@function wrapper Lookup);
            hooks!(@function $symbol Link #[unsafe(no_mangle)]);
            &HOOK
        },)+)*];
    };
    (@function $name:ident $via:ident $(#[$export:meta])?) => {
        $(#[$export])?
        unsafe extern "C" fn $name(
            a: usize, b: usize, c: usize, d: usize, e: usize, f: usize,
            g: usize, h: usize, i: usize, j: usize, k: usize,
        ) -> u32 {
            // SAFETY: these are the program's arguments for this very function.
            unsafe { Call::dispatch(&HOOK, Via::$via, Arguments([a, b, c, d, e, f, g, h, i, j, k])) }
        }
    };
}
pub(crate) use hooks;
