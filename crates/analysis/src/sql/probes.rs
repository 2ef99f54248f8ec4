//! The views of what probes report beyond sums by line.

use rusqlite::{Result, ToSql, params};

use super::value::Unsigned;
use super::view::{Insert, Source, View};
use crate::Profile;
use crate::kernel::Kernel;

pub const VALUES: View = View {
    name: "probe_values",
    source: Source::Copied {
        columns: "process INT, call_id INT, kernel TEXT, name TEXT, aggregate TEXT, scope TEXT, key INT, \
                  bucket INT, file TEXT, line INT, value INT",
        fill: values,
    },
};

pub const RECORDS: View = View {
    name: "probe_records",
    source: Source::Copied {
        columns: "process INT, call_id INT, kernel TEXT, name TEXT, sequence INT, file TEXT, line INT, block INT, thread INT, \
                  value0 INT, value1 INT, value2 INT, value3 INT, value4 INT, value5 INT, value6 INT, value7 INT",
        fill: records,
    },
};

fn values(profile: &Profile, insert: Insert) -> Result<()> {
    for kernel in with_readings(profile) {
        for row in kernel.readings.values() {
            let (file, line) =
                row.location.map(|location| (&*location.file, location.line)).unzip();
            let (output, reading) = (row.output, row.data);
            let about = params![
                kernel.process,
                Unsigned(row.call.0),
                kernel.name,
                output.name,
                output.aggregate,
                output.scope
            ];
            insert(
                &[
                    about,
                    params![
                        reading.key.map(Unsigned),
                        reading.bucket,
                        file,
                        line,
                        reading.value.cast_signed()
                    ],
                ]
                .concat(),
            )?;
        }
    }
    Ok(())
}

/// Values keep their bits, so those from 2⁶³ on read as negative.
fn records(profile: &Profile, insert: Insert) -> Result<()> {
    for kernel in with_readings(profile) {
        for (sequence, row) in kernel.readings.records() {
            let (file, line) =
                row.location.map(|location| (&*location.file, location.line)).unzip();
            let values: [_; 8] = std::array::from_fn(|index| {
                row.data.values.get(index).map(|value| value.cast_signed())
            });
            let about = params![
                kernel.process,
                Unsigned(row.call.0),
                kernel.name,
                row.output.name,
                sequence,
                file,
                line
            ];
            let values = values.each_ref().map(|value| value as &dyn ToSql);
            insert(&[about, params![Unsigned(row.data.block), row.data.thread], &values].concat())?;
        }
    }
    Ok(())
}

/// Spares the analysis if no probe reported anything.
fn with_readings(profile: &Profile) -> &[Kernel] {
    let has_any = profile.traces.iter().any(|trace| !trace.probe_results.readings.is_empty());
    if has_any { &profile.analysis().kernels } else { &[] }
}
