//! The view of device memory.

use rusqlite::{Result, params};
use rustc_hash::FxHashMap;
use warplens_record::CallId;
use warplens_record::data::{Change, MemoryKind};

use super::value::Unsigned;
use super::view::{Insert, Source, View, file_and_line};
use crate::Profile;
use crate::store::Column;
use crate::trace::Trace;

pub const ALLOCATIONS: View = View {
    name: "allocations",
    source: Source::Copied {
        columns: "process INT, device INT, bytes INT, start_ns INT, end_ns INT, file TEXT, line INT, \
                  kind TEXT, call_id INT, stack_id INT",
        fill: allocations,
    },
};

fn allocations(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in profile.traces.iter() {
        let time = |call: Option<CallId>| Some(trace.call(call?)?.time);
        for (change, &freed_by) in trace.motion.memory.iter().zip(&frees(trace)) {
            let Some(allocation) = change.change.allocation() else { continue };
            let kind = match allocation.kind {
                MemoryKind::Device => "device",
                MemoryKind::Managed => "managed",
                MemoryKind::Pool => "pool",
                MemoryKind::Virtual => "virtual",
                MemoryKind::PinnedHost => continue,
            };
            let origin = profile.sources().origin(trace, allocation.stack);
            let (file, line) = file_and_line(&origin.location);
            insert(params![
                trace.number,
                allocation.device,
                Unsigned(allocation.bytes),
                time(Some(change.call)).map(|time| Unsigned(time.start_ns)),
                time(freed_by).map(|time| Unsigned(time.end_ns)),
                file,
                line,
                kind,
                Unsigned(change.call.0),
                allocation.stack.map(|stack| stack.0),
            ])?;
        }
    }
    Ok(())
}

/// For each change that allocates, the call that freed that memory.
fn frees(trace: &Trace) -> Column<Option<CallId>> {
    let changes = &trace.motion.memory;
    let (mut frees, mut live) = (Column::filled(None, changes.len()), FxHashMap::default());
    for (position, change) in changes.iter().enumerate() {
        match change.change {
            Change::Allocated(_) => _ = live.insert(change.address, position),
            Change::Freed => {
                live.remove(&change.address)
                    .into_iter()
                    .for_each(|it| frees[it] = Some(change.call));
            }
            Change::Filled { .. } => {}
        }
    }
    frees
}
