//! Ties a backward pass to the thread that asked for it, and each gradient to its forward operator.
//!
//! PyTorch computes a GPU's gradients on a thread of its own, which has no frames of the program's.
//! Each gradient is a node of the autograd graph, and has the number that its thread had reached when
//! the forward operator made it.

use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use warplens_record::StackId;

use crate::stacks::{Backward, Link};

/// The latest nodes that are remembered. A step that has more loses the forward lines of its first.
const NODES: usize = 1 << 18;
/// No operator makes more nodes than this by itself.
const MAX_OWN_NODES: u64 = 4096;
/// A node without an operator is judged by those this near to it.
const NEIGHBOURHOOD: u64 = 8;

thread_local! {
    /// How many backward passes the thread has asked for that are still running.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// The epoch in which the thread was last seen to start a gradient.
    static GRADIENT_EPOCH: Cell<Option<u32>> = const { Cell::new(None) };
    /// Whether it is one of the engine's threads; absent until that has been asked.
    static IS_WORKER: Cell<Option<bool>> = const { Cell::new(None) };
}

#[derive(Default)]
pub struct Passes {
    /// The threads that wait for a backward pass, each with its stack.
    callers: Mutex<Vec<(u32, Option<StackId>)>>,
}

fn is_worker() -> bool {
    let is_named_so = || {
        let mut name = [0u8; 16];
        // SAFETY: a thread's name has at most that many bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        name.starts_with(b"pt_autograd")
    };
    IS_WORKER.set(IS_WORKER.get().or_else(|| Some(is_named_so())));
    IS_WORKER.get() == Some(true)
}

impl Passes {
    /// A pass that a worker starts is part of the one that it works for.
    pub fn begin(&self, stack: Option<StackId>) {
        if DEPTH.replace(DEPTH.get() + 1) == 0 && !is_worker() {
            self.callers.lock().push((warplens_record::tid(), stack));
        }
    }

    pub fn end(&self) {
        if DEPTH.replace(DEPTH.get().saturating_sub(1)) == 1 && !is_worker() {
            let tid = warplens_record::tid();
            self.callers.lock().retain(|&(caller, _)| caller != tid);
        }
    }

    pub fn note_gradient(&self, epoch: u32) {
        GRADIENT_EPOCH.set(Some(epoch));
        if DEPTH.get() == 0 && !self.callers.lock().is_empty() {
            IS_WORKER.set(Some(true));
        }
    }

    #[inline]
    pub fn of_this_thread(&self, epoch: Option<u32>) -> Option<Backward> {
        let caller = match is_worker() {
            // While several threads wait, it is not known whose gradient this is.
            true => <[_; 1]>::try_from(&self.callers.lock()[..]).ok().map(|[caller]| caller),
            false if DEPTH.get() > 0 => None,
            false => return None,
        };
        Some(Backward { caller, is_seen_whole: GRADIENT_EPOCH.get() == epoch })
    }
}

/// The stack of the operator that made each recent node.
#[derive(Default)]
pub struct Forwards(OnceLock<Box<[AtomicU64]>>);

impl Forwards {
    /// A node's slot, and what that has in its upper half while it is the node's.
    fn slot(&self, thread: u64, node: u64) -> (&AtomicU64, u64) {
        let slots = self.0.get_or_init(|| (0..NODES).map(|_| 0.into()).collect());
        let key = node.wrapping_add(thread.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        (&slots[key as usize % NODES], (key / NODES as u64) << 33 | 1 << 32)
    }

    fn get(&self, thread: u64, node: u64) -> Option<StackId> {
        let (slot, tag) = self.slot(thread, node);
        (slot.load(Ordering::Relaxed) ^ tag).try_into().ok().map(StackId)
    }

    /// Gives the stack to those of the nodes that have none.
    #[inline]
    pub fn claim(&self, thread: u64, nodes: Range<u64>, stack: impl FnOnce() -> Option<StackId>) {
        let nodes = nodes.start..nodes.end.min(nodes.start + MAX_OWN_NODES);
        let mut unclaimed = nodes.filter(|&node| self.get(thread, node).is_none()).peekable();
        let Some(stack) = unclaimed.peek().and_then(|_| stack()) else { return };
        for (slot, tag) in unclaimed.map(|node| self.slot(thread, node)) {
            slot.store(tag | u64::from(stack.0), Ordering::Relaxed);
        }
    }

    /// A view gets a new node, outside any operator, just before the operator that uses it.
    pub fn find(&self, thread: u64, node: u64, epoch: u32) -> Link {
        let near = |step: fn(u64, u64) -> u64| {
            (1..=NEIGHBOURHOOD).find_map(|by| self.get(thread, step(node, by)))
        };
        match self
            .get(thread, node)
            .or_else(|| near(u64::wrapping_sub).and(near(u64::wrapping_add)))
        {
            Some(forward) => Link::Forward(forward),
            None if epoch == 0 => Link::Absent,
            None => Link::Unobserved,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_belongs_to_the_innermost_operator_that_was_open_when_it_was_made() {
        let forwards = Forwards::default();
        forwards.claim(1, 6..7, || Some(StackId(20)));
        forwards.claim(1, 5..8, || Some(StackId(10)));
        forwards.claim(1, 5..8, || unreachable!());
        forwards.claim(1, 9..10, || Some(StackId(30)));
        let found = [5, 6, 7, 8].map(|node| forwards.find(1, node, 1));
        assert_eq!(found, [10, 20, 10, 30].map(|id| Link::Forward(StackId(id))));
        let others = [(1, 10, 1), (2, 5, 1), (1, 5 + NODES as u64, 1), (2, 5, 0)];
        let found = others.map(|(thread, node, epoch)| forwards.find(thread, node, epoch));
        assert_eq!(found, [Link::Unobserved, Link::Unobserved, Link::Unobserved, Link::Absent]);
    }
}
