//! The stubs that the program is given in place of hooked functions, and what each is bound to.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use warplens_arch::{Frame, Outcome, STUB_BYTES};

use super::{Hook, Intercepted};

/// Several times what all hooked libraries take together.
pub const STUB_COUNT: usize = 4096;

struct Binding {
    /// Identifies the function across loads, so that a reloaded library gets its old stubs.
    key: u64,
    symbol: Box<CStr>,
    hook: &'static Hook,
    target: AtomicUsize,
}

/// Filled from the start, and never emptied: the program may keep a stub's address for good.
static BINDINGS: [OnceLock<Binding>; STUB_COUNT] = [const { OnceLock::new() }; _];

warplens_arch::stubs!(stubs, STUB_COUNT, route);

unsafe extern "C-unwind" fn route(frame: Frame, address: usize) -> Outcome {
    // Only the address of a bound stub is ever handed out.
    let Some((stub, binding)) = binding_at(address) else { return Outcome::result(0) };
    let (hook, target) = (binding.hook, binding.target.load(Ordering::Relaxed));
    (hook.handler)(Intercepted { hook, symbol: &binding.symbol, stub, target, frame })
}

fn address_of(stub: usize) -> usize {
    stubs as *const () as usize + stub * STUB_BYTES
}

#[inline(always)]
fn binding_at(address: usize) -> Option<(usize, &'static Binding)> {
    let stub = address.wrapping_sub(address_of(0)) / STUB_BYTES;
    Some((stub, BINDINGS.get(stub)?.get()?))
}

/// The address of a stub that hands calls of `target` to `hook`. Absent if all stubs are taken.
pub(super) fn bind(key: u64, hook: &'static Hook, symbol: &CStr, target: usize) -> Option<usize> {
    let new = || Binding { key, symbol: symbol.into(), hook, target: target.into() };
    let mut bindings = BINDINGS.iter().map(|binding| binding.get_or_init(new)).enumerate();
    let (stub, binding) = bindings.find(|(_, it)| it.key == key && *it.symbol == *symbol)?;
    binding.target.store(target, Ordering::Relaxed);
    Some(address_of(stub))
}

/// Binds a stub to a function that its library hands out but does not export.
pub fn bind_address(hook: &'static Hook, symbol: &CStr, target: usize) -> Option<usize> {
    bind(target as u64, hook, symbol, target)
}

/// The stub for an address that a library has handed out itself, as `cuGetProcAddress` does.
///
/// `name` lacks the symbol's suffixes. Matching by address means that a newer version of the
/// function, with other arguments, has no stub.
pub fn stub_for(name: &[u8], address: usize) -> Option<usize> {
    let is_it = |binding: &Binding| {
        binding.target.load(Ordering::Relaxed) == address
            && binding.symbol.to_bytes().starts_with(name)
    };
    let bound = || BINDINGS.iter().map_while(OnceLock::get).position(is_it);
    binding_at(address).map(|(stub, _)| stub).or_else(bound).map(address_of)
}

/// The function behind a stub. Any other address is returned as it is.
pub(super) fn original(address: usize) -> usize {
    binding_at(address).map_or(address, |(_, binding)| binding.target.load(Ordering::Relaxed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(C)]
    struct Large([usize; 2]);

    #[rustfmt::skip]
    extern "C" fn weigh(
        scale: f64, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize,
        i: usize, j: usize, k: usize, l: usize, m: usize, last: Large,
    ) -> usize {
        let words = [a, b, c, d, e, f, g, h, i, j, k, l, m, last.0[0], last.0[1]];
        (scale * words.iter().zip(1..).map(|(word, weight)| word * weight).sum::<usize>() as f64) as usize
    }

    #[rustfmt::skip]
    type Weigh = extern "C" fn(
        f64, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize,
        usize, Large,
    ) -> usize;

    fn call(address: usize) -> usize {
        // SAFETY: every caller passes `weigh`, or a stub that is bound to it.
        let function = unsafe { std::mem::transmute::<usize, Weigh>(address) };
        function(0.5, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, Large([2, 2]))
    }

    const TARGET: Weigh = weigh;

    #[test]
    fn a_stub_passes_on_any_number_and_kind_of_arguments() {
        static FORWARDS: Hook = Hook::new("forwards\0", 15, |it| Outcome::result(it.forward() + 1));
        static JUMPS: Hook = Hook::new("jumps\0", 0, |it| it.pass_through());
        assert_eq!(call(TARGET as usize), 120);
        assert_eq!(call(bind(1, &FORWARDS, FORWARDS.symbol, TARGET as usize).unwrap()), 121);
        assert_eq!(call(bind(1, &JUMPS, JUMPS.symbol, TARGET as usize).unwrap()), 120);
    }

    #[test]
    fn replaced_arguments_are_put_back_for_the_programs_own_call() {
        static HOOK: Hook = Hook::new("replaces\0", 15, |it| {
            // SAFETY: `weigh` takes any numbers.
            let changed = unsafe { it.forward_with(&[(0, 4), (9, 4)]) };
            Outcome::result(1000 * changed + it.forward())
        });
        assert_eq!(call(bind(2, &HOOK, HOOK.symbol, TARGET as usize).unwrap()), 131_120);
    }

    #[test]
    fn a_reloaded_function_keeps_its_stub_and_is_found_by_name_and_address() {
        static HOOK: Hook = Hook::new("cuMoved_v2\0", 0, |it| it.pass_through());
        let stub = bind(3, &HOOK, HOOK.symbol, 0x1000).unwrap();
        assert_eq!(bind(3, &HOOK, HOOK.symbol, 0x2000), Some(stub));
        assert_eq!([original(stub), original(0x2000)], [0x2000; 2]);
        assert_eq!([stub_for(b"cuMoved", 0x2000), stub_for(b"cuMoved", stub)], [Some(stub); 2]);
        assert_eq!([stub_for(b"cuMoved", 0x1000), stub_for(b"cuOther", 0x2000)], [None; 2]);
    }
}
