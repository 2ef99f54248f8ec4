//! The event source for MPI: each blocking call is a range.
//!
//! The agent exports no MPI function, which would make a program that looks for MPI think that it
//! had found it. It redirects the calls of each binary as that is loaded. Fortran's bindings and
//! PMPI tools are binaries that call the C functions, so they need nothing of their own.

mod functions;
mod range;

use std::ffi::CStr;

use self::functions::Symbol;
use crate::interpose::binary::Binary;

pub fn redirect_calls(binaries: &[Binary], new: &[Binary]) {
    let mut definitions = None;
    for binary in new {
        for (symbol, slot) in binary.imports(Symbol::named) {
            let definitions = definitions.get_or_insert_with(|| definitions_in(binaries));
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
