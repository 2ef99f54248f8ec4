//! Which of a series of launches, of a kernel or of a graph, are probed by default.
//!
//! The first is, as it may be the only one. After that the gaps grow with the number of launches so
//! far, each by a random factor, so that they share no period with the program. The factors are the
//! same in every series, so a step's kernels are probed together and other steps run undisturbed.

use crate::stacks::mix;

/// How densely a series is probed. It may change at any launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Density {
    /// The mean gap, as a multiple of the launches before it.
    pub growth: f64,
    /// Whether two launches in a row are probed, which evens out alternating phases.
    pub in_pairs: bool,
}

impl Density {
    pub const SPARSEST: Self = Self { growth: 4.0, in_pairs: false };
}

#[derive(Default)]
pub struct Schedule {
    launches: u64,
    probed: u64,
    /// How many launches there had been after the last probed one.
    gap_start: u64,
    /// How many more are to be probed straight after it.
    burst: u64,
}

impl Schedule {
    /// A schedule whose first launch another one has probed.
    pub fn after_first() -> Self {
        Self { launches: 1, probed: 1, gap_start: 1, burst: 0 }
    }

    pub fn probed(&self) -> u64 {
        self.probed
    }

    fn next(&self, density: Density) -> u64 {
        let factor = 0.5 + (mix(self.probed, 0) % 1024) as f64 / 1024.0;
        let gap =
            if self.burst > 0 { 0.0 } else { density.growth * factor * self.gap_start as f64 };
        self.gap_start.saturating_add(gap as u64)
    }

    /// Whether the next launch is due to be probed.
    pub fn is_next(&self, density: Density) -> bool {
        self.launches >= self.next(density)
    }

    /// Counts a launch. One that is not `suitable` leaves its turn to the next.
    pub fn is_due(&mut self, density: Density, suitable: bool) -> bool {
        let is_due = suitable && self.is_next(density);
        self.launches += 1;
        if is_due {
            self.burst = match self.probed {
                _ if !density.in_pairs => 0,
                _ if self.burst > 0 => self.burst - 1,
                0 => 0,
                // Three in a row show a cycle of three as well.
                1 => 2,
                _ => 1,
            };
            (self.probed, self.gap_start) = (self.probed + 1, self.launches);
        }
        is_due
    }

    /// Counts some launches that are still to come, short of the next that is due, and returns how
    /// many. They are few enough not to matter if they never come.
    pub fn pass_over(&mut self, density: Density) -> u64 {
        let count = self.next(density).saturating_sub(self.launches).min(self.launches / 8);
        self.launches += count;
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn due(density: Density, launches: u64, unsuitable: u64) -> Vec<u64> {
        let mut schedule = Schedule::default();
        (0..launches).filter(|&launch| schedule.is_due(density, launch != unsuitable)).collect()
    }

    #[test]
    fn the_gaps_grow_and_an_unsuitable_launch_leaves_its_turn_to_the_next() {
        let usual = due(Density::SPARSEST, 1_000_000, u64::MAX);
        assert!(usual[0] == 0 && (7..12).contains(&usual.len()), "{usual:?}");
        assert_eq!(due(Density::SPARSEST, 1000, usual[1])[1], usual[1] + 1);
    }

    #[test]
    fn no_period_of_a_program_falls_into_step() {
        let probed = due(Density { growth: 0.01, in_pairs: true }, 1_000_000, u64::MAX);
        let late: Vec<_> = probed.into_iter().filter(|&launch| launch > 1000).collect();
        for period in 2..=12 {
            let hits = late.iter().filter(|&launch| launch % period == 0).count() as f64;
            let ratio = hits * period as f64 / late.len() as f64;
            assert!((0.75..1.25).contains(&ratio), "{period}: {ratio}");
        }
    }

    #[test]
    fn passing_over_launches_never_skips_one_that_is_due() {
        let density = Density { growth: 2.0, in_pairs: true };
        let (mut schedule, mut launch, mut probed) = (Schedule::default(), 0, Vec::new());
        while launch < 10_000 {
            probed.extend(schedule.is_due(density, true).then_some(launch));
            launch += 1 + schedule.pass_over(density);
        }
        assert_eq!(probed, due(density, 10_000, u64::MAX));
    }
}
