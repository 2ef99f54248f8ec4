//! Sums the samples of each instruction, and records the sums now and then.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplens_record::{Event, Frame, InstructionStalls, NameId, Stalls};

use super::cubins::Cubins;
use crate::driver;
use crate::session::Sink;

#[derive(Default)]
pub struct Totals {
    /// By cubin and name.
    functions: FxHashMap<u64, FxHashMap<String, Instructions>>,
    pub dropped: u64,
}

/// The samples for each offset and reason.
type Instructions = BTreeMap<u64, Vec<(NameId, u64)>>;

impl Totals {
    /// Samples of twins, and of the agent's other kernels, are left out.
    pub fn add(
        &mut self,
        (cubin, function, offset): (u64, &str, u64),
        samples: impl Iterator<Item = (NameId, u64)>,
    ) {
        if driver::is_own_cubin(cubin) {
            return;
        }
        let functions = self.functions.entry(cubin).or_default();
        let known = functions.entry(function.into()).or_default().entry(offset).or_default();
        for (reason, count) in samples {
            match known.iter_mut().find(|known| known.0 == reason) {
                Some(known) => known.1 += count,
                None => known.push((reason, count)),
            }
        }
    }

    /// Records all that has been added since the last time.
    pub fn record(&mut self, sink: &Sink, cubins: &Cubins) {
        for (cubin, functions) in self.functions.drain() {
            let cubin = cubins.get(cubin);
            let lines = cubin.as_ref().and_then(|cubin| cubin.lines());
            for (name, instructions) in functions {
                let instructions = instructions.into_iter().map(|(offset, samples)| {
                    let frames = lines.iter().flat_map(|lines| lines.frames(&name, offset));
                    let frames =
                        frames.map(|(file, line)| Frame { file: sink.writer.intern(file), line });
                    InstructionStalls { offset, frames: frames.collect(), samples }
                });
                let (function, instructions) = (sink.writer.intern(&name), instructions.collect());
                sink.record(Event::Stalls(Stalls { function, instructions }));
            }
        }
        if let dropped @ 1.. = std::mem::take(&mut self.dropped) {
            sink.record(Event::StallSampling { dropped });
        }
    }
}
