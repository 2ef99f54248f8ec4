//! Notices a warp that waits in a loop for memory to change, so that others can run and change it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::lanes::{self, Lanes, Mask};
use crate::program::Pc;

/// How many repeated polls make a spin, rather than a coincidence in an ordinary loop.
const PATIENCE: u32 = 64;

#[derive(Default)]
pub struct SpinDetector {
    /// Hashes of the latest polls; a loop may poll several places.
    recent: [u64; 8],
    next: usize,
    repeats: u32,
}

impl SpinDetector {
    /// Takes an atomic or volatile read; true once the same ones keep giving the same values.
    pub fn observe(&mut self, pc: Pc, mask: Mask, addresses: &Lanes, values: &Lanes) -> bool {
        let hash = lanes::each(mask).fold(pc as u64, |hash, lane| {
            FxBuildHasher.hash_one((hash, addresses[lane], values[lane]))
        });
        if !self.recent.contains(&hash) {
            self.recent[self.next] = hash;
            self.next = (self.next + 1) % self.recent.len();
            return false;
        }
        self.repeats = (self.repeats + 1) % PATIENCE;
        self.repeats == 0
    }
}
