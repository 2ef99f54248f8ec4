//! Has ThreadSanitizer ignore the agent.
//!
//! It intercepts our calls of `memcpy` and its like, but cannot see our locks, so it would report
//! races that are none. The heap's lock it does see, which would hide the program's real races.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

type Annotation = unsafe extern "C" fn(file: *const c_char, line: c_int);

const BEGINS: [&CStr; 3] =
    [c"AnnotateIgnoreReadsBegin", c"AnnotateIgnoreWritesBegin", c"AnnotateIgnoreSyncBegin"];
const ENDS: [&CStr; 3] =
    [c"AnnotateIgnoreReadsEnd", c"AnnotateIgnoreWritesEnd", c"AnnotateIgnoreSyncEnd"];

/// What ends the ignoring, then what begins it. Empty in a program without the sanitizer.
static ANNOTATIONS: OnceLock<[[usize; 3]; 2]> = OnceLock::new();

pub fn find(look_up: fn(&CStr) -> Option<usize>) {
    let find_all = |names: [&CStr; 3]| {
        let [a, b, c] = names.map(look_up);
        Some([a?, b?, c?])
    };
    if look_up(c"__tsan_init").is_some()
        && let Some(both) = find_all(ENDS).zip(find_all(BEGINS))
    {
        let _ = ANNOTATIONS.set(both.into());
    }
}

#[inline(always)]
pub fn ignore(is_on: bool) {
    for &function in ANNOTATIONS.get().into_iter().flat_map(|both| &both[usize::from(is_on)]) {
        // SAFETY: that is the signature of each of these functions.
        unsafe { std::mem::transmute::<usize, Annotation>(function)(c"warplens".as_ptr(), 0) };
    }
}
