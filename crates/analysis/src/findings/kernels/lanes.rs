//! What the rules about idle lanes share.

use super::Examined;
use crate::cost;
use crate::limits::Demand;

/// A boundary check or an early exit splits a warp once.
const MIN_SPLITS_PER_WARP: f64 = 2.0;
/// A compiler that runs a loop in one lane still has all of them do a little.
const MAX_SERIAL_LANES: f64 = 3.0;
/// A warp with fewer branches than this has no loop worth sharing out.
const MIN_SERIAL_BRANCHES: f64 = 16.0;

impl Examined<'_> {
    /// Of the lanes that its blocks have.
    pub fn idle_share(&self) -> f64 {
        cost::idle_lanes(self.kernel, &self.metrics.totals).unwrap_or(0.0)
    }

    pub fn active_lanes(&self) -> f64 {
        self.total("thread_instructions") / self.total("warp_instructions").max(1.0)
    }

    /// On the line that splits warps most often.
    pub fn splits_per_warp(&self) -> f64 {
        let splits = self.weighed(|tally| tally.sum(&["divergent_branches"]));
        splits.fold(0.0, |most, (_, splits)| splits.max(most)) / self.kernel.warps
    }

    pub fn keeps_splitting(&self) -> bool {
        self.splits_per_warp() >= MIN_SPLITS_PER_WARP
    }

    /// Whether a compiler has left an OpenACC loop to one lane of each warp.
    pub fn is_left_serial(&self) -> bool {
        self.kernel.directive.is_some()
            && self.active_lanes() <= MAX_SERIAL_LANES
            && self.total("branches") >= MIN_SERIAL_BRANCHES * self.kernel.warps
    }

    /// The kernel's demand if this share of its warps' instructions were not needed.
    pub fn with_fuller_warps(&self, idle_share: f64) -> Demand {
        let instructions = Demand::of_instructions(&self.metrics.totals, &self.model.machine);
        self.model.demand.less(&instructions, idle_share)
    }
}
