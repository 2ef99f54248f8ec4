//! Starts and stops capture, for `warplens run --capture api` and its like in other tools.

use std::ffi::{CStr, c_void};

use crate::event::Event;
use crate::tool::{self, is_attached};

pub fn start_capture() {
    call_driver(c"cuProfilerStart");
    tell_warplens(c"start capture");
}

/// Waits for the thread's CUDA context first, if it has one.
pub fn stop_capture() {
    call_driver(c"cuCtxSynchronize");
    call_driver(c"cuProfilerStop");
    tell_warplens(c"stop capture");
}

/// Only if the program has loaded the driver.
fn call_driver(name: &CStr) {
    if let Some(function) = tool::find(c"libcuda.so.1", libc::RTLD_NOLOAD, name) {
        // SAFETY: each of the three takes no argument, and returns a status.
        unsafe { std::mem::transmute::<*mut c_void, extern "C" fn() -> u32>(function)() };
    }
}

/// A mark that works without CUDA.
fn tell_warplens(request: &CStr) {
    if is_attached() {
        let domain = tool::create_domain(c"warplens".as_ptr());
        Event::registered(domain, tool::register(domain, request.as_ptr())).mark();
    }
}
