//! Saves a recording's source lines without analysing it, in memory that does not grow with the run.

use std::path::Path;

use rustc_hash::FxHashSet;
use warplens_record::data::DataEvent;
use warplens_record::{Event, Header, OpenError, Recording, Timed};

use crate::code::save_files;
use crate::motion::Sources;
use crate::source::locate;
use crate::trace::Trace;

/// A static variable is known by its address, so this many buffers are told apart.
const MAX_BUFFERS: usize = 1 << 16;

/// The binaries and sources of a run may change before its recording is first read. Returns a line
/// if they could not be saved.
pub fn keep_sources(directory: &Path) -> Result<Option<String>, OpenError> {
    let Recording { streams, .. } = Recording::open(directory)?;
    let (mut traces, mut counted) = (Vec::new(), Vec::new());
    for (number, stream) in (1..).zip(&streams) {
        // One event of each place in the program is enough to look that place up.
        let (mut constructs, mut moves, mut copies, mut allocations): (
            FxHashSet<_>,
            FxHashSet<_>,
            FxHashSet<_>,
            FxHashSet<_>,
        ) = Default::default();
        let mut callers = FxHashSet::default();
        let is_wanted = |event: &Event| match event {
            Event::Name { .. } | Event::Sites(_) | Event::Stack(_) | Event::Module(_) => true,
            Event::GeneratedFile(_) | Event::Allocator(_) => true,
            Event::Timed(header, Timed::Call(_) | Timed::Sample { .. }) => {
                header.stack.is_some() && callers.insert(header.stack)
            }
            Event::Timed(header, Timed::Construct(_)) => constructs.insert(header.stack),
            Event::Timed(Header { stack, .. }, Timed::Move(moved))
            | Event::Data(DataEvent::PredictedMove { stack, moved }) => {
                moves.insert((*stack, moved.variable, moved.direction))
            }
            Event::Data(DataEvent::Copy(it)) => {
                let host = (copies.len() < MAX_BUFFERS).then_some(it.host);
                copies.insert((it.stack, it.purpose, it.direction, host))
            }
            Event::Data(DataEvent::Memory(it)) => {
                allocations.insert(it.change.allocation().map(|it| it.stack))
            }
            _ => false,
        };
        let trace = Trace::read_only(number, stream, is_wanted);
        let sites = trace.probe_results.sites.values().flat_map(|list| &list.sites);
        counted.extend(sites.filter_map(|site| Some(locate(&site.frames, &trace.names)?.file)));
        traces.push(trace);
    }
    let mut sources = Sources::open(directory);
    traces.iter().for_each(|trace| sources.look_up_buffers(trace));
    save_files(&mut sources, &traces, Vec::new(), counted, None);
    Ok(sources.failure)
}
