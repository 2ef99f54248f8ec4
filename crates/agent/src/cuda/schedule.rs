//! Which launches of a kernel or a graph are probed by default.

use std::time::Instant;

/// The first launch is probed, as it may be the only one and is otherwise warm-up. Then the gaps
/// grow fourfold: counting from 0, launches 0, 7, 35, 147 and so on are probed.
#[derive(Default)]
pub struct Schedule {
    launches: u64,
    next: u64,
    pub last_due: Option<Instant>,
}

impl Schedule {
    /// Whether the next launch is due to be probed.
    pub fn is_next(&self) -> bool {
        self.launches >= self.next
    }

    /// Counts a launch. One that is not `suitable` leaves its turn to the next.
    pub fn is_due(&mut self, suitable: bool) -> bool {
        let is_due = suitable && self.is_next();
        if is_due {
            // The odd step keeps the samples out of step with a program's own periods.
            (self.next, self.last_due) = (4 * self.launches + 7, Some(Instant::now()));
        }
        self.launches += 1;
        is_due
    }

    /// Counts some launches that are still to come, short of the next that is due, and returns how
    /// many. They are few enough not to matter if they never come.
    pub fn pass_over(&mut self) -> u64 {
        let count = self.next.saturating_sub(self.launches).min(self.launches / 8);
        self.launches += count;
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gaps_grow_and_an_unsuitable_launch_leaves_its_turn_to_the_next() {
        let due = |unsuitable| {
            let mut schedule = Schedule::default();
            (0..200).filter(|&launch| schedule.is_due(launch != unsuitable)).collect::<Vec<_>>()
        };
        assert_eq!([due(-1), due(7)], [[0, 7, 35, 147], [0, 8, 39, 163]]);
    }

    #[test]
    fn passing_over_launches_never_skips_one_that_is_due() {
        let (mut schedule, mut launch, mut due) = (Schedule::default(), 0, Vec::new());
        while launch < 1000 {
            due.extend(schedule.is_due(true).then_some(launch));
            launch += 1 + schedule.pass_over();
        }
        assert_eq!(due, [0, 7, 35, 147, 595]);
    }
}
