//! Symbols as their author wrote them.

use cpp_demangle::{DemangleOptions, Symbol};

pub fn readable(symbol: &str, is_fortran: bool) -> String {
    // GCC's clones, outlined bodies and local statics have a suffix after a dot.
    let symbol = symbol.split('.').find(|part| !part.is_empty()).unwrap_or(symbol);
    let options = DemangleOptions::new().no_params().no_return_type();
    let demangled = || Symbol::new(symbol).ok()?.demangle_with_options(&options).ok();
    match symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_")) {
        Some((_module, name)) => name.into(),
        None if symbol.starts_with("_Z") => demangled().unwrap_or_else(|| symbol.into()),
        None if is_fortran => symbol.strip_suffix('_').unwrap_or(symbol).into(),
        None => symbol.into(),
    }
}
