//! The rows of the views of what the program said through NVTX.

use rusqlite::{Result, ToSql, params};
use warplens_record::{Label, Named, Payload};

use super::views::{Insert, Unsigned};
use crate::Profile;
use crate::annotations::tasks::STATES;
use crate::annotations::{GpuWork, Occurrence};
use crate::trace::Trace;

/// Starts each row with the columns that ranges and marks share.
struct Rows<'a> {
    trace: &'a Trace,
    /// By label.
    category_names: Vec<Option<&'a String>>,
}

impl<'a> Rows<'a> {
    fn new(trace: &'a Trace) -> Self {
        let name = |label: &Label| {
            let category = Named::Category { domain: label.domain.clone(), number: label.category };
            trace.annotations.names.get(&category)
        };
        Self { trace, category_names: trace.annotations.labels.iter().map(name).collect() }
    }

    fn insert(
        &self,
        insert: Insert,
        at: &Occurrence,
        times: &[&dyn ToSql],
        own: &[&dyn ToSql],
    ) -> Result<()> {
        let label = self.trace.annotations.label(at);
        let payload: &dyn ToSql = match &self.trace.annotations.payload(at) {
            None => &None::<i64>,
            Some(Payload::Unsigned(value)) => &Unsigned(*value),
            Some(Payload::Signed(value)) => &{ *value },
            Some(Payload::Real(value)) => &{ *value },
        };
        let category = Some(label.category).filter(|&number| number != 0);
        let category_name = self.category_names[at.label as usize];
        let place = params![self.trace.number, at.tid, label.domain, label.name];
        let details: [&dyn ToSql; 4] = [&label.color, payload, &category, &category_name];
        insert(&[place, times, &details, own].concat())
    }
}

pub fn ranges(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in &profile.traces {
        let (rows, work) = (Rows::new(trace), GpuWork::new(trace));
        for range in &trace.annotations.ranges {
            let (start, inside) = (Unsigned(range.start.time_ns), work.inside(range));
            let end = range.time().map(|time| Unsigned(time.end_ns));
            let (launches, gpu) = (Unsigned(inside.launches), inside.known_gpu_ns().map(Unsigned));
            let estimated = inside.estimated + inside.with_probes > 0;
            rows.insert(
                insert,
                &range.start,
                params![start, end],
                params![launches, gpu, estimated],
            )?;
        }
    }
    Ok(())
}

pub fn marks(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in &profile.traces {
        let rows = Rows::new(trace);
        for mark in &trace.annotations.marks {
            rows.insert(insert, mark, params![Unsigned(mark.time_ns)], &[])?;
        }
    }
    Ok(())
}

fn names(profile: &Profile) -> impl Iterator<Item = (u32, &Named, &String)> {
    let traces = profile.traces.iter();
    traces.flat_map(|trace| {
        trace.annotations.names.iter().map(|(named, name)| (trace.number, named, name))
    })
}

pub fn threads(profile: &Profile, insert: Insert) -> Result<()> {
    names(profile).try_for_each(|(process, named, name)| match named {
        Named::Thread(tid) => insert(params![process, tid, name]),
        _ => Ok(()),
    })
}

pub fn streams(profile: &Profile, insert: Insert) -> Result<()> {
    names(profile).try_for_each(|(process, named, name)| match named {
        Named::Stream { id, .. } => insert(params![process, id, name]),
        _ => Ok(()),
    })
}

pub fn task_states(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in &profile.traces {
        for task in &trace.tasks {
            for (state, name) in STATES {
                let (threads, time) = (Unsigned(task.threads), Unsigned(task.time_ns(state)));
                insert(params![trace.number, task.name, threads, name, time, task.share(state)])?;
            }
        }
    }
    Ok(())
}

pub fn task_queues(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in &profile.traces {
        for task in &trace.tasks {
            for &(time_ns, size) in &task.queue {
                insert(params![trace.number, task.name, Unsigned(time_ns), Unsigned(size)])?;
            }
        }
    }
    Ok(())
}
