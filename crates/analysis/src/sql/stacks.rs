//! The views of stacks and of the binaries that they run through.

use std::collections::BTreeSet;

use itertools::Itertools;
use rusqlite::{Result, params};
use warplens_record::{FrameKind, StackId};

use super::view::{Insert, Source, View, file_and_line};
use crate::Profile;
use crate::trace::Trace;

pub const FRAMES: View = View {
    name: "frames",
    source: Source::Copied {
        columns: "process INT, stack_id INT, depth INT, kind TEXT, function TEXT, file TEXT, line INT, \
                  address TEXT",
        fill: frames,
    },
};

pub const MODULES: View = View {
    name: "modules",
    source: Source::Copied { columns: "process INT, path TEXT, build_id TEXT", fill: modules },
};

fn frames(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in profile.traces.iter() {
        for stack in used_stacks(trace) {
            let frames =
                trace.stacks.frames(stack).filter_map(|it| profile.sources().frame(trace, it));
            for (depth, (kind, origin)) in (0u32..).zip(frames) {
                let kind = match kind {
                    FrameKind::Native => "native",
                    FrameKind::Python => "python",
                    FrameKind::Operator => "operator",
                };
                let (file, line) = file_and_line(&origin.location);
                insert(params![
                    trace.number,
                    stack.0,
                    depth,
                    kind,
                    origin.function,
                    file,
                    line,
                    origin.address
                ])?;
            }
        }
    }
    Ok(())
}

/// The other stacks of the table are only the outer parts of these.
fn used_stacks(trace: &Trace) -> BTreeSet<StackId> {
    let (motion, series, mut used) = (&trace.motion, &trace.series, BTreeSet::new());
    used.extend(trace.signatures.values().iter().filter_map(|call| call.stack));
    used.extend(motion.constructs.iter().filter_map(|run| run.stack));
    used.extend(motion.copies.iter().filter_map(|copy| copy.stack));
    used.extend(motion.memory.iter().filter_map(|it| it.change.allocation()?.stack));
    used.extend(series.spans.iter().filter_map(|span| span.stack));
    used.extend(series.samples.iter().filter_map(|sample| sample.stack));
    used
}

fn modules(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in profile.traces.iter() {
        for module in trace.stacks.modules.values().sorted_by_key(|module| module.id.0) {
            let digits = module.build_id.iter().map(|byte| format!("{byte:02x}")).join("");
            let build_id = Some(digits).filter(|digits| !digits.is_empty());
            insert(params![trace.number, trace.names.text(module.path), build_id])?;
        }
    }
    Ok(())
}
