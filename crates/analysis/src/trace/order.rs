//! Finds the calls of kernels that carry no tag, by the order in which they were launched.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use warplens_record::{NameId, Shape};

use super::collect::{Loose, Request};
use super::interner::Interner;
use super::join::find_call;
use super::storms::Switches;
use super::{Setup, Trace};
use crate::names::KernelName;

/// A kernel that starts this long before a call is not that call's, whatever the clocks' error.
const MAX_CLOCK_ERROR_NS: u64 = 5_000_000;

/// Launches are matched only with their like, so that an unseen kernel upsets no others.
type Kind = (Option<NameId>, [u32; 3], [u32; 3]);

/// Calls and host launches are in order of id, and tagged kernels have their calls.
pub fn find_calls(trace: &mut Trace, loose: &Loose, switches: &Switches) {
    let Trace { launches, setups, calls, names, .. } = trace;
    let on_host: FxHashSet<_> = loose.kernels.values().map(|kernel| kernel.name).collect();
    let on_device: FxHashSet<_> = setups.values().iter().filter_map(|setup| setup.name).collect();
    // The two sides may spell a name differently.
    let known_to_both = |name: Option<NameId>| {
        name.filter(|name| on_host.contains(name) && on_device.contains(name))
    };
    let is_the_agents = |name: &&NameId| KernelName::new(names.text(**name)).is_the_agents();
    let agents: Vec<_> =
        on_device.difference(&on_host).filter(is_the_agents).map(|&name| Some(name)).collect();

    // The queue of each request, and of each setup.
    let mut kinds = Interner::<Kind>::default();
    let mut kind =
        |name, shape: Shape| kinds.intern((known_to_both(name), shape.grid, shape.block)) as usize;
    let of_request = |request: &Request| {
        let name = loose.kernels.get(&request.kernel).map(|kernel| kernel.name);
        request.node.is_none().then(|| kind(name, request.shape))
    };
    let of_request: Vec<_> = loose.requests.values().iter().map(of_request).collect();
    let of_setup =
        |setup: &Setup| (!agents.contains(&setup.name)).then(|| kind(setup.name, setup.shape));
    let of_setup: Vec<_> = setups.values().iter().map(of_setup).collect();

    let mut tagged: Vec<_> = launches.iter().filter_map(|launch| launch.call()).collect();
    tagged.sort_unstable();
    // Indices of host launches.
    let mut waiting = vec![VecDeque::<u32>::new(); kinds.values().len()];
    let mut tagged = tagged.into_iter().peekable();
    for (index, &(id, request)) in (0..).zip(&loose.launches) {
        while tagged.next_if(|&call| call < id).is_some() {}
        if let Some(kind) = of_request[request as usize]
            && tagged.peek() != Some(&id)
            && switches.is_on_for(id)
        {
            waiting[kind].push_back(index);
        }
    }

    launches.sort_unstable_by_key(|launch| (launch.correlation, launch.time()));
    // What a kernel launches itself has its parent's number.
    for family in launches.chunk_by_mut(|a, b| a.correlation == b.correlation) {
        let launch = &family[0];
        if launch.call().is_none()
            && let Some(queue) = of_setup[launch.work as usize].map(|kind| &mut waiting[kind])
            && let Some((call, _)) = queue.front().map(|&index| loose.launches[index as usize])
            && let called_ns = find_call(calls, call).map_or(0, |call| call.time.start_ns)
            && launch
                .time()
                .is_none_or(|time| called_ns.saturating_sub(time.start_ns) < MAX_CLOCK_ERROR_NS)
        {
            queue.pop_front();
            family.iter_mut().for_each(|launch| launch.set_call(Some(call)));
        }
    }
}
