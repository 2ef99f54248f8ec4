//! The event source for MPI: each blocking call is a range.
//!
//! The agent exports no MPI function, which would make a program that looks for MPI think that it
//! had found it. It redirects the calls of each binary as that is loaded. Fortran's bindings and
//! PMPI tools are binaries that call the C functions, so they need nothing of their own.

mod binary;
mod functions;
mod range;

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};

use self::binary::Binary;
use self::functions::Symbol;

/// The start-up code of every binary calls this, if anything defines it, once the binary is
/// relocated and before its constructors run. Wrapping `dlopen` would change where that searches.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let loads = binary::loads();
    let new = loads.saturating_sub(SEEN.swap(loads, Ordering::Relaxed));
    // Nothing is allocated in a process without MPI: its allocator may not be ready.
    if new > 0 && binary::any_is_named(|name| name.starts_with(b"libmpi")) {
        let _ = std::panic::catch_unwind(|| redirect_calls(new as usize));
    }
}

fn redirect_calls(new: usize) {
    let binaries = binary::loaded();
    let mut definitions = None;
    for binary in binaries.iter().rev().take(new) {
        for (symbol, slot) in binary.imports(Symbol::named) {
            let definitions = definitions.get_or_insert_with(|| definitions_in(&binaries));
            // With two, the loader's choice is not known here. One is then a tool, and the call
            // that it makes in turn is redirected.
            if let [address] = definitions[symbol.index()][..]
                && slot.leads_to(address)
            {
                slot.redirect(symbol.wrapper_for(address));
            }
        }
    }
}

/// By symbol, every address that has its name.
fn definitions_in(binaries: &[Binary]) -> Vec<Vec<usize>> {
    let mut definitions = vec![Vec::new(); Symbol::COUNT];
    let named = |(name, address): (&CStr, usize)| Some((Symbol::named(name)?, address));
    for (symbol, address) in binaries.iter().flat_map(Binary::exports).filter_map(named) {
        definitions[symbol.index()].push(address);
    }
    // Several versions of a symbol may be one function.
    definitions.iter_mut().for_each(Vec::dedup);
    definitions
}
