//! Threads of the agent's own.

use std::thread::{Builder, Thread};

use warplens_record::without_signals;

use super::{OrLog, as_agent, enter};

/// Starts a thread that takes none of the program's signals, and whose calls are not recorded.
#[track_caller]
pub fn spawn(work: impl FnOnce() + Send + 'static) -> Option<Thread> {
    let life = || _ = enter(|| as_agent(work));
    let handle = without_signals(|| Builder::new().name("warplens".into()).spawn(life));
    Some(handle.or_log("start a thread")?.thread().clone())
}
