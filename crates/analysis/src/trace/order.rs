//! Finds the calls of kernels that carry no tag, by the order in which they were launched.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use warplens_record::{CallId, NameId};

use super::Trace;
use super::collect::Loose;
use crate::names::KernelName;

/// A kernel that starts this long before a call is not that call's, whatever the clocks' error.
const MAX_CLOCK_ERROR_NS: u64 = 5_000_000;

/// Launches are matched only with their like, so that an unseen kernel upsets no others.
type Kind = (Option<NameId>, [u32; 3], [u32; 3]);

/// Calls and host launches are in order of id, and tagged kernels have their calls.
pub fn find_calls(trace: &mut Trace, loose: &Loose) {
    let Trace { launches, setups, calls, names, .. } = trace;
    let on_host: FxHashSet<_> = loose.kernels.values().map(|kernel| kernel.name).collect();
    let on_device: FxHashSet<_> =
        launches.iter().filter_map(|launch| setups[launch.work].name).collect();
    // The two sides may spell a name differently.
    let known_to_both = |name: Option<NameId>| {
        name.filter(|name| on_host.contains(name) && on_device.contains(name))
    };
    let is_the_agents = |name: &&NameId| KernelName::new(names.text(**name)).is_the_agents();
    let agents: Vec<_> =
        on_device.difference(&on_host).filter(is_the_agents).map(|&name| Some(name)).collect();

    let mut tagged: Vec<_> = launches.iter().filter_map(|launch| launch.call).collect();
    tagged.sort_unstable();
    let mut waiting = FxHashMap::<Kind, VecDeque<(CallId, u64)>>::default();
    let mut calls = calls.iter().peekable();
    for &(id, request) in loose.launches.iter().filter(|(id, _)| tagged.binary_search(id).is_err())
    {
        let request = &loose.requests[request];
        while calls.next_if(|call| call.id < id).is_some() {}
        let start_ns =
            calls.peek().filter(|call| call.id == id).map_or(0, |call| call.time.start_ns);
        let name = known_to_both(loose.kernels.get(&request.kernel).map(|kernel| kernel.name));
        if request.node.is_none() {
            waiting
                .entry((name, request.shape.grid, request.shape.block))
                .or_default()
                .push_back((id, start_ns));
        }
    }

    launches.sort_unstable_by_key(|launch| (launch.correlation, launch.time));
    // What a kernel launches itself has its parent's number.
    for family in launches.chunk_by_mut(|a, b| a.correlation == b.correlation) {
        let (launch, setup) = (&family[0], &setups[family[0].work]);
        if launch.call.is_none()
            && !agents.contains(&setup.name)
            && let Some(queue) =
                waiting.get_mut(&(known_to_both(setup.name), setup.shape.grid, setup.shape.block))
            && let Some(&(call, called_ns)) = queue.front()
            && launch
                .time
                .is_none_or(|time| called_ns.saturating_sub(time.start_ns) < MAX_CLOCK_ERROR_NS)
        {
            queue.pop_front();
            family.iter_mut().for_each(|launch| launch.call = Some(call));
        }
    }
}
