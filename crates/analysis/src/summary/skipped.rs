//! The lines that say which kernels ran unprobed, and why.

use std::collections::{BTreeMap, BTreeSet};

use super::missing::{MAX_NAMED, list};
use crate::Profile;

pub fn lines(profile: &Profile) -> Vec<String> {
    let mut by_reason = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (kernel, reason) in profile.traces.iter().flat_map(|trace| &trace.skipped) {
        by_reason.entry(reason).or_default().insert(&kernel.short);
    }
    let mut groups: Vec<_> = by_reason.into_iter().collect();
    groups.sort_by_key(|(_, kernels)| std::cmp::Reverse(kernels.len()));
    let others = groups.split_off(groups.len().min(MAX_NAMED)).len();
    let line = |(reason, kernels)| format!("Not probed: {}: {reason}", list(kernels));
    let mut lines: Vec<_> = groups.into_iter().map(line).collect();
    if others > 0 {
        lines.push(format!("Not probed for {others} more reasons: query the `skipped` view."));
    }
    lines
}
