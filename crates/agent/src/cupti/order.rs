//! Follows launches while they reach the driver one at a time.
//!
//! CUPTI passes a tag on only if it traces that driver function, which costs a launch half as much
//! again as timing it. So launches go untagged while their order tells them apart. Only then is it
//! also known which of them fall between two turns of the switch.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::{Mutex, MutexGuard};
use warplens_record::CallId;

use super::Cupti;
use super::buffers::are_kernels_steady;
use super::storm::{Arrival, Storm};
use super::switch::{Hold, Switch};
use crate::interpose::Role;

pub struct Order {
    /// Locked while a launch is in the driver.
    storm: Mutex<Storm>,
    last: AtomicU64,
    switch: Switch,
    is_given_up: AtomicBool,
    tagging: Once,
}

/// A launch's place in the order, while it is in the driver.
pub struct Place<'a> {
    order: &'a Order,
    call: CallId,
    _storm: MutexGuard<'a, Storm>,
}

impl Order {
    pub fn new() -> Self {
        Self {
            storm: Mutex::new(Storm::new()),
            last: AtomicU64::new(CallId::AGENT.0),
            switch: Switch::default(),
            is_given_up: AtomicBool::new(false),
            tagging: Once::new(),
        }
    }

    #[inline]
    fn last(&self) -> CallId {
        CallId(self.last.load(Ordering::Acquire))
    }

    #[inline]
    fn enter(&self) -> Option<MutexGuard<'_, Storm>> {
        if self.is_given_up.load(Ordering::SeqCst) { None } else { self.storm.try_lock() }
    }
}

impl Cupti {
    /// Absent if the launch needs a tag.
    #[inline]
    pub fn follow_launch(&self, launch: Arrival) -> Option<Place<'_>> {
        let order = &self.order;
        // A probed launch that fails is tried again, under the same id.
        let Some(mut storm) = order.enter().filter(|_| order.last() <= launch.call) else {
            self.tag_launches();
            return None;
        };
        let is_routine = launch.is_routine && are_kernels_steady();
        let is_timed = storm.wants_timed(Arrival { is_routine, ..launch });
        if is_timed != order.switch.is_on() {
            order.switch.turn(&self.api, is_timed, order.last());
        }
        Some(Place { order, call: launch.call, _storm: storm })
    }

    /// While it is held, every kernel is timed.
    pub fn hold_timing(&self) -> Hold<'_> {
        let order = &self.order;
        let hold = order.switch.hold();
        if !order.switch.is_on() {
            match order.enter() {
                Some(_no_launch) => order.switch.turn(&self.api, true, order.last()),
                // The launch that is in the driver may or may not be timed, which upsets the order.
                None => self.tag_launches(),
            }
        }
        hold
    }

    /// From now on, which also has them all timed.
    pub fn tag_launches(&self) {
        let order = &self.order;
        order.tagging.call_once(|| {
            order.is_given_up.store(true, Ordering::SeqCst);
            std::mem::forget(order.switch.hold());
            order.switch.turn(&self.api, true, order.last());
            let _ = self.api.trace_calls(Role::Launch, true);
        });
    }
}

impl Drop for Place<'_> {
    #[inline]
    fn drop(&mut self) {
        self.order.last.store(self.call.0, Ordering::Release);
    }
}
