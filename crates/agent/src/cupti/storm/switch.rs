//! Turns the timing of kernels off and on, and records between which launches.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use warplens_record::{CallId, Event};

use crate::cupti::api::{Api, check};
use crate::cupti::records::KERNEL;
use crate::guest::OrLog;
use crate::session::Sink;

#[derive(Default)]
pub struct Switch {
    is_off: AtomicBool,
    /// How many are keeping it on. It is locked while the switch is turned.
    holds: Mutex<u64>,
}

/// Keeps the switch from being turned off.
pub struct KeptOn<'a>(&'a Switch);

impl Switch {
    #[inline]
    pub fn is_on(&self) -> bool {
        !self.is_off.load(Ordering::Relaxed)
    }

    pub fn is_kept_on(&self) -> bool {
        *self.holds.lock() > 0
    }

    pub fn keep_on(&self) -> KeptOn<'_> {
        *self.holds.lock() += 1;
        KeptOn(self)
    }

    /// `after` is the last launch that has left the driver.
    #[cold]
    pub fn turn(&self, sink: &Sink, api: &Api, is_on: bool, after: CallId) {
        let holds = self.holds.lock();
        let turn = if is_on { api.enable } else { api.disable };
        // SAFETY: takes only a value.
        let turn = || check(unsafe { turn(KERNEL) }).or_log("switch the timing of kernels");
        if is_on != self.is_on() && (is_on || *holds == 0) && turn().is_some() {
            self.is_off.store(!is_on, Ordering::Relaxed);
            sink.record(Event::Timing { after, is_on });
        }
    }
}

impl Drop for KeptOn<'_> {
    fn drop(&mut self) {
        *self.0.holds.lock() -= 1;
    }
}
