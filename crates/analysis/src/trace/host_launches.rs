//! Joins each launch as the host saw it with the device's record of its kernel. One that has no such
//! record, as in a storm, becomes a row of its own.

use std::cmp::Ordering;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warplens_record::{CallId, Shape};

use super::collect::Loose;
use super::interner::Interner;
use super::{Launch, Setup, Trace};
use crate::store::Column;

/// What became of the latest launches with one request. The next ones are mostly the same.
#[derive(Clone, Copy, Default)]
struct Latest {
    /// The setup that the device gave, and what the two made together.
    joined: Option<(u32, u32)>,
    /// An index into [`Joiner::unseen`].
    unseen: Option<u32>,
}

struct Joiner<'a> {
    trace: &'a mut Trace,
    loose: &'a Loose,
    /// By request.
    latest: Vec<Latest>,
    /// The device and the setup of launches that the device has no record of.
    unseen: Interner<(Option<u32>, u32)>,
}

/// Both sides are in the order of their calls, and so is the result.
pub fn add(trace: &mut Trace, loose: &mut Loose) {
    let mut column = std::mem::take(&mut loose.launches);
    let latest = vec![Latest::default(); loose.requests.values().len()];
    let mut joiner = Joiner { trace, loose, latest, unseen: Interner::default() };
    // The unseen ones replace the rows that have been read, each with an index into `unseen`.
    let (rows, mut unseen, mut next) = (&mut *column, 0, 0);
    let mut graph = FxHashMap::default();
    let (mut kernels, mut previous) = (0..0, None);
    for position in 0..rows.len() {
        let (call, request) = rows[position];
        if previous.replace(call) != Some(call) {
            kernels = kernels_of(call, &joiner.trace.launches, next);
            next = kernels.end;
            if !graph.is_empty() {
                graph = FxHashMap::default();
            }
            // A graph's kernels are told apart by name and shape; the last is taken last.
            if kernels.len() > 1 {
                for index in std::mem::take(&mut kernels).rev() {
                    let seen = joiner.trace.setup(&joiner.trace.launches[index]);
                    graph
                        .entry((seen.name, seen.shape.grid, seen.shape.block))
                        .or_insert_with(Vec::new)
                        .push(index);
                }
            }
        }
        let in_graph = || {
            let Setup { name, shape, .. } = (!graph.is_empty()).then(|| joiner.asked(request))?;
            graph.get_mut(&(name, shape.grid, shape.block))?.pop()
        };
        if let Some(index) = kernels.next().or_else(in_graph) {
            joiner.join(request, index);
        } else {
            rows[unseen] = (call, joiner.unseen(request));
            unseen += 1;
        }
    }
    merge(&mut joiner.trace.launches, &rows[..unseen], joiner.unseen.values());
}

/// None of the call's kernels is before `from`.
#[inline]
fn kernels_of(call: CallId, launches: &[Launch], from: usize) -> Range<usize> {
    let end = |from: usize, order: Ordering| {
        from + launches[from..].iter().take_while(|it| it.call().cmp(&Some(call)) == order).count()
    };
    let first = end(from, Ordering::Less);
    first..end(first, Ordering::Equal)
}

impl Joiner<'_> {
    fn asked(&self, request: u32) -> Setup {
        let request = self.loose.requests[request];
        let kernel = self.loose.kernels.get(&request.kernel);
        Setup {
            name: kernel.map(|kernel| kernel.name),
            shape: request.shape,
            resources: kernel.and_then(|kernel| kernel.resources),
            resident_blocks: request.resident_blocks,
            probed: request.probed,
            stratum: request.stratum,
            node: request.node,
            estimated_ns: None,
            captured_in: None,
        }
    }

    #[inline]
    fn join(&mut self, request: u32, launch: usize) {
        let given = self.trace.launches[launch].work;
        let known = self.latest[request as usize].joined.filter(|&(seen, _)| seen == given);
        self.trace.launches[launch].work =
            known.map_or_else(|| self.join_anew(request, given), |it| it.1);
    }

    fn join_anew(&mut self, request: u32, given: u32) -> u32 {
        let (mut setup, seen) = (self.asked(request), self.trace.setups[given]);
        setup.name = setup.name.or(seen.name);
        setup.resources = setup.resources.or(seen.resources.filter(|_| !setup.probed));
        // A probed launch's counts go by the shape that the agent gave it.
        if !setup.probed {
            setup.reshape(seen.shape);
        }
        let joined = self.trace.setups.intern(setup);
        self.latest[request as usize] = Latest { joined: Some((given, joined)), unseen: None };
        joined
    }

    #[inline]
    fn unseen(&mut self, request: u32) -> u32 {
        self.latest[request as usize].unseen.unwrap_or_else(|| {
            let mut setup = self.asked(request);
            if let Some((_, joined)) = self.latest[request as usize].joined {
                setup.reshape(self.trace.setups[joined].shape);
            }
            let kernel = self.loose.kernels.get(&self.loose.requests[request].kernel);
            let unseen = (kernel.map(|kernel| kernel.device), self.trace.setups.intern(setup));
            *self.latest[request as usize].unseen.insert(self.unseen.intern(unseen))
        })
    }
}

/// Works from the end, so that it needs no second column.
fn merge(launches: &mut Column<Launch>, added: &[(CallId, u32)], unseen: &[(Option<u32>, u32)]) {
    let mut unmoved = launches.len();
    launches.extend_with_zeros(added.len());
    let launches = &mut **launches;
    for (before, &(call, index)) in added.iter().enumerate().rev() {
        while unmoved > 0 && launches[unmoved - 1].call() > Some(call) {
            launches[unmoved + before] = launches[unmoved - 1];
            unmoved -= 1;
        }
        let (device, setup) = unseen[index as usize];
        launches[unmoved + before] = Launch::from_host(call, device, setup);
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
