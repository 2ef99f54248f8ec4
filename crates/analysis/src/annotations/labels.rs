//! The distinct labels of a process. A program may put a counter in its names, so there can be millions.

use std::hash::BuildHasher;

use bytemuck::{Pod, Zeroable};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use warplens_record::{CommunicationLibrary, CommunicationRole};

use crate::store::Column;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Label<'a> {
    /// Absent for the default domain.
    pub domain: Option<&'a str>,
    pub name: Option<&'a str>,
    /// ARGB.
    pub color: Option<u32>,
    /// 0 for none.
    pub category: u32,
    /// Present if it is no NVTX label, but a function of a communication library.
    pub communication: Option<(CommunicationLibrary, CommunicationRole)>,
}

impl Label<'_> {
    /// The role of the MPI function that it stands for.
    pub fn mpi_role(&self) -> Option<CommunicationRole> {
        self.communication.filter(|it| it.0 == CommunicationLibrary::Mpi).map(|(_, role)| role)
    }
}

/// Where a label's encoding is.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Extent {
    start: usize,
    end: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Labels {
    extents: Column<Extent>,
    encoded: Column<u8>,
}

impl Labels {
    pub fn get(&self, index: u32) -> Label<'_> {
        postcard::from_bytes(self.bytes(index)).unwrap_or_default()
    }

    /// By index.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Label<'_>> {
        (0..self.extents.len() as u32).map(|index| self.get(index))
    }

    fn bytes(&self, index: u32) -> &[u8] {
        let Extent { start, end } = self.extents[index as usize];
        &self.encoded[start..end]
    }

    fn append(&mut self, bytes: &[u8]) -> Extent {
        let start = self.encoded.len();
        self.encoded.extend_from_slice(bytes);
        Extent { start, end: self.encoded.len() }
    }
}

#[derive(Default)]
pub struct LabelInterner {
    pub labels: Labels,
    /// Each with half of its hash, so that the table can grow without reading a label.
    indices: HashTable<(u32, u32)>,
    buffer: Vec<u8>,
}

impl LabelInterner {
    pub fn intern(&mut self, label: Label) -> u32 {
        let Self { labels, indices, buffer } = self;
        buffer.clear();
        let _ = postcard::to_io(&label, &mut *buffer);
        let half = FxBuildHasher.hash_one(&buffer) as u32;
        let widen = |half: u32| u64::from(half) << 32 | u64::from(half);
        let is_same = |&(index, other): &(u32, u32)| other == half && labels.bytes(index) == buffer;
        let entry = indices.entry(widen(half), is_same, |&(_, half)| widen(half));
        let add = || {
            let extent = labels.append(buffer);
            labels.extents.push(extent);
            (labels.extents.len() as u32 - 1, half)
        };
        entry.or_insert_with(add).get().0
    }

    /// An index for a label that [`Self::define`] gives later.
    pub fn reserve(&mut self) -> u32 {
        self.labels.extents.push(Extent::zeroed());
        self.labels.extents.len() as u32 - 1
    }

    pub fn define(&mut self, index: u32, label: Label) {
        self.labels.extents[index as usize] =
            self.labels.append(&postcard::to_stdvec(&label).unwrap_or_default());
    }
}
