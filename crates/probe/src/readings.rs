//! What a launch's probes found, beyond the sums by source line.

use crate::buffers::RECORD_HEADER;
use crate::language::{Aggregate, Buffer, Scope};
use crate::layout::{Cell, Layout, Slot, Source, sum};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Readings {
    /// Sums and buckets that stayed zero are left out.
    pub values: Vec<Reading>,
    /// In the order that they were made.
    pub records: Vec<Record>,
    /// What could not be kept, as a plural noun phrase, and how often.
    pub dropped: Vec<(&'static str, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    /// Indices into [`Layout::outputs`] and [`Layout::places`].
    pub output: usize,
    pub place: Option<usize>,
    /// The number of the site, basic block, block, multiprocessor or word.
    pub key: Option<u64>,
    /// In a histogram, how many bits the values had.
    pub bucket: Option<u8>,
    pub value: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub output: usize,
    pub place: usize,
    pub block: u64,
    pub thread: u32,
    pub values: Vec<u64>,
}

impl Record {
    /// A record's first word. It is never zero.
    pub(crate) fn tag(output: usize, place: usize, length: usize) -> u64 {
        1 << 63 | (place as u64) << 32 | (output as u64) << 8 | length as u64
    }

    fn read(words: &[u64]) -> Option<Self> {
        let (&[tag @ 1..=u64::MAX, block, thread], values) =
            words.split_first_chunk::<{ RECORD_HEADER as usize }>()?
        else {
            return None;
        };
        let (output, place) = ((tag as u32 >> 8) as usize, (tag << 1 >> 33) as usize);
        Some(Self {
            output,
            place,
            block,
            thread: thread as u32,
            values: values.get(..usize::from(tag as u8))?.to_vec(),
        })
    }
}

impl Layout {
    /// `memory` is the launch's, as it was left.
    pub fn read(&self, totals: &[u64], memory: &[u64]) -> Readings {
        let mut values = Vec::new();
        let (sums, maxima) = totals.split_at(self.slots);
        for (cell, source) in &self.cells {
            match *source {
                Source::Terms(ref terms) => self.read_cell(*cell, &[sum(terms, sums)], &mut values),
                Source::Slot(Slot(slot)) => {
                    let is_histogram = self.outputs[cell.output].aggregate == Aggregate::Histogram;
                    self.read_cell(
                        *cell,
                        &(if is_histogram { sums } else { maxima })[slot as usize..],
                        &mut values,
                    );
                }
            }
        }
        for table in [Scope::Multiprocessor, Scope::Block].map(|scope| self.buffers.table(scope)) {
            let rows = memory[table.start as usize..].chunks_exact(table.width.max(1) as usize);
            for (row, key) in rows.zip(0..table.rows) {
                for &(output, column) in &table.columns {
                    self.read_cell(
                        Cell { output, key: Some(key), place: None },
                        &row[column as usize..],
                        &mut values,
                    );
                }
            }
        }
        for (index, probe) in self.buffers.probes.iter().enumerate() {
            let (Some(output), range) =
                (probe.global_output, self.buffers.range(index, Buffer::Global))
            else {
                continue;
            };
            let words = memory[range.start as usize..range.end as usize]
                .iter()
                .zip(0..)
                .filter(|(word, _)| **word != 0);
            values.extend(words.map(|(&value, key)| Reading {
                output,
                place: None,
                key: Some(key),
                bucket: None,
                value,
            }));
        }

        let table = &self.buffers.records;
        let rows = memory[table.start as usize..]
            .chunks_exact(table.width.max(1) as usize)
            .take(table.rows as usize);
        let is_ours = |record: &Record| {
            record.output < self.outputs.len() && record.place < self.places.len()
        };
        let dropped = [
            ("probe accesses outside their buffers", Slot::DROPPED_ACCESSES),
            ("probe records past the buffer's end", Slot::DROPPED_RECORDS),
            ("probe loops that were cut short", Slot::CUT_LOOPS),
        ];
        let dropped = dropped
            .map(|(what, slot)| (what, sums[slot.0 as usize]))
            .into_iter()
            .filter(|&(_, count)| count > 0);
        Readings {
            values,
            records: rows.map_while(Record::read).filter(is_ours).collect(),
            dropped: dropped.collect(),
        }
    }

    /// Zero means that nothing was given, so a maximum is kept plus one and a minimum inverted.
    fn read_cell(
        &self,
        Cell { output, key, place }: Cell,
        words: &[u64],
        values: &mut Vec<Reading>,
    ) {
        let aggregate = self.outputs[output].aggregate;
        for (&word, index) in
            words[..aggregate.words() as usize].iter().zip(0..).filter(|(word, _)| **word != 0)
        {
            let value = match aggregate {
                Aggregate::Maximum => word - 1,
                Aggregate::Minimum => !word,
                _ => word,
            };
            values.push(Reading {
                output,
                place,
                key,
                bucket: (aggregate == Aggregate::Histogram).then_some(index),
                value,
            });
        }
    }
}
