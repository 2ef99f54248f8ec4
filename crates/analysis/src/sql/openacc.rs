//! The views of OpenACC.

use rusqlite::{Result, params};
use warplens_record::Direction;
use warplens_record::data::ConstructKind;

use super::value::Unsigned;
use super::view::{Insert, Source, View, file_and_line};
use crate::Profile;
use crate::motion::{ConstructRun, VariableMove};

pub const CONSTRUCTS: View = View {
    name: "constructs",
    source: Source::Copied {
        columns: "process INT, tid INT, kind TEXT, implicit INT, file TEXT, line INT, function TEXT, \
                  start_ns INT, end_ns INT, duration_ns INT, queue INT, address TEXT",
        fill: constructs,
    },
};

pub const DATA_MOTION: View = View {
    name: "data_motion",
    source: Source::Copied {
        columns: "process INT, variable TEXT, direction TEXT, bytes INT, implicit INT, file TEXT, \
                  line INT, time_ns INT, tid INT, function TEXT, predicted INT, call_id INT, address TEXT",
        fill: data_motion,
    },
};

fn constructs(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in profile.traces.iter() {
        for &ConstructRun { tid, time, stack, construct } in &trace.motion.constructs {
            let origin = profile.sources().origin(trace, stack);
            let (file, line) = file_and_line(&origin.location);
            let kind = match construct.kind {
                ConstructKind::Compute => "compute",
                ConstructKind::EnterData => "enter_data",
                ConstructKind::ExitData => "exit_data",
                ConstructKind::Update => "update",
                ConstructKind::Wait => "wait",
            };
            insert(params![
                trace.number,
                tid,
                kind,
                construct.implicit,
                file,
                line,
                origin.function,
                Unsigned(time.start_ns),
                Unsigned(time.end_ns),
                Unsigned(time.duration_ns().saturating_sub(construct.overhead_ns)),
                construct.queue,
                origin.address,
            ])?;
        }
    }
    Ok(())
}

fn data_motion(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in profile.traces.iter() {
        for row @ VariableMove { tid, time_ns, moved, .. } in &trace.motion.moves {
            let (origin, variable) = profile.sources().moved(trace, row);
            let (file, line) = file_and_line(&origin.location);
            insert(params![
                trace.number,
                variable,
                if moved.direction == Direction::ToHost { "to_host" } else { "to_device" },
                moved.bytes.map(Unsigned),
                origin.is_implicit(moved),
                file,
                line,
                time_ns.map(Unsigned),
                tid,
                origin.function,
                time_ns.is_none(),
                moved.call.map(|call| Unsigned(call.0)),
                origin.address,
            ])?;
        }
    }
    Ok(())
}
