//! Chooses the launches of a storm that are timed.
//!
//! CUPTI 13.0 gets out of a launch's way only the first time that all its records are switched off.
//! So the first untimed stretch is a *hush*: all records are off, and no sample is timed for as long
//! as the GPU passes every checkpoint and the `gauge` finds the kernels unchanged. After the hush,
//! `pace` chooses rounds to time.

use warplens_record::CallId;

use super::checkpoints::Checkpoints;
use super::gauge::Gauge;
use super::pace::{Beat, Pace};
use crate::cuda::{Arrival, Cuda};
use crate::cupti::Cupti;
use crate::guest::debug;

pub struct Sample {
    pace: Pace,
    checkpoints: Checkpoints,
    /// Present in the hush.
    gauge: Option<Gauge>,
    has_hushed: bool,
    /// The launch that is in the driver is one of the storm's untimed ones.
    is_left_out: bool,
    /// The last checkpoint calls for a timed launch.
    is_in_doubt: bool,
}

impl Sample {
    pub fn new() -> Self {
        Self {
            pace: Pace::new(),
            checkpoints: Checkpoints::default(),
            gauge: None,
            has_hushed: false,
            is_left_out: false,
            is_in_doubt: false,
        }
    }

    /// Whether the launch ends the hush, and so is timed. A probed launch does not. Absent outside the hush.
    #[inline]
    pub fn ends_hush(&mut self, cupti: &Cupti, launch: Arrival, is_routine: bool) -> Option<bool> {
        self.gauge.as_ref()?;
        let (beat, before) = (self.pace.beat(launch.call, launch.time_ns), launch.call.0 - 1);
        self.is_left_out = match beat {
            _ if !is_routine || self.is_in_doubt || !cupti.is_hushed() => false,
            Beat::Regular => true,
            // The analysis then sees that the GPU was idle in the pause.
            Beat::Late => {
                self.checkpoints.check(cupti.cuda, launch.stream, CallId(before)).is_some()
            }
            Beat::Broken => false,
        };
        if !self.is_left_out {
            let is_in_doubt = std::mem::take(&mut self.is_in_doubt);
            debug!(
                "the hush ends after call {before}: {beat:?}, routine {is_routine}, in doubt {is_in_doubt}"
            );
            self.gauge = None;
            self.pace.time_a_round();
            cupti.interrupt_light();
        }
        Some(!self.is_left_out)
    }

    /// Whether a launch outside the hush is timed. The first that is not begins the hush.
    #[inline]
    pub fn includes(&mut self, cupti: &Cupti, launch: Arrival, is_routine: bool) -> bool {
        let is_routine = is_routine && launch.likeness.is_some();
        let is_wanted = self.pace.wants_timed(launch.call, launch.time_ns, is_routine);
        self.is_left_out = !std::mem::take(&mut self.is_in_doubt) && !is_wanted;
        // Whatever keeps the kernels' records on, such as a graph or the exit, needs the others too.
        if self.is_left_out
            && !std::mem::replace(&mut self.has_hushed, true)
            && !cupti.storms.switch.is_kept_on()
        {
            self.gauge = Some(Gauge::default());
            cupti.begin_hush(launch.call);
        }
        !self.is_left_out
    }

    /// Comes straight after each launch.
    #[inline]
    pub fn follow(&mut self, cuda: &Cuda, launch: Arrival) {
        if std::mem::take(&mut self.is_left_out) && self.checkpoints.are_due_after(launch.stream) {
            let wait = self.checkpoints.check(cuda, launch.stream, launch.call);
            let is_usual = |wait| self.gauge.as_mut().is_none_or(|gauge| gauge.accepts(wait));
            self.is_in_doubt = !wait.is_some_and(is_usual);
        }
    }
}
