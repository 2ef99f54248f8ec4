//! Ties what the device did to what the host asked for.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use bytemuck::Pod;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use warplens_record::{CallClass, CallId, Direction, Shape, TransferKind};

use super::collect::Loose;
use super::storms::{self, Switches};
use super::{Call, Launch, Operation, Setup, Trace, clock};
use crate::names::{KernelName, UNKNOWN};
use crate::store::Column;

pub fn join(trace: &mut Trace, mut loose: Loose) {
    trace.calls.sort_by_key(|call| call.id);
    add_unfinished_calls(trace, &mut loose);
    trace.refused_launches = count_refused_launches(trace);

    let mut correlations = std::mem::take(&mut loose.correlations);
    correlations.sort_by_key(|&entry| entry);
    find_calls(&mut trace.launches, &correlations);
    find_calls(&mut trace.transfers, &correlations);
    drop(correlations);
    loose.launches.sort_by_key(|&(call, _)| call);
    let switches = Switches::new(&loose.switches);
    if trace.are_launches_in_order {
        super::order::find_calls(trace, &mut loose, &switches);
    }
    sort_by_call(&mut trace.launches);
    sort_by_call(&mut trace.transfers);

    add_host_launches(trace, &mut loose);
    add_host_transfers(trace, &loose);
    name_kernels(trace, loose);
    let is_the_agents = |setup: &Setup| trace.kernel_names[&setup.name].is_the_agents();
    let is_the_agents: Vec<_> = trace.setups.values().iter().map(is_the_agents).collect();
    trace
        .launches
        .retain(|it| it.call() != Some(CallId::AGENT) && !is_the_agents[it.work as usize]);
    trace.transfers.retain(|transfer| {
        transfer.call() != Some(CallId::AGENT)
            && transfer.kind() != TransferKind::Copy(Direction::OnHost)
    });

    if trace.annotations.captured.is_some() {
        // The device reports all its work, but only calls within the capture were recorded.
        trace.launches.retain(|launch| launch.call().is_some());
        trace.transfers.retain(|transfer| transfer.call().is_some());
    }

    put_in_order(&mut trace.launches, &trace.calls);
    put_in_order(&mut trace.transfers, &trace.calls);
    trace.used_devices = used_devices(trace);
    clock::correct(trace);
    storms::estimate(trace, &switches);
    trace.has_all_work = has_all_work(trace);
}

fn has_all_work(trace: &Trace) -> bool {
    let is_unfinished = |launch: &Launch| launch.stream().is_some() && launch.time().is_none();
    let mut later = trace.launches.iter().skip_while(|launch| !is_unfinished(launch));
    trace.lost.is_empty()
        && trace.launches.first().is_none_or(|first| first.time().is_some())
        && later.all(|launch| launch.time().is_none())
}

/// Most calls that were seen while they were open did return in the end.
fn add_unfinished_calls(trace: &mut Trace, loose: &mut Loose) {
    let mut open: Vec<_> = std::mem::take(&mut loose.unfinished).into_values().collect();
    open.retain(|(call, _)| trace.call(call.id).is_none());
    open.sort_by_key(|(call, _)| call.id);
    for (call, kernel) in open {
        let kernel = kernel.and_then(|kernel| loose.kernels.get(&kernel));
        let name = kernel.map(|kernel| KernelName::new(trace.names.text(kernel.name)));
        trace.unfinished.push((call.id, name));
        trace.calls.push(call);
    }
    if !trace.unfinished.is_empty() {
        trace.calls.sort_by_key(|call| call.id);
    }
}

fn count_refused_launches(trace: &Trace) -> usize {
    let is_about_code = |class: CallClass| class.runs_code() || class == CallClass::LoadCode;
    trace.calls_where(|call| call.has_failed() && is_about_code(call.class)).count()
}

fn used_devices(trace: &Trace) -> BTreeSet<Option<u32>> {
    let launches = trace.launches.iter().map(Operation::device);
    launches.chain(trace.transfers.iter().map(Operation::device)).dedup().unique().collect()
}

fn find_calls<Work: Pod>(operations: &mut [Operation<Work>], correlations: &[(u32, CallId)]) {
    if correlations.is_empty() {
        return;
    }
    let mut next = 0;
    for operation in &mut *operations {
        // Mostly, both come in the same order.
        let found = match correlations.get(next) {
            Some(entry) if entry.0 == operation.correlation => Some(next),
            _ => {
                correlations.binary_search_by_key(&{ operation.correlation }, |entry| entry.0).ok()
            }
        };
        operation.set_call(found.map(|index| correlations[index].1));
        next = found.map_or(next, |index| index + 1);
    }
}

/// Those of one call go by time.
fn sort_by_call<Work: Pod>(operations: &mut Column<Operation<Work>>) {
    operations.sort_by_key(|operation| (operation.call(), operation.time()));
}

/// Each host launch describes a kernel of its call, or is a row of its own if there is none.
fn add_host_launches(trace: &mut Trace, loose: &mut Loose) {
    let requests = std::mem::take(&mut loose.launches);
    let (mut next, from_device) = (0, trace.launches.len());
    // By request: the setup that the device last gave for it, and what the two made.
    let mut joined = vec![(u32::MAX, 0); loose.requests.values().len()];
    for of_call in requests.chunk_by(|a, b| a.0 == b.0) {
        let call = of_call[0].0;
        let count_while = |from: usize, order: Ordering| {
            trace.launches[from..from_device]
                .iter()
                .take_while(|launch| launch.call().cmp(&Some(call)) == order)
                .count()
        };
        let first = next + count_while(next, Ordering::Less);
        next = first + count_while(first, Ordering::Equal);

        // A graph's kernels are told apart by name and shape; the last is taken last.
        let is_graph = next - first > 1;
        let mut alike = FxHashMap::<_, Vec<usize>>::default();
        for index in (first..next).rev().filter(|_| is_graph) {
            let seen = trace.setup(&trace.launches[index]);
            alike.entry((seen.name, seen.shape.grid, seen.shape.block)).or_default().push(index);
        }
        let mut only = (next - first == 1).then_some(first);
        if let (&[(_, request)], Some(index)) = (of_call, only)
            && let (seen, work) = joined[request as usize]
            && seen == trace.launches[index].work
        {
            trace.launches[index].work = work;
            continue;
        }
        for &(_, request) in of_call {
            let (joined, request) = (&mut joined[request as usize], loose.requests[request]);
            let kernel = loose.kernels.get(&request.kernel);
            let mut setup = Setup {
                name: kernel.map(|kernel| kernel.name),
                shape: request.shape,
                resources: kernel.and_then(|kernel| kernel.resources),
                resident_blocks: request.resident_blocks,
                probed: request.probed,
                node: request.node,
                estimated_ns: None,
            };
            let key = (setup.name, setup.shape.grid, setup.shape.block);
            if let Some(index) = only.take().or_else(|| alike.get_mut(&key)?.pop()) {
                let seen = trace.setups[trace.launches[index].work];
                setup.name = setup.name.or(seen.name);
                setup.resources = setup.resources.or(seen.resources.filter(|_| !setup.probed));
                // A probed launch's counts go by the shape that the agent gave it.
                if !setup.probed {
                    setup.reshape(seen.shape);
                }
                *joined = (trace.launches[index].work, trace.setups.intern(setup));
                trace.launches[index].work = joined.1;
            } else {
                if joined.0 != u32::MAX {
                    setup.reshape(trace.setups[joined.1].shape);
                }
                let device = kernel.map(|kernel| kernel.device);
                trace.launches.push(Operation::from_host(call, device, trace.setups.intern(setup)));
            }
        }
    }
}

impl Setup {
    /// Takes the blocks and threads that really ran, where the launch named others.
    fn reshape(&mut self, Shape { grid, block, .. }: Shape) {
        if block != self.shape.block {
            self.resident_blocks = None;
        }
        self.shape = Shape { grid, block, ..self.shape };
    }
}

fn add_host_transfers(trace: &mut Trace, loose: &Loose) {
    let from_device = trace.transfers.len();
    for transfer in &loose.transfers {
        let seen = &trace.transfers[..from_device];
        if seen.binary_search_by_key(&Some(transfer.call), |seen| seen.call()).is_err() {
            let work = (transfer.kind, transfer.bytes).into();
            trace.transfers.push(Operation::from_host(transfer.call, transfer.device, work));
        }
    }
}

fn name_kernels(trace: &mut Trace, loose: Loose) {
    for &Setup { name: id, .. } in trace.setups.values() {
        let name = || KernelName::new(id.map_or(UNKNOWN, |id| trace.names.text(id)));
        trace.kernel_names.entry(id).or_insert_with(name);
    }
    let mangled =
        |id| loose.kernels.get(&id).map_or(UNKNOWN, |kernel| trace.names.text(kernel.name));
    let ptx = loose.ptx.into_iter().map(|(id, ptx)| (KernelName::new(mangled(id)), ptx));
    trace.ptx = Vec::from_iter(ptx).into();
    let distinct: BTreeSet<_> =
        loose.skipped.into_iter().map(|(id, reason)| (mangled(id), reason)).collect();
    trace.skipped =
        distinct.into_iter().map(|(name, reason)| (KernelName::new(name), reason)).collect();
    trace.skipped.retain(|(name, _)| !name.is_the_agents());
}

/// Sorts by when the host asked.
fn put_in_order<Work: Pod>(operations: &mut Column<Operation<Work>>, calls: &[Call]) {
    let asked_ns = |operation: &Operation<Work>| {
        let started_ns = operation.time().map(|time| time.start_ns);
        clock::call_start(operation, calls).or(started_ns).unwrap_or(u64::MAX)
    };
    operations.sort_by_key(asked_ns);
}
