//! A whole recording, read and analysed.

use std::path::Path;

use warplens_record::{Damage, Manifest, OpenError, Recording};

use crate::code;
use crate::findings::{self, Check, Evidence, Finding};
use crate::kernel::{self, Kernel};
use crate::motion::Sources;
use crate::trace::Trace;

pub struct Profile {
    pub(crate) manifest: Option<Manifest>,
    pub(crate) traces: Vec<Trace>,
    /// A kernel appears once for each process that launched it.
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) checks: Vec<Check>,
    pub(crate) sources: Sources,
    pub(crate) damage: Vec<Damage>,
    /// A line for each process whose last events are still in its spool.
    pub(crate) unsalvaged: Vec<String>,
}

impl Profile {
    /// Salvages what killed processes left, then reads whatever is readable.
    pub fn open(directory: &Path) -> Result<Self, OpenError> {
        let unsalvaged = warplens_record::salvage(directory);
        let Recording { manifest, streams, mut damage } = Recording::open(directory)?;
        let (mut traces, mut kernels) = (Vec::new(), Vec::new());
        for (number, stream) in (1..).zip(&streams) {
            let (mut trace, samples) = Trace::read(number, stream, &mut damage);
            trace.emulated = manifest.as_ref().is_some_and(|manifest| manifest.emulated);
            kernels.extend(kernel::of_process(&trace, &samples));
            traces.push(trace);
        }
        let sources = Sources::open(directory);
        let (findings, checks) =
            findings::run_rules(&Evidence::new(&traces, &kernels, &sources, manifest.as_ref()));
        let mut profile =
            Self { manifest, traces, kernels, findings, checks, sources, damage, unsalvaged };
        code::keep_sources(&mut profile);
        Ok(profile)
    }

    pub(crate) fn is_emulated(&self) -> bool {
        self.manifest.as_ref().is_some_and(|manifest| manifest.emulated)
    }
}
