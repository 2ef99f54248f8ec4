//! *Light* steps, which a Python program runs without the dear parts of warplens.
//!
//! Where the host bounds a step, timing each kernel and observing each operator make it a third
//! longer. But steps are alike. So once a few have been timed, those that follow are light: every call
//! is still recorded with its stack, but the GPU's work is not timed and operators are not observed.
//! The analysis takes both from the timed steps, and learns the true step time from the light ones.
//!
//! ```text
//! new launches │ quiet, timed │ light, at least 16 times as long … │ timed │ light … │ a new launch │ timed
//! ```
//!
//! A stretch is light only if all of these hold:
//!
//! | Condition | Judged in |
//! | --- | --- |
//! | Each launch is like two earlier timed ones, in kernel, class and line | `regime` |
//! | Timing would cost 3% or more, and the light steps pause no more than the timed ones | `regime` |
//! | The GPU waits for the host, and its kernels have kept their times | `load` |
//! | Each transfer is like a timed one, in direction and magnitude | here |
//! | Launches are in order, on one context, and no graph is launched | here |
//!
//! CUPTI 13.0 gets out of a launch's way only the first time that all its records are switched off. Once
//! any has been on again, it keeps over half of its cost even while they are off. So nothing at all is
//! timed within a stretch, and the first one is made to last.

mod load;
mod regime;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};

use parking_lot::Mutex;
use warplens_record::{CallId, MAX_SMALL_BYTES, Timed, TransferKind, now_ns};

pub use self::load::Load;
pub use self::regime::Regime;
use self::regime::{Sighting, Verdict};
use super::pause::switch_records;
use super::{Cupti, records};
use crate::cuda::{Arrival, Tracing};
use crate::guest::OrLog;

/// Transfers have records only in the first mode. The others can only follow that one.
#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Timed,
    Light,
    /// A storm has the same records switched off as light steps do.
    Hushed,
}

#[derive(Default)]
pub struct Light {
    /// Locked while it changes.
    mode: Mutex<Mode>,
    /// Tells launches of [`Mode::Hushed`] without the lock.
    is_hushed: AtomicBool,
    /// For each kind of transfer, a bit for each magnitude that has been timed.
    timed_transfers: [AtomicU64; 6],
    /// A stretch has ended for a cause that the regime does not know of.
    was_interrupted: AtomicBool,
    /// The quiet stretch that the regime asks about, and the answer.
    question: Mutex<Option<((u64, u64), Verdict)>>,
}

impl Light {
    /// Whether the GPU's records should be fetched sooner than usual.
    pub fn awaits_records(&self) -> bool {
        self.question.lock().is_some_and(|(_, verdict)| verdict == Verdict::Pending)
    }

    /// The thread that reads the records answers, so that no launch waits for that.
    pub fn answer(&self, load: &mut Load) {
        let Some((asked, Verdict::Pending)) = *self.question.lock() else { return };
        let verdict = load.judge(asked.0, asked.1);
        if let Some((_, answer)) = self.question.lock().as_mut().filter(|it| it.0 == asked) {
            *answer = verdict;
        }
    }

    fn ask(&self, from_ns: u64, until_ns: u64) -> Verdict {
        let mut question = self.question.lock();
        question.take_if(|((asked_ns, _), _)| *asked_ns != from_ns);
        question.get_or_insert(((from_ns, until_ns), Verdict::Pending)).1
    }
}

impl Cupti {
    /// Begins or ends a stretch as the launch has it, and returns whether the launch is light.
    #[inline]
    pub(super) fn follow_steps(&self, regime: &mut Regime, launch: Arrival) -> bool {
        let light = &self.light;
        if self.cuda.stacks.python.found().is_none() || self.times_all.load(Ordering::Relaxed) {
            return false;
        }
        if light.was_interrupted.load(Ordering::Relaxed) {
            light.was_interrupted.store(false, Ordering::Relaxed);
            regime.interrupt();
        }
        let Arrival { call, time_ns, likeness, .. } = launch;
        let likeness = likeness.filter(|_| !self.cuda.contexts.are_several());
        let sighting = Sighting { likeness, call: call.0, time_ns };
        let is_light = regime.is_light(sighting, |from_ns, until_ns| light.ask(from_ns, until_ns));
        if is_light != self.cuda.is_light.load(Ordering::Relaxed) {
            let mut mode = light.mode.lock();
            // Another thread may have upset the order since this one took its turn.
            let is_light = is_light && !light.was_interrupted.load(Ordering::SeqCst);
            self.enter_mode(&mut mode, if is_light { Mode::Light } else { Mode::Timed });
        }
        is_light
    }

    /// Ends the light stretch or the hush, if there is one, and puts the next stretch off.
    pub(super) fn interrupt_light(&self) {
        self.light.was_interrupted.store(true, Ordering::SeqCst);
        self.enter_mode(&mut self.light.mode.lock(), Mode::Timed);
    }

    /// Switches all records off but the kernels', if `launch` is still the latest call of any thread.
    pub(super) fn begin_hush(&self, launch: CallId) {
        let mut mode = self.light.mode.lock();
        // A later call finds the flag set, and so waits for the lock to end the hush.
        self.light.is_hushed.store(true, Ordering::SeqCst);
        fence(Ordering::SeqCst);
        if self.cuda.calls_so_far() == launch.0 {
            self.enter_mode(&mut mode, Mode::Hushed);
        } else {
            self.light.is_hushed.store(false, Ordering::SeqCst);
        }
    }

    #[inline]
    pub(super) fn is_hushed(&self) -> bool {
        self.light.is_hushed.load(Ordering::SeqCst)
    }

    /// Kernels' records follow at the launch that takes its turn next.
    fn enter_mode(&self, mode: &mut Mode, new: Mode) {
        let old = std::mem::replace(mode, new);
        if old == new {
            return;
        }
        // Light transfers go untagged, so the flag is set only while their records are off.
        self.cuda.is_light.store(false, Ordering::Relaxed);
        if old == Mode::Light || new == Mode::Light {
            self.sink.record(Timed::Light { is_on: new == Mode::Light }.at(now_ns()));
        }
        self.switch_transfers(new == Mode::Timed);
        self.cuda.is_light.store(new == Mode::Light, Ordering::Relaxed);
        self.light.is_hushed.store(new == Mode::Hushed, Ordering::SeqCst);
    }

    fn switch_transfers(&self, is_on: bool) {
        let Some(api) = self.api() else { return };
        let switch_tags =
            || self.tags.trace(api, Tracing::Tagged, is_on).or_log("switch CUPTI's tags");
        // Tags outlast the records at both ends, so that no record lacks its tag.
        if is_on {
            switch_tags();
        }
        switch_records(api, &records::OF_TRANSFERS, is_on);
        if !is_on {
            switch_tags();
        }
    }

    /// Comes before a transfer of this kind and size, if those are known.
    #[inline]
    pub(super) fn follow_transfer(&self, size: Option<(TransferKind, u64)>) {
        let is_new = size.is_none_or(|(kind, bytes)| {
            let timed = &self.light.timed_transfers[match kind {
                TransferKind::Copy(direction) => 1 + direction as usize,
                TransferKind::Memset => 0,
            }];
            let magnitude = 1 << bytes.max(MAX_SMALL_BYTES).ilog2();
            timed.load(Ordering::Relaxed) & magnitude == 0
                && timed.fetch_or(magnitude, Ordering::Relaxed) & magnitude == 0
        });
        if is_new || self.is_hushed() {
            self.interrupt_light();
        }
    }
}
