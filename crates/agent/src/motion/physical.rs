//! Follows the memory from `cuMemCreate` until it is really freed.
//!
//! Such memory lasts until the program has released every reference to its handle *and* unmapped it
//! everywhere, in either order. For example, a program may create and map a block, release the handle
//! at once, and use the block for an hour. The `cuMemUnmap` after that is the call that frees it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

/// A block is known by the address that it was recorded under, which is normally its handle.
type Block = usize;

#[derive(Default)]
pub struct PhysicalMemory {
    /// Each handle's block, once for each reference that the program has.
    references: FxHashMap<usize, Vec<Block>>,
    /// The block that is mapped at each address.
    mappings: BTreeMap<usize, Block>,
    /// How many references and mappings keep each block alive.
    counts: FxHashMap<Block, u32>,
}

/// A reference or a mapping that a call is giving up. It is taken out before the call, since once
/// the driver returns, another thread may be given the same handle or address.
pub enum Ending {
    Reference { handle: usize, block: Block },
    Mapping { address: usize, block: Block },
}

impl PhysicalMemory {
    /// Returns the address to record the new block under. The driver may give a handle out again
    /// while its earlier block is still mapped, and the two must not be confused.
    pub fn create(&mut self, handle: usize) -> Block {
        let block = (handle..).find(|block| !self.counts.contains_key(block)).unwrap_or(handle);
        self.add_reference(handle, block);
        block
    }

    /// The program has been given `handle` for the block that is mapped at or below `address`.
    pub fn retain(&mut self, handle: usize, address: usize) {
        if let Some((_, &block)) = self.mappings.range(..=address).next_back()
            && self.counts.contains_key(&block)
        {
            self.add_reference(handle, block);
        }
    }

    fn add_reference(&mut self, handle: usize, block: Block) {
        self.references.entry(handle).or_default().push(block);
        *self.counts.entry(block).or_default() += 1;
    }

    /// Memory that was imported from another process has no block, and is mapped as block 0.
    pub fn map(&mut self, address: usize, handle: usize) {
        let block = self.references.get(&handle).and_then(|it| it.last().copied()).unwrap_or(0);
        self.mappings.insert(address, block);
        self.counts.entry(block).and_modify(|count| *count += 1);
    }

    pub fn begin_release(&mut self, handle: usize) -> Vec<Ending> {
        let mut blocks = self.references.remove(&handle).unwrap_or_default();
        let ending = blocks.pop().map(|block| Ending::Reference { handle, block });
        self.references.extend((!blocks.is_empty()).then_some((handle, blocks)));
        ending.into_iter().collect()
    }

    pub fn begin_unmap(&mut self, address: usize, bytes: usize) -> Vec<Ending> {
        let within = self.mappings.range(address..address.saturating_add(bytes));
        let found: Vec<_> = within.map(|(&address, &block)| (address, block)).collect();
        found.iter().for_each(|(address, _)| _ = self.mappings.remove(address));
        found.into_iter().map(|(address, block)| Ending::Mapping { address, block }).collect()
    }

    /// Returns the block, if the call has freed it.
    pub fn finish(&mut self, ending: Ending, succeeded: bool) -> Option<Block> {
        match ending {
            Ending::Reference { block, .. } | Ending::Mapping { block, .. } if succeeded => {
                let count = self.counts.get_mut(&block)?;
                *count -= 1;
                return (*count == 0).then_some(block).inspect(|it| _ = self.counts.remove(it));
            }
            Ending::Reference { handle, block } => {
                self.references.entry(handle).or_default().push(block)
            }
            Ending::Mapping { address, block } => _ = self.mappings.insert(address, block),
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl PhysicalMemory {
        fn release(&mut self, handle: usize) -> Vec<Block> {
            let endings = self.begin_release(handle);
            endings.into_iter().filter_map(|it| self.finish(it, true)).collect()
        }

        fn unmap(&mut self, address: usize, bytes: usize, succeeded: bool) -> Vec<Block> {
            let endings = self.begin_unmap(address, bytes);
            endings.into_iter().filter_map(|it| self.finish(it, succeeded)).collect()
        }
    }

    const NONE: [Block; 0] = [];

    #[test]
    fn a_block_is_freed_by_the_last_of_its_references_and_mappings() {
        let mut memory = PhysicalMemory::default();
        for (handle, address) in [(16, 0x1000), (32, 0x2000)] {
            assert_eq!(memory.create(handle), handle);
            memory.map(address, handle);
        }
        memory.retain(32, 0x2010);
        assert_eq!([memory.release(16), memory.release(32)], [NONE; 2]);
        assert_eq!(memory.unmap(0x1000, 0x2000, false), NONE);
        assert_eq!(memory.unmap(0x1000, 0x2000, true), [16]);
        assert_eq!(memory.release(32), [32]);
        assert_eq!(memory.release(32), NONE);
    }

    #[test]
    fn a_reused_handle_or_imported_memory_is_not_taken_for_an_earlier_block() {
        let mut memory = PhysicalMemory::default();
        memory.create(16);
        memory.map(0x1000, 16);
        memory.release(16);
        let second = memory.create(16);
        assert_ne!(second, 16);
        assert_eq!(memory.release(16), [second]);

        memory.map(0x2000, 48);
        memory.retain(48, 0x2000);
        assert_eq!(memory.unmap(0x1000, 0x2000, true), [16]);
    }
}
