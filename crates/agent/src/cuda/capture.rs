//! Stream captures, during which loading or allocating would break the program's graph.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::Call;
use crate::driver::Stream;

/// The statuses with which `cuStreamEndCapture` ends a capture: success, unjoined and invalidated.
const ENDED: [u32; 3] = [0, 904, 901];

#[derive(Default)]
pub struct Captures {
    open: AtomicUsize,
    /// A capture may be open that the agent did not see begin.
    has_unseen: AtomicBool,
    /// While it is locked, no capture can start.
    gate: Mutex<()>,
}

impl Captures {
    #[inline]
    pub fn any(&self) -> bool {
        self.open.load(Ordering::Acquire) > 0 || self.has_unseen.load(Ordering::Acquire)
    }

    /// From now on, only the driver can say that a stream is not being captured.
    pub fn assume_one(&self) {
        let _gate = self.gate.lock();
        self.has_unseen.store(true, Ordering::Release);
    }

    /// Whether work put on the stream goes into a graph instead of running.
    #[inline]
    pub fn include(&self, stream: Stream) -> bool {
        self.any() && stream.is_capturing()
    }

    /// Does the work unless a capture is open in any thread.
    pub fn outside<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let _gate = self.gate.lock();
        (!self.any()).then(work)
    }

    fn close_one(&self) {
        let _ =
            self.open.fetch_update(Ordering::AcqRel, Ordering::Acquire, |open| open.checked_sub(1));
    }
}

pub fn begin(call: &Call) {
    let captures = &call.cuda.captures;
    {
        let _gate = captures.gate.lock();
        captures.open.fetch_add(1, Ordering::AcqRel);
    }
    call.cuda.stacks.expect_new_work();
    if !call.forward() {
        captures.close_one();
    }
}

pub fn end(call: &Call) {
    call.forward();
    if call.status().is_some_and(|status| ENDED.contains(&status)) {
        call.cuda.captures.close_one();
    }
}
