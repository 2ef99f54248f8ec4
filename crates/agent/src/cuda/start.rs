//! How a program gets hold of the driver.

use std::sync::Once;

use warplens_record::{Capture, Event};

use super::driver::Failure;
use crate::cupti::Cupti;
use crate::interpose::{Call, wrapper_of};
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
            let wrapper = wrapper_of(name.to_bytes(), address);
            *(call.word(1) as *mut usize) =
                wrapper.unwrap_or_else(|| super::unknown::watch(name, address));
        }
    }
}

pub fn initialise(call: &Call) {
    static EXIT_ORDER: Once = Once::new();
    let session = call.session;
    if !call.forward() {
        return session.notice(match call.status() {
            Some(ERROR_NO_DEVICE) => {
                "No GPU is visible: check `nvidia-smi` and CUDA_VISIBLE_DEVICES".into()
            }
            status => format!(
                "{}: `warplens doctor` may say why",
                Failure::new("cuInit", status.unwrap_or(0))
            ),
        });
    }
    session.cuda.cupti.get_or_init(|| {
        let candidates =
            Some(&session.settings.cupti).filter(|candidates| !candidates.is_empty())?;
        session
            .record_overhead(|| Cupti::start(candidates))
            .inspect_err(|advice| session.notice(advice))
            .inspect(|cupti| {
                // Order tells only if every launch is recorded, and Lynx's totals go by tags.
                if session.settings.capture == Capture::All && !crate::lynx::is_drop_in() {
                    session.record(Event::LaunchesInOrder);
                } else {
                    cupti.tag_launches();
                }
            })
            .ok()
    });
    EXIT_ORDER.call_once(end_before_earlier_handlers);
}
