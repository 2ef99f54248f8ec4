//! The columns and rows of each view. `docs/sql.md` describes them.

use rusqlite::types::Assign;
use rusqlite::{Result, ToSql, params};
use warplens_record::{Direction, Exit, TransferKind};

use super::annotations;
use crate::Profile;
use crate::source::Location;
use crate::trace::Operation;

pub type Insert<'a> = &'a mut dyn FnMut(&[&dyn ToSql]) -> Result<()>;

pub struct View {
    pub name: &'static str,
    pub columns: &'static str,
    pub fill: fn(&Profile, Insert) -> Result<()>,
}

/// The columns of [`insert_operation`], then the given ones.
macro_rules! operation_columns {
    ($own:literal) => {
        concat!("process INT, call_id INT, device INT, stream INT, ", $own)
    };
}

pub const VIEWS: &[View] = &[
    View {
        name: "processes",
        columns: "process INT, pid INT, host TEXT, rank INT, command TEXT, start_ns INT, \
                  end_ns INT, start_unix_ns INT",
        fill: processes,
    },
    View {
        name: "calls",
        columns: "process INT, call_id INT, tid INT, name TEXT, start_ns INT, end_ns INT, status INT",
        fill: calls,
    },
    View {
        name: "kernels",
        columns: operation_columns!(
            "name TEXT, start_ns INT, end_ns INT, probed INT, mangled_name TEXT, \
             grid_x INT, grid_y INT, grid_z INT, block_x INT, block_y INT, block_z INT, \
             registers INT, static_shared_bytes INT, dynamic_shared_bytes INT, local_bytes INT, \
             resident_blocks INT, estimated_ns INT"
        ),
        fill: kernels,
    },
    View {
        name: "copies",
        columns: operation_columns!("direction TEXT, bytes INT, start_ns INT, end_ns INT"),
        fill: copies,
    },
    View {
        name: "memsets",
        columns: operation_columns!("bytes INT, start_ns INT, end_ns INT"),
        fill: memsets,
    },
    super::openacc::CONSTRUCTS,
    super::openacc::DATA_MOTION,
    View {
        name: "kernel_metrics",
        columns: "process INT, kernel TEXT, metric TEXT, value INT, estimated INT, partly_counted INT",
        fill: kernel_metrics,
    },
    View {
        name: "line_metrics",
        columns: "process INT, kernel TEXT, file TEXT, line INT, metric TEXT, value INT, estimated INT",
        fill: line_metrics,
    },
    View {
        name: "findings",
        columns: "position INT, kind TEXT, kernel TEXT, variable TEXT, file TEXT, line INT, \
                  saving_ns INT, advice TEXT, process INT, evidence TEXT",
        fill: findings,
    },
    View { name: "skipped", columns: "kernel TEXT, reason TEXT, process INT", fill: skipped },
    super::probes::VALUES,
    super::probes::RECORDS,
    View {
        name: "ranges",
        columns: "process INT, tid INT, domain TEXT, name TEXT, start_ns INT, end_ns INT, color INT, \
                  payload, category INT, category_name TEXT, launches INT, gpu_ns INT, estimated INT",
        fill: annotations::ranges,
    },
    View {
        name: "marks",
        columns: "process INT, tid INT, domain TEXT, name TEXT, time_ns INT, color INT, payload, \
                  category INT, category_name TEXT",
        fill: annotations::marks,
    },
    View {
        name: "threads",
        columns: "process INT, tid INT, name TEXT",
        fill: annotations::threads,
    },
    View {
        name: "streams",
        columns: "process INT, stream INT, name TEXT",
        fill: annotations::streams,
    },
    View {
        name: "ranks",
        columns: "rank INT, host TEXT, processes INT, wall_ns INT, mpi_ns INT, gpu_busy_ns INT, \
                  launches INT, copied_bytes INT, exit_code INT, signal INT, estimated_launches INT",
        fill: ranks,
    },
    View {
        name: "task_states",
        columns: "process INT, task TEXT, threads INT, state TEXT, time_ns INT, share REAL",
        fill: annotations::task_states,
    },
    View {
        name: "task_queues",
        columns: "process INT, task TEXT, time_ns INT, size INT",
        fill: annotations::task_queues,
    },
];

/// SQLite's integers are signed, so the few that do not fit become reals.
pub struct Unsigned(pub u64);

impl ToSql for Unsigned {
    fn to_sql(&self, target: Assign) -> Result<()> {
        match i64::try_from(self.0) {
            Ok(integer) => integer.to_sql(target),
            Err(_) => (self.0 as f64).to_sql(target),
        }
    }
}

fn insert_operation<Work>(
    insert: Insert,
    process: u32,
    operation: &Operation<Work>,
    own: &[&dyn ToSql],
) -> Result<()> {
    let call = operation.call().map(|call| Unsigned(call.0));
    insert(&[params![process, call, operation.device(), operation.stream()], own].concat())
}

fn times<Work>(operation: &Operation<Work>) -> (Option<Unsigned>, Option<Unsigned>) {
    operation.time().map(|time| (Unsigned(time.start_ns), Unsigned(time.end_ns))).unzip()
}

pub fn file_and_line(location: &Option<Location>) -> (Option<&str>, Option<u32>) {
    location.as_ref().map(|location| (&*location.file, location.line)).unzip()
}

fn processes(profile: &Profile, insert: Insert) -> Result<()> {
    profile.traces.iter().try_for_each(|trace| {
        let process = &trace.process;
        let (start, end) = (Unsigned(process.start_ns), trace.end_ns.map(Unsigned));
        let (command, unix) = (process.command.join(" "), Unsigned(process.start_unix_ns));
        insert(params![
            trace.number,
            process.pid,
            process.host,
            process.rank,
            command,
            start,
            end,
            unix
        ])
    })
}

fn ranks(profile: &Profile, insert: Insert) -> Result<()> {
    profile.ranks().into_iter().filter(|row| row.rank.is_some()).try_for_each(|row| {
        let (code, signal) = match row.exit {
            Some(Exit::Code(code)) => (Some(code), None),
            Some(Exit::Signal(signal)) => (None, Some(signal)),
            None => (None, None),
        };
        insert(params![
            row.rank,
            row.host,
            Unsigned(row.processes.len() as u64),
            row.wall_ns.map(Unsigned),
            row.mpi_ns.map(Unsigned),
            row.gpu_busy_ns.map(Unsigned),
            Unsigned(row.launches as u64),
            Unsigned(row.copied_bytes),
            code,
            signal,
            Unsigned(row.estimated_launches as u64),
        ])
    })
}

fn calls(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in &profile.traces {
        for call in &trace.calls {
            let (id, name) = (Unsigned(call.id.0), trace.names.text(call.name));
            let (start, end) = (Unsigned(call.time.start_ns), Unsigned(call.time.end_ns));
            insert(params![trace.number, id, call.tid, name, start, end, call.status])?;
        }
    }
    Ok(())
}

fn kernels(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in &profile.traces {
        for launch in &trace.launches {
            let (name, setup) = (trace.kernel_name(launch), trace.setup(launch));
            let ((start, end), shape) = (times(launch), setup.shape);
            let own = params![
                name.demangled,
                start,
                end,
                setup.probed,
                name.mangled,
                shape.grid[0],
                shape.grid[1],
                shape.grid[2],
                shape.block[0],
                shape.block[1],
                shape.block[2],
                setup.resources.filter(|_| !trace.emulated).map(|resources| resources.registers),
                setup.resources.map(|resources| resources.static_shared_bytes),
                shape.dynamic_shared_bytes,
                setup.resources.map(|resources| resources.local_bytes),
                setup.resident_blocks.filter(|_| !trace.emulated),
                setup.estimated_ns.map(Unsigned),
            ];
            insert_operation(insert, trace.number, launch, own)?;
        }
    }
    Ok(())
}

fn copies(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in &profile.traces {
        for transfer in &trace.transfers {
            let (TransferKind::Copy(direction), bytes) = transfer.work else { continue };
            let direction = match direction {
                Direction::ToDevice => "to_device",
                Direction::ToHost => "to_host",
                Direction::OnDevice => "on_device",
                Direction::Peer => "peer",
                Direction::OnHost => continue,
            };
            let (start, end) = times(transfer);
            insert_operation(
                insert,
                trace.number,
                transfer,
                params![direction, Unsigned(bytes), start, end],
            )?;
        }
    }
    Ok(())
}

fn memsets(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in &profile.traces {
        for transfer in &trace.transfers {
            let (TransferKind::Memset, bytes) = transfer.work else { continue };
            let (start, end) = times(transfer);
            insert_operation(insert, trace.number, transfer, params![Unsigned(bytes), start, end])?;
        }
    }
    Ok(())
}

fn kernel_metrics(profile: &Profile, insert: Insert) -> Result<()> {
    for kernel in &profile.kernels {
        let Some(metrics) = &kernel.metrics else { continue };
        let partly = !metrics.uncounted.is_empty();
        for (ratio, value) in kernel.readings.ratio_values(metrics) {
            insert(params![kernel.process, kernel.name, ratio, value, metrics.estimated, partly])?;
        }
        for (metric, value) in metrics.totals.iter() {
            insert(params![
                kernel.process,
                kernel.name,
                metric,
                Unsigned(value),
                metrics.estimated,
                partly
            ])?;
        }
    }
    Ok(())
}

fn line_metrics(profile: &Profile, insert: Insert) -> Result<()> {
    for kernel in &profile.kernels {
        let Some(metrics) = &kernel.metrics else { continue };
        for (location, tally) in &metrics.lines {
            let (file, line) = file_and_line(location);
            for (metric, value) in tally.iter() {
                let value = Unsigned(value);
                insert(params![
                    kernel.process,
                    kernel.name,
                    file,
                    line,
                    metric,
                    value,
                    metrics.estimated
                ])?;
            }
        }
    }
    Ok(())
}

fn findings(profile: &Profile, insert: Insert) -> Result<()> {
    (1u32..).zip(&profile.findings).try_for_each(|(position, finding)| {
        let (file, line) = file_and_line(&finding.location);
        insert(params![
            position,
            finding.kind,
            finding.subject.kernel(),
            finding.subject.variable(),
            file,
            line,
            finding.saving_ns.map(Unsigned),
            finding.advice,
            finding.process,
            finding.evidence,
        ])
    })
}

fn skipped(profile: &Profile, insert: Insert) -> Result<()> {
    for trace in &profile.traces {
        for (kernel, reason) in &trace.skipped {
            insert(params![kernel.demangled, reason, trace.number])?;
        }
    }
    Ok(())
}
