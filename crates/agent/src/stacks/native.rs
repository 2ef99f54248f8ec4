//! A thread's native stack, at the cost of a few loads once it has been seen.
//!
//! Unwinding takes microseconds. But a function's frame has a fixed size at each of its calls. So if
//! a call comes with the same stack pointer as an earlier one, and every return address of that one
//! is still in its place, the stack is the same.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warplens_record::StackId;
use warplens_symbols::live::{self, MAX_FRAMES};

use super::table::NativeFrame;
use super::{CallSite, Stacks, make_room};

/// No more stacks than this are remembered for one depth and function.
const MAX_ALIKE: usize = 64;
/// A return address is looked for this far into its frame.
const MAX_FRAME_BYTES: usize = 1 << 20;
const WORD: usize = size_of::<usize>();

pub struct Known {
    /// Where each return address lies, and its value; innermost first.
    slots: Vec<(usize, usize)>,
    /// Outermost first.
    pub frames: Vec<NativeFrame>,
    /// What they were last put on, whether that was without runtimes' frames, and the result.
    pub latest: Option<(Option<StackId>, bool, Option<StackId>)>,
}

#[derive(Default)]
pub struct NativeStacks {
    /// The stacks of each site, with the latest first.
    alike: Vec<Vec<Known>>,
    positions: FxHashMap<CallSite, usize>,
    latest: Option<(CallSite, usize)>,
}

impl Known {
    #[inline(always)]
    fn is_current(&self) -> bool {
        // SAFETY: each slot is in the frame of the function that the slot before it returns to.
        let is_in_place = |&(slot, address): &(usize, usize)| unsafe { (slot as *const usize).read_volatile() } == address;
        self.slots.iter().all(is_in_place)
    }

    /// Stops at the first frame in `boundary`.
    #[cold]
    fn unwind(stacks: &Stacks, boundary: &Range<usize>) -> Self {
        let (own, mut slots, mut bottom) = (stacks.own_code(), Vec::new(), 0usize);
        live::walk_stack(|address, top| {
            let frame = std::mem::replace(&mut bottom, top)..top;
            if slots.is_empty() && own.contains(&address) {
                return true;
            }
            // A signal's frame may lead to another stack, and the search ends there.
            let frame = if frame.len() <= MAX_FRAME_BYTES { frame } else { 0..0 };
            let mut words = frame.step_by(WORD).rev();
            // SAFETY: the words are the frame of a function that has yet to return.
            let Some(slot) =
                words.find(|&slot| unsafe { (slot as *const usize).read_volatile() } == address)
            else {
                return false;
            };
            slots.push((slot, address));
            slots.len() < MAX_FRAMES && !boundary.contains(&address)
        });
        let addresses = slots.iter().rev().map(|&(_, address)| address);
        let addresses =
            addresses.filter(|address| !own.contains(address) && !boundary.contains(address));
        let frames = addresses.filter_map(|address| stacks.table.locate(address)).collect();
        Self { slots, frames, latest: None }
    }
}

impl NativeStacks {
    /// Absent if the stack is new, and unwinding has taken its share of the time.
    #[inline(always)]
    pub fn current(
        &mut self,
        stacks: &Stacks,
        site: CallSite,
        boundary: &Range<usize>,
    ) -> Option<&mut Known> {
        let position = match self.latest {
            Some((latest, position)) if latest == site => position,
            _ => self.look_up(site),
        };
        let alike = &mut self.alike[position];
        if alike.first().is_some_and(Known::is_current) {
            return alike.first_mut();
        }
        match alike.iter().position(Known::is_current) {
            Some(position) => alike[..=position].rotate_right(1),
            None => Self::add(alike, stacks, boundary)?,
        }
        alike.first_mut()
    }

    #[inline(never)]
    fn look_up(&mut self, site: CallSite) -> usize {
        let count = make_room(&mut self.positions).len();
        let position = *self.positions.entry(site).or_insert(count);
        self.alike.truncate(count);
        self.alike.resize_with(self.positions.len(), Vec::new);
        self.latest = Some((site, position));
        position
    }

    #[cold]
    fn add(alike: &mut Vec<Known>, stacks: &Stacks, boundary: &Range<usize>) -> Option<()> {
        let (sink, budget) = (stacks.table.sink, &stacks.unwinding);
        (budget.credit_ns(sink) > 0).then_some(())?;
        alike.truncate(MAX_ALIKE - 1);
        alike.insert(0, budget.spend(sink, || Known::unwind(stacks, boundary)));
        Some(())
    }
}
