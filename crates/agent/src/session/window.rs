//! The parts of a run that `--capture` and `--capture-range` ask for.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use warplens_record::data::{DataEvent, HostCopy, MemoryChange};
use warplens_record::{CallId, Capture, Event, Timed, Writer, now_ns};

/// The id of every call made while the window is closed.
pub const OUTSIDE: CallId = CallId(u64::MAX);

const UNWANTED_SLOTS: usize = 1 << 18;

pub struct Window {
    capture: Capture,
    writer: &'static Writer,
    is_open: AtomicBool,
    /// The window is open while anything holds it.
    holders: Mutex<FxHashSet<Holder>>,
    /// The latest correlation ids of calls outside the window, each in the slot of its remainder.
    unwanted: Box<[AtomicU32]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holder {
    /// `cudaProfilerStart` and its like, which do not nest.
    Api,
    Range(u64),
}

impl Window {
    pub fn new(capture: Capture, writer: &'static Writer) -> Self {
        let is_limited = capture != Capture::All;
        let unwanted = (0..UNWANTED_SLOTS * usize::from(is_limited)).map(|_| 0.into()).collect();
        let window =
            Self { capture, writer, is_open: true.into(), holders: Mutex::default(), unwanted };
        window.set(!is_limited);
        window
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    /// Whether ranges of this name are to hold the window open.
    pub fn opens_for(&self, domain: Option<&str>, name: &str) -> bool {
        let Capture::Range(wanted) = &self.capture else { return false };
        wanted.strip_prefix(name).is_some_and(|rest| {
            rest.is_empty() || domain.is_some() && rest.strip_prefix('@') == domain
        })
    }

    pub fn hold(&self, holder: Holder) {
        if holder != Holder::Api || self.capture == Capture::Api {
            let mut holders = self.holders.lock();
            holders.insert(holder);
            self.set(true);
        }
    }

    pub fn release(&self, holder: Holder) {
        let mut holders = self.holders.lock();
        if holders.remove(&holder) {
            self.set(!holders.is_empty());
        }
    }

    fn set(&self, is_on: bool) {
        if self.is_open.swap(is_on, Relaxed) != is_on {
            self.writer.record(&Timed::Capture { is_on }.at(now_ns()));
        }
    }

    /// False for what a call outside the window caused. Device work that is reported before its
    /// correlation slips through, and the analysis drops it for having no call.
    #[inline]
    pub fn admits(&self, event: &Event) -> bool {
        let slot = |correlation: u32| &self.unwanted[correlation as usize % UNWANTED_SLOTS];
        match *event {
            _ if matches!(self.capture, Capture::All) => true,
            Event::Launch(launch) => launch.call != OUTSIDE,
            Event::Partition { call, .. } => call != OUTSIDE,
            Event::Transfer(transfer) => transfer.call != OUTSIDE,
            Event::Data(
                DataEvent::Copy(HostCopy { call: Some(call), .. })
                | DataEvent::Memory(MemoryChange { call, .. }),
            ) => call != OUTSIDE,
            Event::Data(_)
            | Event::Timed(_, Timed::Overhead | Timed::Construct(_) | Timed::Move(_)) => {
                self.is_open()
            }
            Event::Timed(_, Timed::Activity(work)) | Event::UnfinishedActivity(work) => {
                slot(work.correlation).load(Relaxed) != work.correlation
            }
            Event::Correlation { correlation, call: OUTSIDE } => {
                slot(correlation).store(correlation, Relaxed);
                false
            }
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::session::TestSink;

    #[test]
    fn the_window_is_open_while_any_named_range_holds_it() {
        let test = TestSink::new(|it| it.capture = Capture::Range("step@train".into()));
        let window = &test.sink.window;
        assert!(window.opens_for(Some("train"), "step") && !window.opens_for(None, "step"));
        window.hold(Holder::Api);
        assert!(!window.is_open());
        [1, 2].into_iter().for_each(|id| window.hold(Holder::Range(id)));
        window.release(Holder::Range(1));
        assert!(window.is_open());
        window.release(Holder::Range(2));
        assert!(!window.is_open());
        assert!(!window.admits(&Event::Correlation { correlation: 7, call: OUTSIDE }));
        assert!(window.admits(&Event::Correlation { correlation: 8, call: CallId(1) }));
        assert_eq!(test.events().len(), 3, "it closed, opened and closed");
    }
}
