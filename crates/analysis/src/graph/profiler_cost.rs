//! Estimates of what recording adds to each call. `docs/performance.md` compares them with bare runs.
//!
//! Most of it is CUPTI's work inside the driver's call. That runs at the speed of the rest of the
//! call, so it is taken as a share of a launch's time on this very host.

use warplens_record::CallClass;

/// The cost of a call, as a share of a typical launch's call. Other calls cost next to nothing.
const PER_LAUNCH: f64 = 0.24;
const PER_COPY: f64 = 0.6;
const PER_WAIT: f64 = 0.1;
/// Walking Python's stack and observing operators, which happens between calls.
const PER_PYTHON_CALL: f64 = 0.2;
/// No estimate takes more than this share of what it is taken from.
const MAX_SHARE: f64 = 0.7;

#[derive(Clone, Copy)]
pub struct ProfilerCost {
    pub launch_ns: u64,
    pub is_python: bool,
}

impl ProfilerCost {
    fn less(self, time_ns: u64, launches: f64) -> u64 {
        time_ns - (launches * self.launch_ns as f64).min(MAX_SHARE * time_ns as f64) as u64
    }

    pub fn call_without(self, class: CallClass, time_ns: u64) -> u64 {
        match class {
            CallClass::Launch | CallClass::GraphLaunch | CallClass::Fill => {
                self.less(time_ns, PER_LAUNCH)
            }
            CallClass::Copy => self.less(time_ns, PER_COPY),
            CallClass::Wait => self.less(time_ns, PER_WAIT),
            _ => time_ns,
        }
    }

    pub fn gap_without(self, time_ns: u64) -> u64 {
        if self.is_python { self.less(time_ns, PER_PYTHON_CALL) } else { time_ns }
    }
}
