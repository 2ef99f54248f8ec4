//! The views of launches, copies and memsets.

use warplens_record::{Resources, TransferKind};

use super::value::{number, small, text};
use super::view::{Field, InPlace, PROCESS, Row, Source, View};
use crate::trace::{Launch, Setup, Transfer};

pub const KERNELS: View = View {
    name: "kernels",
    source: Source::InPlace(InPlace {
        len: |trace| trace.launches.len(),
        has: |_| true,
        fields: &[
            PROCESS,
            ("call_id INT", |row| number(launch(row).call().map(|call| call.0))),
            ("device INT", |row| small(launch(row).device())),
            ("stream INT", |row| small(launch(row).stream())),
            ("name TEXT", |row| text(&*row.trace.kernel_name(launch(row)).demangled)),
            ("start_ns INT", |row| number(launch(row).time().map(|time| time.start_ns))),
            ("end_ns INT", |row| number(launch(row).time().map(|time| time.end_ns))),
            ("probed INT", |row| small(u32::from(setup(row).probed))),
            ("mangled_name TEXT", |row| text(&*row.trace.kernel_name(launch(row)).mangled)),
            ("grid_x INT", |row| small(setup(row).shape.grid[0])),
            ("grid_y INT", |row| small(setup(row).shape.grid[1])),
            ("grid_z INT", |row| small(setup(row).shape.grid[2])),
            ("block_x INT", |row| small(setup(row).shape.block[0])),
            ("block_y INT", |row| small(setup(row).shape.block[1])),
            ("block_z INT", |row| small(setup(row).shape.block[2])),
            ("registers INT", |row| small(on_hardware(row, resource(row, |it| it.registers)))),
            ("static_shared_bytes INT", |row| small(resource(row, |it| it.static_shared_bytes))),
            ("dynamic_shared_bytes INT", |row| small(setup(row).shape.dynamic_shared_bytes)),
            ("local_bytes INT", |row| small(resource(row, |it| it.local_bytes))),
            ("resident_blocks INT", |row| small(on_hardware(row, setup(row).resident_blocks))),
            ("estimated_ns INT", |row| number(setup(row).estimated_ns)),
        ],
    }),
};

const CALL_ID: Field = ("call_id INT", |row| number(transfer(row).call().map(|call| call.0)));
const DEVICE: Field = ("device INT", |row| small(transfer(row).device()));
const STREAM: Field = ("stream INT", |row| small(transfer(row).stream()));
const DIRECTION: Field = ("direction TEXT", |row| text(transfer(row).direction_name()));
const BYTES: Field = ("bytes INT", |row| number(transfer(row).bytes()));
const START: Field = ("start_ns INT", |row| number(transfer(row).time().map(|time| time.start_ns)));
const END: Field = ("end_ns INT", |row| number(transfer(row).time().map(|time| time.end_ns)));

pub const COPIES: View = View {
    name: "copies",
    source: Source::InPlace(InPlace {
        len: |trace| trace.transfers.len(),
        has: |row| transfer(row).kind() != TransferKind::Memset,
        fields: &[PROCESS, CALL_ID, DEVICE, STREAM, DIRECTION, BYTES, START, END],
    }),
};

pub const MEMSETS: View = View {
    name: "memsets",
    source: Source::InPlace(InPlace {
        len: |trace| trace.transfers.len(),
        has: |row| transfer(row).kind() == TransferKind::Memset,
        fields: &[PROCESS, CALL_ID, DEVICE, STREAM, BYTES, START, END],
    }),
};

fn launch(row: Row<'_>) -> &Launch {
    &row.trace.launches[row.index]
}

fn setup(row: Row<'_>) -> &Setup {
    row.trace.setup(launch(row))
}

fn resource(row: Row, pick: fn(Resources) -> u32) -> Option<u32> {
    setup(row).resources.map(pick)
}

/// The emulator allots no registers.
fn on_hardware(row: Row, value: Option<u32>) -> Option<u32> {
    value.filter(|_| !row.trace.emulated)
}

fn transfer(row: Row<'_>) -> &Transfer {
    &row.trace.transfers[row.index]
}
