//! The views of what probes report beyond sums by line.

use rusqlite::{Result, ToSql, params};

use super::views::{Insert, Unsigned, View};
use crate::Profile;

pub const VALUES: View = View {
    name: "probe_values",
    columns: "process INT, call_id INT, kernel TEXT, name TEXT, aggregate TEXT, scope TEXT, key INT, \
              bucket INT, file TEXT, line INT, value INT",
    fill: values,
};

pub const RECORDS: View = View {
    name: "probe_records",
    columns: "process INT, call_id INT, kernel TEXT, name TEXT, sequence INT, file TEXT, line INT, block INT, thread INT, \
              value0 INT, value1 INT, value2 INT, value3 INT, value4 INT, value5 INT, value6 INT, value7 INT",
    fill: records,
};

fn values(profile: &Profile, insert: Insert) -> Result<()> {
    for kernel in &profile.kernels {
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
    for kernel in &profile.kernels {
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
