//! Keeps the program's threads out of the driver while the agent calls CUPTI.
//!
//! Starting, stopping or reading a sampler takes CUPTI's lock and then the driver's. A launch takes
//! them in the other order, so the two must never overlap. Each of the program's calls therefore
//! passes this gate, and the agent closes it first. Neither side waits without a timeout.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    calls_inside: usize,
    is_closed: bool,
    /// A call has given up waiting. The gate then stays open for good.
    is_forced: bool,
}

/// The gate opens again when this is dropped.
pub struct Closed<'a>(&'a Gate);

impl Gate {
    /// Lets a call in, unless the gate is closed.
    pub fn try_enter(&self) -> bool {
        let mut state = self.state.lock();
        let is_open = !state.is_closed || state.is_forced;
        state.calls_inside += usize::from(is_open);
        is_open
    }

    /// Lets a call in once the gate is open, or else by force. Returns whether it did not take force.
    pub fn enter(&self, timeout: Duration) -> bool {
        let mut state = self.state.lock();
        let is_shut = |state: &mut State| state.is_closed && !state.is_forced;
        let is_late = self.changed.wait_while_for(&mut state, is_shut, timeout).timed_out();
        state.is_forced |= is_late;
        state.calls_inside += 1;
        !is_late
    }

    pub fn leave(&self) {
        let mut state = self.state.lock();
        state.calls_inside -= 1;
        if state.is_closed {
            self.changed.notify_all();
        }
    }

    pub fn force(&self) {
        self.state.lock().is_forced = true;
        self.changed.notify_all();
    }

    /// Absent if a call is still inside after the timeout. One thread at a time may ask.
    pub fn close(&self, timeout: Duration) -> Option<Closed<'_>> {
        let closed = Closed(self);
        let mut state = self.state.lock();
        state.is_closed = true;
        let is_used = |state: &mut State| state.calls_inside > 0 && !state.is_forced;
        let is_late = self.changed.wait_while_for(&mut state, is_used, timeout).timed_out();
        drop(state);
        (!is_late && closed.holds()).then_some(closed)
    }
}

impl Closed<'_> {
    /// Whether no call has forced its way in.
    pub fn holds(&self) -> bool {
        !self.0.state.lock().is_forced
    }
}

impl Drop for Closed<'_> {
    fn drop(&mut self) {
        self.0.state.lock().is_closed = false;
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRIEF: Duration = Duration::from_millis(5);
    const LONG: Duration = Duration::from_secs(60);

    #[test]
    fn it_closes_only_once_every_call_has_left_and_holds_new_ones_until_it_opens() {
        let gate = Gate::default();
        assert!(gate.try_enter());
        assert!(gate.close(BRIEF).is_none());
        std::thread::scope(|scope| {
            scope.spawn(|| gate.leave());
            let closed = gate.close(LONG).unwrap();
            assert!(!gate.try_enter());
            let waiting = scope.spawn(|| gate.enter(LONG));
            drop(closed);
            assert!(waiting.join().unwrap());
        });
    }

    #[test]
    fn a_call_that_has_waited_too_long_opens_it_for_good() {
        let gate = Gate::default();
        let closed = gate.close(BRIEF).unwrap();
        assert!(!gate.enter(BRIEF));
        assert!(!closed.holds() && gate.try_enter());
        drop(closed);
        (0..2).for_each(|_| gate.leave());
        assert!(gate.close(BRIEF).is_none());
    }
}
