//! Decides, before each launch, which of the two samplers should run.
//!
//! Stall reasons are sampled by default, and always at a kernel's first launch. Once the program
//! repeats itself, the caches get a turn. It ends when each kernel in it has run a few times, when a
//! new kernel comes, or when its time is up. A graph counts as one kernel.
//!
//! For example, a program launches one kernel 20 times. Launches 1 to 3 give stall reasons, 4 to 9
//! give hit rates and occupancy, and the rest give stall reasons again. A loop of a hundred kernels
//! gets one turn for all of them, from its fourth round on.

use rustc_hash::{FxHashMap, FxHashSet};

/// A kernel is *settled* once it has run this often under the sampler that is running.
const STALL_LAUNCHES: u32 = 3;
const CACHE_LAUNCHES: u32 = 6;
/// A change of sampler holds the program up. So after this many turns, there is one in each period.
const FREE_TURNS: u64 = 12;
const TURN_PERIOD_NS: u64 = 5_000_000_000;
/// After a change has failed, the next is put off by this many times as long as that took.
const BACKOFF: u64 = 10;
const MIN_BACKOFF_NS: u64 = 100_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Off,
    Stalls,
    Caches,
}

#[derive(Default)]
pub struct Schedule {
    mode: Mode,
    /// By the handle that the program launches.
    kernels: FxHashMap<usize, History>,
    /// The kernels that have run since the caches' last turn, and never in one.
    waiting: FxHashSet<usize>,
    /// How many of the latest launches in a row were of settled kernels.
    streak: usize,
    /// The streak that ends the caches' turn, and when that ends regardless.
    turn_end: (usize, u64),
    /// When all turns so far will have been paid for.
    paid_ns: u64,
    retry_ns: u64,
    pub has_no_caches: bool,
}

#[derive(Clone, Copy, Default)]
struct History {
    stall_launches: u32,
    cache_launches: u32,
    last_ns: u64,
}

impl Schedule {
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The mode for a launch of this kernel. There is none for a launch that is not to be sampled.
    pub fn wanted(&self, kernel: Option<usize>, now_ns: u64) -> Mode {
        if now_ns < self.retry_ns {
            return self.mode;
        }
        let Some(kernel) = kernel else { return Mode::Off };
        let history = self.kernels.get(&kernel).copied().unwrap_or_default();
        let can_afford =
            |turns| self.paid_ns + turns * TURN_PERIOD_NS <= now_ns + FREE_TURNS * TURN_PERIOD_NS;
        let is_repeating = |streak| self.is_settled(history) && self.streak + 1 >= streak;
        match self.mode {
            Mode::Off if can_afford(1) => Mode::Stalls,
            // One turn is kept back, as stall reasons matter more.
            Mode::Stalls
                if history.cache_launches == 0
                    && is_repeating(self.waiting.len())
                    && can_afford(2)
                    && !self.has_no_caches =>
            {
                Mode::Caches
            }
            Mode::Caches
                if history.stall_launches == 0
                    || is_repeating(self.turn_end.0)
                    || now_ns > self.turn_end.1 =>
            {
                Mode::Stalls
            }
            mode => mode,
        }
    }

    fn is_settled(&self, history: History) -> bool {
        match self.mode {
            Mode::Off => false,
            Mode::Stalls => history.stall_launches >= STALL_LAUNCHES,
            Mode::Caches => history.cache_launches >= CACHE_LAUNCHES,
        }
    }

    /// When the kernel was last launched.
    pub fn last_ns(&self, kernel: usize) -> Option<u64> {
        Some(self.kernels.get(&kernel)?.last_ns)
    }

    pub fn note_launch(&mut self, kernel: usize, now_ns: u64) {
        let mut history = self.kernels.get(&kernel).copied().unwrap_or_default();
        self.streak = if self.is_settled(history) { self.streak + 1 } else { 0 };
        match self.mode {
            Mode::Off => {}
            Mode::Stalls => {
                history.stall_launches = history.stall_launches.saturating_add(1);
                self.waiting.extend((history.cache_launches == 0).then_some(kernel));
            }
            Mode::Caches if now_ns > self.turn_end.1 => {}
            Mode::Caches => history.cache_launches = history.cache_launches.saturating_add(1),
        }
        self.kernels.insert(kernel, History { last_ns: now_ns, ..history });
    }

    /// The mode has changed. If it is `Caches`, it can go on until `end_ns`.
    pub fn note_change(&mut self, mode: Mode, now_ns: u64, end_ns: u64) {
        if mode == Mode::Caches || self.mode == Mode::Off {
            self.paid_ns = self.paid_ns.max(now_ns) + TURN_PERIOD_NS;
        }
        if mode == Mode::Caches {
            self.turn_end = (std::mem::take(&mut self.waiting).len(), end_ns);
        }
        (self.mode, self.streak) = (mode, 0);
    }

    /// The mode could not be changed, as the program did not come to rest.
    pub fn note_failure(&mut self, started_ns: u64, now_ns: u64) {
        self.retry_ns = now_ns + (BACKOFF * (now_ns - started_ns)).max(MIN_BACKOFF_NS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    /// The first letter of each launch's mode. Launches are 1 ms apart, and a turn may last 1 s.
    fn modes(schedule: &mut Schedule, kernels: impl IntoIterator<Item = usize>) -> String {
        let launch = |(kernel, time): (usize, u64)| {
            let now_ns = time * MILLISECOND;
            let mode = schedule.wanted(Some(kernel), now_ns);
            if mode != schedule.mode() {
                schedule.note_change(mode, now_ns, now_ns + 1000 * MILLISECOND);
            }
            schedule.note_launch(kernel, now_ns);
            format!("{mode:?}").remove(0)
        };
        kernels.into_iter().zip(1..).map(launch).collect()
    }

    fn turns(modes: &str) -> usize {
        modes.matches("SC").count()
    }

    #[test]
    fn each_of_a_series_of_kernels_gets_both_samplers_and_begins_with_stalls() {
        let kernels = [[1; 12].as_slice(), &[2; 5], &[3]].concat();
        assert_eq!(
            modes(&mut Schedule::default(), kernels),
            ["SSSCCCCCCSSS", "SSSCC", "S"].concat()
        );
    }

    #[test]
    fn a_loop_of_many_kernels_gets_one_turn_though_one_of_them_repeats_in_each_round() {
        let round = (1..50).flat_map(|kernel| [kernel, 0]);
        let modes = modes(&mut Schedule::default(), round.cycle().take(98 * 30));
        assert_eq!((turns(&modes), modes.find('C').unwrap() / 98), (1, 3));
        assert!(modes.matches('C').count() >= 98 * 6 && modes.ends_with('S'));
    }

    #[test]
    fn turns_are_rationed_and_end_when_their_time_is_up() {
        let series = (0..3000).flat_map(|kernel| [kernel; 10]);
        assert_eq!(turns(&modes(&mut Schedule::default(), series.take(4000))), 10);

        let mut schedule = Schedule::default();
        assert_eq!(modes(&mut schedule, [1; 4]), "SSSC");
        assert_eq!(schedule.wanted(Some(1), 2000 * MILLISECOND), Mode::Stalls);
    }

    #[test]
    fn nothing_changes_for_a_while_after_a_failure() {
        let mut schedule = Schedule::default();
        modes(&mut schedule, [1]);
        schedule.note_failure(0, 2000 * MILLISECOND);
        assert_eq!(schedule.wanted(None, 21_000 * MILLISECOND), Mode::Stalls);
        assert_eq!(schedule.wanted(None, 23_000 * MILLISECOND), Mode::Off);
    }
}
