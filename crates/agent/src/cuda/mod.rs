//! The event source for CUDA's driver API.

pub mod capture;
pub mod context;
pub mod driver;
pub mod graph;
mod hazard;
mod hooks;
pub mod image;
pub mod kernel;
pub mod launch;
mod load;
mod repeat;
mod start;
mod transfer;
pub mod unknown;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

pub use hooks::HOOKS;
use warplens_record::{CallId, Event, FAULTS, NameId};

use crate::cupti::{Arrival, Cupti, Hold, Place, Tag};
use crate::interpose::Hook;
use crate::session::Session;
use crate::twin::Prober;

/// How long a context's end waits for counters that are still on their way.
const COUNTER_PATIENCE: Duration = Duration::from_secs(2);
/// After a fault, only those of another device can still come.
const PATIENCE_AFTER_FAULT: Duration = Duration::from_millis(20);

const FLUSH_PATIENCE: Duration = Duration::from_secs(10);

pub struct Cuda {
    pub captures: capture::Captures,
    contexts: context::Contexts,
    graphs: graph::Graphs,
    modules: load::Modules,
    /// Counts unloads and ends of contexts, from a number that no parent process has reached.
    generation: AtomicU64,
    /// Absent for a timeline alone.
    prober: OnceLock<Option<Prober>>,
    has_stopped_probing: AtomicBool,
    has_faulted: AtomicBool,
    /// The source of device times. Without one, launches and copies are recorded untimed.
    cupti: OnceLock<Option<Cupti>>,
    /// Keeps the agent's thread out of CUPTI while a context is being torn down.
    teardown: parking_lot::RwLock<()>,
    call_names: Vec<OnceLock<NameId>>,
}

impl Cuda {
    /// CUPTI's state does not survive a fork.
    pub fn new(is_fork_of_cupti: bool) -> Self {
        Self {
            captures: Default::default(),
            contexts: Default::default(),
            graphs: Default::default(),
            modules: Default::default(),
            generation: warplens_record::now_ns().into(),
            prober: OnceLock::new(),
            has_stopped_probing: false.into(),
            has_faulted: false.into(),
            teardown: Default::default(),
            cupti: if is_fork_of_cupti { None.into() } else { OnceLock::new() },
            call_names: vec![OnceLock::new(); HOOKS.len()],
        }
    }

    #[inline]
    pub fn call_name(&self, session: &Session, hook: &Hook) -> NameId {
        *self.call_names[hook.index].get_or_init(|| session.writer.intern(hook.name()))
    }

    #[cold]
    pub fn note_failure(&self, status: u32) {
        self.has_faulted.fetch_or(FAULTS.iter().any(|it| it.0 == status), Ordering::Relaxed);
    }

    fn counter_patience(&self) -> Duration {
        if self.has_faulted.load(Ordering::Relaxed) {
            PATIENCE_AFTER_FAULT
        } else {
            COUNTER_PATIENCE
        }
    }

    fn outdate_handles(&self) {
        self.generation.fetch_add(1, Ordering::Relaxed);
    }

    fn prober(&self, session: &Session) -> Option<&Prober> {
        let prober = self.prober.get_or_init(|| crate::guest::with_room(|| Prober::new(session)));
        prober.as_ref().filter(|_| !self.has_stopped_probing.load(Ordering::Acquire))
    }

    fn stop_probing(&self) {
        self.has_stopped_probing.store(true, Ordering::Release);
    }

    fn cupti(&self) -> Option<&Cupti> {
        self.cupti.get()?.as_ref().filter(|_| !crate::cupti::is_the_programs())
    }

    pub fn has_cupti(&self) -> bool {
        self.cupti().is_some()
    }

    /// Takes the device times so far, and collects no more.
    pub fn give_up_cupti(&self) {
        let _alone = self.teardown.try_write_for(FLUSH_PATIENCE);
        self.cupti.get().into_iter().flatten().for_each(Cupti::stop);
    }

    /// The number by which the device's records know a stream.
    pub fn stream_number(&self, handle: usize) -> Option<u32> {
        self.cupti()?.stream_number(handle)
    }

    /// Until the tag is dropped, device work that this thread starts belongs to that call.
    pub fn tag_work(&self, call: CallId) -> Option<Tag<'_>> {
        Some(self.cupti()?.tag(call))
    }

    /// The same for the one kernel that a launch starts, at less cost. Absent if it takes a tag.
    #[inline]
    pub fn follow_launch(&self, launch: Arrival) -> Option<Place<'_>> {
        self.cupti()?.follow_launch(launch)
    }

    /// For a call that starts kernels other than by a launch: they are timed even amid a storm.
    pub fn hold_timing(&self) -> Option<Hold<'_>> {
        Some(self.cupti()?.hold_timing())
    }

    /// Records what the device has finished.
    pub fn gather(&self, session: &Session) {
        for context in self.contexts.all() {
            context.counters.harvest(session);
        }
        if let Some(cupti) = self.cupti().filter(|_| !self.captures.any())
            && let Some(_alone) = self.teardown.try_write()
        {
            cupti.flush_now_and_then(session);
        }
        if let Some(cupti) = self.cupti() {
            cupti.read_queued(session);
        }
    }

    /// Records all that can still be had, as the process ends.
    pub fn gather_all(&'static self, session: &Session) {
        for context in self.contexts.all() {
            context.counters.wait(session, self.counter_patience());
            record_lost_counters(session, &context);
        }
        if let Some(cupti) = self.cupti() {
            // On a thread of its own, so that a stuck CUPTI cannot hold up the program's exit.
            let (sender, done) = std::sync::mpsc::channel();
            let _ = crate::process::spawn(move || {
                cupti.flush_all();
                let _ = sender.send(());
            });
            if done.recv_timeout(FLUSH_PATIENCE).is_err() {
                session.notice(
                    "The last GPU times are missing, as CUPTI did not hand them over at exit",
                );
            }
        }
    }
}

fn record_lost_counters(session: &Session, context: &context::Context) {
    let count = context.counters.abandon();
    if count > 0 {
        session.record(Event::Lost {
            what: "counts of probed launches that never finished".into(),
            count,
        });
    }
}
