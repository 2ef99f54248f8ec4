//! How a program gets hold of the driver.

use std::sync::Once;

use super::{Call, Request, unknown};
use crate::driver::Failure;
use crate::interpose::stub_for;
use crate::session::end_before_earlier_handlers;

const ERROR_NO_DEVICE: u32 = 100;

/// The CUDA runtime gets every function this way, this one included.
pub fn get_proc_address(call: &Call) {
    if !call.forward() {
        return;
    }
    // SAFETY: the arguments are the function's name and the place for its address.
    unsafe {
        let Some((name, address)) = call.text(0).zip(call.read(1)) else { return };
        if address != 0 {
            let stub = stub_for(name.to_bytes(), address);
            *(call.word(1) as *mut usize) =
                stub.unwrap_or_else(|| unknown::watch(call.cuda, name, address));
        }
    }
}

pub fn initialise(call: &Call) {
    static EXIT_ORDER: Once = Once::new();
    call.announce(Request::Initialise);
    match call.status().unwrap_or(0) {
        // By now the driver, and any library that an observer has loaded, have their exit handlers.
        0 => EXIT_ORDER.call_once(end_before_earlier_handlers),
        ERROR_NO_DEVICE => {
            call.sink.notice("No GPU is visible: check `nvidia-smi` and CUDA_VISIBLE_DEVICES");
        }
        status => {
            let failure = Failure::new("cuInit", status);
            call.sink.notice(format!("{failure}: `warplens doctor` may say why"));
        }
    }
}
