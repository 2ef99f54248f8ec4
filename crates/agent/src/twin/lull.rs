//! Loading a module waits for the device. If a running kernel is itself waiting for the launch
//! that we are holding up, that never ends; so another thread waits first, and we can give up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::Duration;

use parking_lot::Mutex;

use crate::cuda::driver::ContextHandle;
use crate::process;

const FIRST_PATIENCE: Duration = Duration::from_secs(2);
const LEAST_PATIENCE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Lull {
    may_block: AtomicBool,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    /// A wait that we gave up on.
    unfinished: Option<Receiver<bool>>,
    failures: u32,
}

impl Lull {
    /// The context has been given work that is not known to finish by itself.
    pub fn expect_blocking(&self) {
        self.may_block.store(true, Ordering::Relaxed);
    }

    /// Whether a module can be loaded now.
    pub fn wait(&self, context: ContextHandle) -> bool {
        if !self.may_block.load(Ordering::Relaxed) {
            return true;
        }
        let mut waiting = self.waiting.lock();
        if waiting
            .unfinished
            .as_ref()
            .is_some_and(|done| done.try_recv() == Err(TryRecvError::Empty))
        {
            return false;
        }
        let (sender, done) = mpsc::channel();
        let _ = process::spawn(move || _ = sender.send(context.enter_and_synchronise().is_ok()));
        // A program that does this in a loop must not pay the full wait each time.
        let patience =
            (FIRST_PATIENCE / 10u32.saturating_pow(waiting.failures)).max(LEAST_PATIENCE);
        let outcome = done.recv_timeout(patience);
        let timed_out = outcome == Err(RecvTimeoutError::Timeout);
        waiting.failures = waiting.failures.saturating_add(timed_out.into());
        waiting.unfinished = timed_out.then_some(done);
        outcome == Ok(true)
    }
}
