//! The agent's side of a change of mode: it brings the program to rest, and then calls CUPTI.

use std::sync::Arc;
use std::time::Duration;

use warplens_record::now_ns;

use super::gate::Closed;
use super::samplers::Samplers;
use super::schedule::Mode;
use super::{Change, Counters};
use crate::guest::debug;

/// How long the calls that are in the driver get to leave it, before a change and before a read.
const CHANGE_TIMEOUT: Duration = Duration::from_millis(500);
const READ_TIMEOUT: Duration = Duration::from_millis(50);
/// How long the device gets to finish its work.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
const IDLE_TIMEOUT_AT_EXIT: Duration = Duration::from_secs(1);
/// The caches' turn is expected to last this many times as long as its first kernel took to recur.
const ROUNDS_IN_TURN: u64 = 8;

const NEVER_AT_REST: &str = "Some kernels may lack hardware counters, as the GPU was not idle when \
    sampling had to start or change";
const UNREAD: &str = "The last hardware counters are missing, as the GPU was not idle at the end";

impl Counters {
    /// Makes the change that a thread of the program is waiting for, or else reads what is due.
    pub(super) fn work(&self, samplers: &mut Option<Samplers>) {
        if let Some(mut ended) = samplers.take_if(|it| !self.is_alive(it)) {
            ended.record(&self.cubins);
            self.state.lock().schedule.note_change(Mode::Off, now_ns(), 0);
        }
        let change = self.state.lock().change.clone();
        if let Some(change) = change {
            let started_ns = now_ns();
            let outcome = self.change(samplers, &change);
            debug!(
                "a change to {:?} took {} µs: {outcome:?}",
                change.mode,
                (now_ns() - started_ns) / 1000
            );
            let mut state = self.state.lock();
            let (mode, end_ns) =
                samplers.as_ref().map_or((Mode::Off, 0), |it| (it.mode(), it.turn_end_ns()));
            if mode != state.schedule.mode() {
                state.schedule.note_change(mode, now_ns(), end_ns);
            }
            if outcome == Ok(false) {
                state.schedule.note_failure(started_ns, now_ns());
                self.sink.notice(NEVER_AT_REST);
            }
            state.change = None;
            drop(state);
            if let Err(reason) = outcome {
                self.give_up(&reason);
            }
            self.changed.notify_all();
        }
        if self.cuda.tracer().is_none() && samplers.is_some() {
            self.give_up("the program uses CUPTI itself");
        }
        if self.state.lock().is_over {
            return self.finish(samplers);
        }
        if let Some(samplers) = samplers {
            self.tend(samplers);
            samplers.record_if_due(&self.cubins);
        }
    }

    /// Returns whether the program came to rest. The error is why no more can be sampled.
    fn change(&self, slot: &mut Option<Samplers>, change: &Change) -> Result<bool, String> {
        let api = self.api.get().ok_or("CUPTI is not running")?.clone()?;
        let Some(closed) = self.close(CHANGE_TIMEOUT) else { return Ok(false) };
        let samplers = match (&mut *slot, &change.context) {
            (Some(samplers), _) => samplers,
            (None, Some(context)) => slot.insert(Samplers::new(api, self.sink, context.clone())?),
            (None, None) => return Ok(true),
        };
        if !self.is_alive(samplers)
            || !samplers.wait_until_idle(&closed, IDLE_TIMEOUT)
            || !closed.holds()
        {
            return Ok(false);
        }
        let duration_ns = change.last_launch_ns.map_or(0, |ns| ROUNDS_IN_TURN * (now_ns() - ns));
        let context = samplers.context.handle;
        let switch = || {
            match samplers.mode() {
                Mode::Off if change.mode != Mode::Off => samplers.check_access(&closed)?,
                _ => samplers.stop(&closed)?,
            }
            if change.mode == Mode::Caches
                && let Err(failure) = samplers.start_caches(&closed, duration_ns)
            {
                if failure.is_refusal() {
                    return Err(failure);
                }
                self.sink.notice(format!("No hit rates or achieved occupancy, as {failure}"));
                self.state.lock().schedule.has_no_caches = true;
            }
            let wants_stalls = change.mode != Mode::Off && samplers.mode() == Mode::Off;
            if wants_stalls { samplers.start_stalls(&closed) } else { Ok(()) }
        };
        context.while_current(switch).map_err(|it| it.to_string())?.map_err(|it| it.to_string())?;
        if change.mode == Mode::Off {
            slot.take().iter_mut().for_each(|samplers| samplers.record(&self.cubins));
        }
        Ok(true)
    }

    fn tend(&self, samplers: &mut Samplers) {
        if !samplers.need_tending() {
            return;
        }
        samplers.put_off_tending();
        let Some(closed) = self.close(READ_TIMEOUT).filter(|_| self.is_alive(samplers)) else {
            return;
        };
        if let Ok(Err(failure)) = samplers.context.handle.while_current(|| samplers.tend(&closed)) {
            self.give_up(&failure.to_string());
        }
    }

    /// Stops sampling for good, and records all that can still be had.
    pub(super) fn finish(&self, samplers: &mut Option<Samplers>) {
        let Some(mut samplers) = samplers.take() else { return };
        if samplers.mode() != Mode::Off && !self.stop(&mut samplers) {
            self.sink.notice(UNREAD);
        }
        samplers.record(&self.cubins);
    }

    /// Returns whether the program came to rest.
    fn stop(&self, samplers: &mut Samplers) -> bool {
        let Some(closed) = self.close(CHANGE_TIMEOUT).filter(|_| self.is_alive(samplers)) else {
            return false;
        };
        let is_idle = samplers.wait_until_idle(&closed, IDLE_TIMEOUT_AT_EXIT);
        let context = samplers.context.handle;
        let stop = || if is_idle { samplers.stop(&closed) } else { samplers.tend(&closed) };
        if closed.holds()
            && let Ok(Err(failure)) = context.while_current(stop)
        {
            self.sink.notice(format!("The last hardware counters are missing, as {failure}"));
        }
        is_idle
    }

    /// Waiting for the device would break a capture, and a fault leaves the context unusable.
    fn close(&self, timeout: Duration) -> Option<Closed<'_>> {
        self.gate.close(timeout).filter(|_| !self.cuda.captures.any() && !self.cuda.has_faulted())
    }

    /// A context can end at any time, except while the gate is closed.
    fn is_alive(&self, samplers: &Samplers) -> bool {
        let live = self.cuda.contexts.get(samplers.context.handle);
        live.is_some_and(|live| Arc::ptr_eq(&live, &samplers.context))
    }
}
