//! Gives the kernels of a replayed graph the stacks that they were captured in.
//!
//! The device does not say which node a kernel came from. So those of one name and shape are paired
//! in order: the first to run with the first to have been captured.

use rustc_hash::FxHashMap;
use warplens_record::{CallId, NameId, Shape, StackId};

use super::{Setup, Trace};
use crate::store::Column;

/// A capture, and a kernel's name, grid and block.
type Alike = (u32, Option<NameId>, [u32; 3], [u32; 3]);

#[derive(Default)]
pub struct Captures {
    stacks: FxHashMap<Alike, Vec<Option<StackId>>>,
    /// Each launch of a graph, with the capture that made that graph.
    pub replays: Column<(CallId, u32)>,
}

impl Captures {
    pub fn add_kernel(&mut self, capture: u32, name: NameId, shape: Shape, stack: Option<StackId>) {
        self.stacks.entry((capture, Some(name), shape.grid, shape.block)).or_default().push(stack);
    }

    pub fn give_stacks(mut self, trace: &mut Trace) {
        if self.replays.is_empty() {
            return;
        }
        self.replays.sort_by_key(|&(call, _)| call);
        let (mut paired, Trace { launches, setups, .. }) =
            (FxHashMap::<_, usize>::default(), trace);
        for kernels in launches.chunk_by_mut(|a, b| a.call() == b.call()) {
            let replay = self.replays.binary_search_by_key(&kernels[0].call(), |it| Some(it.0));
            let Ok(replay) = replay else { continue };
            paired.clear();
            for kernel in kernels {
                let setup = setups[kernel.work];
                let alike =
                    (self.replays[replay].1, setup.name, setup.shape.grid, setup.shape.block);
                let position = paired.entry(alike).and_modify(|it| *it += 1).or_default();
                let captured_in = self.stacks.get(&alike).and_then(|all| *all.get(*position)?);
                kernel.work = setups.intern(Setup { captured_in, ..setup });
            }
        }
    }
}
