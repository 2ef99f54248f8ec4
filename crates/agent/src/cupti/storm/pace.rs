//! Judges from the pace of launches whether there is a storm, and chooses the launches to time.

use warplens_record::CallId;

/// The pace is judged, and the sample chosen, by rounds of this many launches.
const ROUND: u64 = 512;
const MAX_ROUND_NS: u64 = ROUND * 20_000;
/// The fast rounds in a row that make the first storm.
const FIRST_THRESHOLD: u64 = 48;
const ROUNDS_PER_SAMPLE: usize = 32;
const MAX_PAUSE_NS: u64 = 100_000;

/// How a launch follows the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Beat {
    Regular,
    /// It comes after a pause.
    Late,
    /// It comes after another call, or after a slow round.
    Broken,
}

pub struct Pace {
    launches: u64,
    timed_until: u64,
    last_call: CallId,
    last_time_ns: u64,
    round_start_ns: u64,
    fast_rounds: u64,
    /// How many fast rounds in a row make a storm.
    threshold: u64,
}

impl Pace {
    pub fn new() -> Self {
        Self {
            launches: 0,
            timed_until: ROUND,
            last_call: CallId::AGENT,
            last_time_ns: 0,
            round_start_ns: 0,
            fast_rounds: 0,
            threshold: FIRST_THRESHOLD,
        }
    }

    /// Counts a launch. It is routine if others of its kernel and shape can stand for it.
    #[inline]
    pub fn wants_timed(&mut self, call: CallId, time_ns: u64, is_routine: bool) -> bool {
        // After a pause or another call, the same kernels may have other work to do.
        if self.beat(call, time_ns) != Beat::Regular || !is_routine {
            self.timed_until = self.launches + ROUND - 1;
        }
        self.launches <= self.timed_until
    }

    /// Counts a launch without choosing.
    #[inline]
    pub fn beat(&mut self, call: CallId, time_ns: u64) -> Beat {
        if self.launches.is_multiple_of(ROUND) {
            self.start_round(time_ns);
        }
        self.launches += 1;
        let follows = call.0 == std::mem::replace(&mut self.last_call, call).0 + 1;
        let gap_ns = time_ns.saturating_sub(std::mem::replace(&mut self.last_time_ns, time_ns));
        match () {
            _ if !follows || self.fast_rounds == 0 => Beat::Broken,
            _ if gap_ns > MAX_PAUSE_NS => Beat::Late,
            _ => Beat::Regular,
        }
    }

    #[cold]
    fn start_round(&mut self, time_ns: u64) {
        let start_ns = std::mem::replace(&mut self.round_start_ns, time_ns);
        if time_ns.saturating_sub(start_ns) <= MAX_ROUND_NS {
            self.fast_rounds += 1;
        } else if std::mem::take(&mut self.fast_rounds) >= self.threshold {
            // An untimed kernel may have been the cause, and may come again.
            self.threshold *= 2;
        }
        // Consecutive numbers spread evenly over the slots, and share no period with a program.
        let is_sample = crate::slot::of(self.fast_rounds, ROUNDS_PER_SAMPLE) == 0;
        if self.fast_rounds < self.threshold || is_sample {
            self.time_a_round();
        }
    }

    pub fn time_a_round(&mut self) {
        self.timed_until = self.launches + ROUND;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WARM_UP: usize = (FIRST_THRESHOLD * ROUND) as usize;

    struct Arrival {
        call: CallId,
        time_ns: u64,
        is_routine: bool,
    }

    struct Host {
        pace: Pace,
        next: Arrival,
    }

    impl Host {
        fn new() -> Self {
            let next = Arrival { call: CallId(9), time_ns: 1 << 40, is_routine: true };
            Self { pace: Pace::new(), next }
        }

        /// Whether each was timed.
        fn launch(&mut self, count: usize, apart_ns: u64) -> Vec<bool> {
            let mut one = || {
                self.next.call.0 += 1;
                self.next.time_ns += apart_ns;
                self.pace.wants_timed(self.next.call, self.next.time_ns, self.next.is_routine)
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
    fn one_round_in_32_of_a_storm_is_timed_all_along_it_and_never_far_apart() {
        for part in Host::in_storm().launch(1 << 20, 3000).chunks(1 << 17) {
            let timed = part.iter().filter(|&&is_timed| is_timed).count();
            // A part has 256 rounds.
            assert!((7..=9).contains(&timed.div_ceil(ROUND as usize)), "{timed}");
            assert!(part.split(|&is_timed| is_timed).all(|run| run.len() < 64 * ROUND as usize));
        }
    }

    #[test]
    fn a_pause_is_told_from_another_call_and_from_a_slow_round() {
        let Host { mut pace, mut next } = Host::in_storm();
        let mut beat = |calls, gap_ns| {
            (next.call.0, next.time_ns) = (next.call.0 + calls, next.time_ns + gap_ns);
            pace.beat(next.call, next.time_ns)
        };
        assert_eq!(
            [beat(1, 3000), beat(2, 3000), beat(1, MAX_ROUND_NS)],
            [Beat::Regular, Beat::Broken, Beat::Late]
        );
        assert!((0..ROUND).any(|_| beat(1, 3000) == Beat::Broken));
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
