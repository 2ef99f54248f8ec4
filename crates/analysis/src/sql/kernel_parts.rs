//! The views of a kernel's counts for each origin and each range.

use rusqlite::{Result, params};
use rustc_hash::FxHashMap;

use super::value::Unsigned;
use super::view::{Insert, Source, View, file_and_line};
use crate::Profile;
use crate::annotations::Enclosing;
use crate::kernel::parts;

pub const ORIGIN_METRICS: View = View {
    name: "origin_metrics",
    source: Source::Copied {
        columns: "process INT, kernel TEXT, file TEXT, line INT, launches INT, metric TEXT, value INT, estimated INT",
        fill: origin_metrics,
    },
};

pub const RANGE_METRICS: View = View {
    name: "range_metrics",
    source: Source::Copied {
        columns: "process INT, kernel TEXT, domain TEXT, name TEXT, launches INT, metric TEXT, value INT, estimated INT",
        fill: range_metrics,
    },
};

fn origin_metrics(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in profile.traces.iter() {
        let mut locations = FxHashMap::default();
        let divided = parts::divide(trace, |launch| {
            let locate = |&stack: &_| profile.sources().origin(trace, stack).location.clone();
            [locations.entry(trace.launch_stack(launch)).or_insert_with_key(locate).clone()]
        });
        for (kernel, location, part) in divided {
            let ((file, line), launches) = (file_and_line(&location), Unsigned(part.launches));
            for (metric, value) in part.totals {
                let value = Unsigned(value.round() as u64);
                insert(params![
                    trace.number,
                    kernel.demangled,
                    file,
                    line,
                    launches,
                    metric,
                    value,
                    part.estimated
                ])?;
            }
        }
    }
    Ok(())
}

fn range_metrics(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in profile.traces.iter().filter(|trace| !trace.annotations.ranges.is_empty()) {
        let mut enclosing = Enclosing::new(&trace.annotations);
        let divided = parts::divide(trace, |launch| {
            let call = trace.call_of(launch);
            call.map(|call| enclosing.labels(call.tid, call.time.start_ns)).unwrap_or_default()
        });
        for (kernel, label, part) in divided {
            let (label, launches) = (trace.annotations.labels.get(label), Unsigned(part.launches));
            for (metric, value) in part.totals {
                let value = Unsigned(value.round() as u64);
                insert(params![
                    trace.number,
                    kernel.demangled,
                    label.domain,
                    label.name,
                    launches,
                    metric,
                    value,
                    part.estimated
                ])?;
            }
        }
    }
    Ok(())
}
