//! Which launches of a storm are timed.
//!
//! A device queues only about a thousand launches, so a host that keeps up a fast pace for longer
//! is launching short kernels. Timing those costs as much as they take, and a sample tells as much.

use warplens_record::CallId;

/// The pace is judged, and the sample chosen, by rounds of this many launches.
const ROUND: u64 = 512;
const MAX_ROUND_NS: u64 = ROUND * 20_000;
/// The fast rounds in a row that make the first storm.
const FIRST_PATIENCE: u64 = 48;
const ROUNDS_PER_SAMPLE: usize = 16;
const MAX_PAUSE_NS: u64 = 100_000;

#[derive(Clone, Copy)]
pub struct Arrival {
    pub call: CallId,
    pub time_ns: u64,
    /// Others of its kernel and shape can stand for it.
    pub is_routine: bool,
}

pub struct Storm {
    launches: u64,
    timed_until: u64,
    last: Arrival,
    round_start_ns: u64,
    fast_rounds: u64,
    patience: u64,
}

impl Storm {
    pub fn new() -> Self {
        Self {
            launches: 0,
            timed_until: ROUND,
            last: Arrival { call: CallId::AGENT, time_ns: 0, is_routine: false },
            round_start_ns: 0,
            fast_rounds: 0,
            patience: FIRST_PATIENCE,
        }
    }

    /// Counts the launch.
    #[inline]
    pub fn wants_timed(&mut self, launch: Arrival) -> bool {
        if self.launches.is_multiple_of(ROUND) {
            self.start_round(launch.time_ns);
        }
        let last = std::mem::replace(&mut self.last, launch);
        let follows = launch.call.0 == last.call.0 + 1
            && launch.time_ns.saturating_sub(last.time_ns) <= MAX_PAUSE_NS;
        // After a pause or another call, the same kernels may have other work to do.
        if !(follows && launch.is_routine) {
            self.time_a_round();
        }
        self.launches += 1;
        self.launches <= self.timed_until
    }

    #[cold]
    fn start_round(&mut self, time_ns: u64) {
        let start_ns = std::mem::replace(&mut self.round_start_ns, time_ns);
        if time_ns.saturating_sub(start_ns) <= MAX_ROUND_NS {
            self.fast_rounds += 1;
        } else if std::mem::take(&mut self.fast_rounds) >= self.patience {
            // An untimed kernel may have been the cause, and may come again.
            self.patience *= 2;
        }
        // Consecutive numbers spread evenly over the slots, and share no period with a program.
        let is_sample = crate::slot::of(self.fast_rounds, ROUNDS_PER_SAMPLE) == 0;
        if self.fast_rounds < self.patience || is_sample {
            self.time_a_round();
        }
    }

    fn time_a_round(&mut self) {
        self.timed_until = self.launches + ROUND;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WARM_UP: usize = (FIRST_PATIENCE * ROUND) as usize;

    struct Host {
        storm: Storm,
        next: Arrival,
    }

    impl Host {
        fn new() -> Self {
            let next = Arrival { call: CallId(9), time_ns: 1 << 40, is_routine: true };
            Self { storm: Storm::new(), next }
        }

        /// Whether each was timed.
        fn launch(&mut self, count: usize, apart_ns: u64) -> Vec<bool> {
            let mut one = || {
                self.next.call.0 += 1;
                self.next.time_ns += apart_ns;
                self.storm.wants_timed(self.next)
            };
            (0..count).map(|_| one()).collect()
        }

        fn in_storm() -> Self {
            let mut host = Self::new();
            assert_eq!(timed_at_first(&host.launch(WARM_UP + 1, 3000)), WARM_UP);
            host
        }
    }

    fn timed_at_first(timed: &[bool]) -> usize {
        timed.iter().take_while(|&&is_timed| is_timed).count()
    }

    #[test]
    fn a_sixteenth_of_a_storm_is_timed_all_along_it() {
        for part in Host::in_storm().launch(1 << 20, 3000).chunks(1 << 17) {
            let timed = part.iter().filter(|&&is_timed| is_timed).count();
            assert!((part.len() / 19..part.len() / 14).contains(&timed), "{timed}");
        }
    }

    #[test]
    fn slow_launches_and_short_bursts_are_all_timed() {
        let mut host = Host::new();
        assert!(!host.launch(100_000, 21_000).contains(&false));
        for _ in 0..10 {
            assert!(!host.launch(20_000, 3000).contains(&false));
            host.next.time_ns += MAX_ROUND_NS;
        }
    }

    #[test]
    fn a_break_in_the_routine_is_followed_by_timed_launches() {
        let breaks: [fn(&mut Arrival); 3] = [
            |next| next.call.0 += 1,
            |next| next.time_ns += MAX_PAUSE_NS,
            |next| next.is_routine = false,
        ];
        for interrupt in breaks {
            let mut host = Host::in_storm();
            interrupt(&mut host.next);
            assert_eq!(host.launch(1, 3000), [true]);
            host.next.is_routine = true;
            assert_eq!(timed_at_first(&host.launch(900, 3000)), ROUND as usize - 1);
        }
    }

    #[test]
    fn a_stall_ends_a_storm_and_the_next_must_be_twice_as_long() {
        let mut host = Host::in_storm();
        host.launch(ROUND as usize - 1, 3000);
        host.next.time_ns += MAX_ROUND_NS;
        assert_eq!(timed_at_first(&host.launch(3 * WARM_UP, 3000)), 2 * WARM_UP);
    }
}
