//! *Checkpoints*, at which the agent waits briefly for a storm's untimed launches to finish.
//!
//! A launch that is far slower than its like delays the kernels behind it, until the GPU has caught
//! up with the host. That can take less than 2,000 launches after a stall of 5 ms, so the next timed
//! round may show nothing. A GPU that keeps up passes a checkpoint in about 5 µs. If it does not, the
//! next launch is timed, and shows how far behind the GPU is.

use warplens_record::{CallId, Event, now_ns};

use crate::cuda::Cuda;
use crate::driver::Stream;

/// The launches between checkpoints. It is a prime, so that it shares no period with a program.
const STRIDE: u64 = 509;
/// A GPU that needs longer than this to finish has not kept up.
const MAX_WAIT_NS: u64 = 200_000;

#[derive(Default)]
pub struct Checkpoints {
    launches: u64,
    stream: Option<Stream>,
    /// Several streams were used since the last checkpoint, so no one of them can tell.
    has_mixed: bool,
}

/// The wait at a checkpoint that the GPU passed.
#[derive(Clone, Copy)]
pub struct Wait {
    pub total_ns: u64,
    /// How long it took to ask the driver once.
    pub query_ns: u64,
}

impl Checkpoints {
    /// Counts an untimed launch that has been made, and returns whether a checkpoint is due.
    #[inline]
    pub fn are_due_after(&mut self, stream: Option<Stream>) -> bool {
        self.has_mixed |=
            std::mem::replace(&mut self.stream, stream) != stream && self.launches > 0;
        self.launches += 1;
        self.launches.is_multiple_of(STRIDE)
    }

    /// Absent unless the GPU has kept up with the launches up to `after`. `stream` is that of the launch
    /// that the thread is in, as any other may have been destroyed.
    #[cold]
    pub fn check(&mut self, cuda: &Cuda, stream: Option<Stream>, after: CallId) -> Option<Wait> {
        let has_mixed = std::mem::take(&mut self.has_mixed);
        let stream = stream.filter(|_| !has_mixed && stream == self.stream)?;
        let wait = cuda.captures.outside(|| wait_until(|| stream.is_idle()))??;
        cuda.sink.record(Event::KeptUp { after });
        Some(wait)
    }
}

fn wait_until(is_idle: impl Fn() -> bool) -> Option<Wait> {
    let start_ns = now_ns();
    let mut asked_ns = start_ns;
    while asked_ns - start_ns <= MAX_WAIT_NS {
        let (is_idle, answered_ns) = (is_idle(), now_ns());
        if is_idle {
            return Some(Wait {
                total_ns: answered_ns - start_ns,
                query_ns: answered_ns - asked_ns,
            });
        }
        asked_ns = answered_ns;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_come_once_in_a_stride_and_notice_a_second_stream() {
        let (mut checkpoints, stream) = (Checkpoints::default(), |it| Some(Stream::new(it, false)));
        let due = (0..3 * STRIDE).filter(|_| checkpoints.are_due_after(stream(8))).count();
        assert_eq!((due, checkpoints.has_mixed), (3, false));
        checkpoints.are_due_after(stream(9));
        assert!(checkpoints.has_mixed);
    }

    #[test]
    fn a_stream_that_never_finishes_is_given_up() {
        assert!(wait_until(|| true).is_some() && wait_until(|| false).is_none());
    }
}
