//! The views of where calls and kernels come from, of operators, and of who holds device memory.

use rusqlite::{Result, params};
use rustc_hash::FxHashMap;
use warplens_record::{CallClass, StackId};

use super::value::Unsigned;
use super::view::{Insert, Source, View, file_and_line};
use crate::Profile;
use crate::origins::operator::{self, OperatorCall};
use crate::origins::{Holder, Limit};
use crate::source::Location;
use crate::trace::Trace;

pub const ORIGINS: View = View {
    name: "origins",
    source: Source::Copied {
        columns: "process INT, call_id INT, stack_id INT, file TEXT, line INT, operator TEXT, backward INT, \
                  shapes TEXT, estimated INT",
        fill: origins,
    },
};

pub const KERNEL_SOURCES: View = View {
    name: "kernel_sources",
    source: Source::Copied {
        columns: "process INT, call_id INT, kernel TEXT, start_ns INT, end_ns INT, stack_id INT, file TEXT, \
                  line INT, operator TEXT, backward INT, shapes TEXT",
        fill: kernel_sources,
    },
};

pub const OPERATORS: View = View {
    name: "operators",
    source: Source::Stored {
        columns: "process INT, name TEXT, shapes TEXT, file TEXT, line INT, count INT, gpu_ns INT, flops INT, \
                  bytes INT, types TEXT, strides TEXT, backward INT, label TEXT, layer TEXT, bound_by TEXT, \
                  share_of_peak REAL, estimated INT",
        fill: operators,
    },
};

pub const MEMORY_HOLDERS: View = View {
    name: "memory_holders",
    source: Source::Stored {
        columns: "process INT, device INT, occasion TEXT, total_bytes INT, file TEXT, line INT, bytes INT",
        fill: memory_holders,
    },
};

#[derive(Default)]
struct Described<'a> {
    location: Option<Location>,
    operator: Option<&'a str>,
    shapes: Option<String>,
    is_backward: Option<bool>,
}

/// Describes each stack of a process once.
struct Descriptions<'a> {
    profile: &'a Profile,
    trace: &'a Trace,
    known: FxHashMap<Option<StackId>, Described<'a>>,
}

impl<'a> Descriptions<'a> {
    fn of(&mut self, stack: Option<StackId>) -> &Described<'a> {
        let Self { profile, trace, known } = self;
        known.entry(stack).or_insert_with(|| {
            let call = stack.and_then(|stack| OperatorCall::of(trace, stack));
            Described {
                location: profile.sources().origin(trace, stack).location.clone(),
                operator: call.as_ref().map(OperatorCall::name),
                shapes: call.map(|call| operator::shapes(call.operator)),
                is_backward: stack.map(|stack| operator::is_backward(trace, stack)),
            }
        })
    }
}

fn origins(profile: &Profile, insert: Insert) -> Result<()> {
    use CallClass::{Allocate, Copy, Fill, Free, GraphLaunch, Launch, Wait};
    for trace in profile.traces.iter() {
        let mut descriptions = Descriptions { profile, trace, known: FxHashMap::default() };
        for call in trace.calls_where(|it| {
            matches!(it.class, Launch | GraphLaunch | Copy | Fill | Allocate | Free | Wait)
        }) {
            let signature = trace.signature(call);
            let described = descriptions.of(signature.stack);
            let (file, line) = file_and_line(&described.location);
            insert(params![
                trace.number,
                Unsigned(call.id.0),
                signature.stack.map(|stack| stack.0),
                file,
                line,
                described.operator,
                described.is_backward,
                described.shapes,
                signature.is_stack_carried,
            ])?;
        }
    }
    Ok(())
}

fn kernel_sources(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in profile.traces.iter() {
        let mut descriptions = Descriptions { profile, trace, known: FxHashMap::default() };
        for launch in &trace.launches {
            let stack = trace.launch_stack(launch);
            let described = descriptions.of(stack);
            let (file, line) = file_and_line(&described.location);
            insert(params![
                trace.number,
                launch.call().map(|call| Unsigned(call.0)),
                trace.kernel_name(launch).demangled,
                launch.time().map(|time| Unsigned(time.start_ns)),
                launch.time().map(|time| Unsigned(time.end_ns)),
                stack.map(|stack| stack.0),
                file,
                line,
                described.operator,
                described.is_backward,
                described.shapes,
            ])?;
        }
    }
    Ok(())
}

fn operators(profile: &Profile, insert: Insert) -> Result<()> {
    for row in profile.origins().iter().filter(|row| row.operator.is_some()) {
        let (file, line) = file_and_line(&row.location);
        let bound_by = row.speed.map(|speed| match speed.limit {
            Limit::Arithmetic => "arithmetic",
            Limit::Memory => "memory",
        });
        insert(params![
            row.process,
            row.operator,
            row.shapes,
            file,
            line,
            Unsigned(row.count),
            row.gpu_ns.map(Unsigned),
            row.flops,
            row.bytes,
            row.types,
            row.strides,
            row.backward,
            row.label,
            row.layer,
            bound_by,
            row.speed.and_then(|speed| speed.share),
            row.estimated,
        ])?;
    }
    Ok(())
}

fn memory_holders(profile: &Profile, insert: Insert) -> Result<()> {
    for memory in profile.device_memory() {
        let mut add = |occasion: &str, total_bytes, holders: &[Holder]| {
            holders.iter().try_for_each(|holder| {
                let (file, line) = file_and_line(&holder.location);
                let (total, bytes) = (Unsigned(total_bytes), Unsigned(holder.bytes));
                insert(params![memory.process, memory.device, occasion, total, file, line, bytes])
            })
        };
        add("peak", memory.peak_bytes, &memory.holders)?;
        if let Some(failure) = &memory.out_of_memory {
            add("out_of_memory", failure.used_bytes, &failure.holders)?;
            add("refused", failure.used_bytes, std::slice::from_ref(&failure.request))?;
        }
    }
    Ok(())
}
