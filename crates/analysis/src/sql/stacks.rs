//! The views of stacks and of the binaries that they run through.

use itertools::Itertools;
use rusqlite::{Result, params};

use super::view::{Insert, Source, View, file_and_line};
use crate::Profile;
use crate::origins::FrameRole;
use crate::trace::used_stacks;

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
            for (depth, origin) in (0u32..).zip(profile.sources().frames(trace, stack)) {
                let kind = match origin.role {
                    FrameRole::Native => "native",
                    FrameRole::Python => "python",
                    FrameRole::Operator => "operator",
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
