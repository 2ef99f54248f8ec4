//! Turns the timing of kernels off and on, and records between which launches.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use warplens_record::{CallId, Event};

use super::Api;
use super::records::KERNEL;
use crate::session::Session;

#[derive(Default)]
pub struct Switch {
    is_off: AtomicBool,
    /// Locked while it is turned.
    holds: Mutex<u64>,
}

/// Keeps the switch from being turned off.
pub struct Hold<'a>(&'a Switch);

impl Switch {
    #[inline]
    pub fn is_on(&self) -> bool {
        !self.is_off.load(Ordering::Relaxed)
    }

    pub fn hold(&self) -> Hold<'_> {
        *self.holds.lock() += 1;
        Hold(self)
    }

    /// `after` is the last launch that has left the driver.
    #[cold]
    pub fn turn(&self, api: &Api, is_on: bool, after: CallId) {
        let holds = self.holds.lock();
        let turn = if is_on { api.enable } else { api.disable };
        // SAFETY: takes only a value.
        if is_on != self.is_on() && (is_on || *holds == 0) && unsafe { turn(KERNEL) } == 0 {
            self.is_off.store(!is_on, Ordering::Relaxed);
            Session::running().inspect(|session| session.record(Event::Timing { after, is_on }));
        }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        *self.0.holds.lock() -= 1;
    }
}
