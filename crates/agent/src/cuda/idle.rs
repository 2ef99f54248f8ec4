//! Waits, with a timeout, until a context has finished its work.
//!
//! A running kernel may itself be waiting for the call that the agent is holding up, and the wait would
//! then never end. So another thread waits, and the agent can give up.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::Duration;

use crate::driver::ContextHandle;
use crate::guest::{self, OrLog};

#[derive(Default)]
pub struct IdleWatch {
    /// A wait that timed out, and may still be going on.
    unfinished: Option<Receiver<bool>>,
    pub timeouts: u32,
}

impl IdleWatch {
    /// Whether the context is idle now.
    pub fn wait(&mut self, context: ContextHandle, timeout: Duration) -> bool {
        let is_empty = |done: &Receiver<bool>| done.try_recv() == Err(TryRecvError::Empty);
        if self.unfinished.as_ref().is_some_and(is_empty) {
            return false;
        }
        let (sender, done) = mpsc::channel();
        let synchronise = move || context.enter_and_synchronise().or_log("wait for the device");
        guest::spawn(move || _ = sender.send(synchronise().is_some()));
        let outcome = done.recv_timeout(timeout);
        let timed_out = outcome == Err(RecvTimeoutError::Timeout);
        self.timeouts = self.timeouts.saturating_add(timed_out.into());
        self.unfinished = timed_out.then_some(done);
        outcome == Ok(true)
    }
}
