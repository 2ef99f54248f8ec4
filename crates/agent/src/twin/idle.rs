//! Waits, with a timeout, until a context is idle enough to load a module.
//!
//! Loading a module waits for the device. If a running kernel is itself waiting for the launch that
//! the agent is holding up, that never ends. So another thread waits first, and the agent can give up.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::Duration;

use parking_lot::Mutex;

use crate::cuda::Context;
use crate::guest::{self, OrLog};

const FIRST_TIMEOUT: Duration = Duration::from_secs(2);
const LEAST_TIMEOUT: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct IdleWait(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    /// A wait that timed out, and may still be going on.
    unfinished: Option<Receiver<bool>>,
    failures: u32,
}

impl IdleWait {
    /// Whether a module can be loaded now.
    pub fn wait(&self, context: &Context) -> bool {
        if !context.may_block() {
            return true;
        }
        let mut waiting = self.0.lock();
        if waiting
            .unfinished
            .as_ref()
            .is_some_and(|done| done.try_recv() == Err(TryRecvError::Empty))
        {
            return false;
        }
        let (sender, done) = mpsc::channel();
        let handle = context.handle;
        let synchronise = move || handle.enter_and_synchronise().or_log("wait for the device");
        guest::spawn(move || _ = sender.send(synchronise().is_some()));
        // A program that does this in a loop must not pay the full wait each time.
        let timeout = (FIRST_TIMEOUT / 10u32.saturating_pow(waiting.failures)).max(LEAST_TIMEOUT);
        let outcome = done.recv_timeout(timeout);
        let timed_out = outcome == Err(RecvTimeoutError::Timeout);
        waiting.failures = waiting.failures.saturating_add(timed_out.into());
        waiting.unfinished = timed_out.then_some(done);
        outcome == Ok(true)
    }
}
