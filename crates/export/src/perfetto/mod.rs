//! The whole timeline in Perfetto's own protobuf format.

mod proto;
mod strings;

use std::io::{self, BufWriter, Write};

use prost::Message;
use rustc_hash::FxHashSet;
use warplens_analysis::origins::MemorySeries;
use warplens_analysis::timeline::{Kind, Process, Row, Slice, Timeline, Value};
use warplens_analysis::{Column, Profile};

use self::proto::{Annotation, Event, EventType, Packet};
use self::strings::{Spelling, Strings};

/// No process on Linux has a pid above this.
const MAX_PID: u32 = 1 << 22;
const LABELS_PER_PACKET: usize = 1024;

/// Writes every slice, with a flow from each call to its device work, and a counter for each queue
/// and each measure of a device's memory and health.
pub fn perfetto(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let timeline = profile.timeline();
    let mut writer = Writer {
        out: BufWriter::new(out),
        buffer: Vec::new(),
        timeline: &timeline,
        spellings: Vec::new(),
        last_uuid: 0,
        flows: flows(&timeline),
    };
    writer
        .packet(Packet { sequence_flags: proto::INCREMENTAL_STATE_CLEARED, ..Packet::default() })?;
    let mut strings = Strings::default();
    for labels in timeline.labels.chunks(LABELS_PER_PACKET) {
        writer.spellings.extend(labels.iter().map(|label| strings.spell(profile, label)));
        writer.packet(Packet {
            interned_data: Some(strings.take_unwritten()),
            ..Packet::default()
        })?;
    }
    let (mut pids, memory) = (FxHashSet::default(), profile.memory_series());
    for process in &timeline.processes {
        // Perfetto would merge processes of different hosts that have the same pid.
        let pid = if pids.insert(process.pid) { process.pid } else { MAX_PID + process.number };
        writer.process(process, pid, &memory)?;
    }
    writer.out.flush()
}

/// For each link, how many pieces of device work have it.
fn flows(timeline: &Timeline) -> Column<u32> {
    let mut counts = Column::filled(0, timeline.last_link as usize + 1);
    let rows = timeline.processes.iter().flat_map(|process| &process.rows);
    for slice in rows.flat_map(Row::slices).filter(|slice| slice.link != 0) {
        counts[slice.link as usize] += u32::from(timeline.label(slice).kind.is_on_device());
    }
    counts
}

struct Writer<'a> {
    out: BufWriter<&'a mut dyn Write>,
    buffer: Vec<u8>,
    timeline: &'a Timeline,
    /// By label.
    spellings: Vec<Spelling>,
    last_uuid: u64,
    /// By link, the flows that have not been ended.
    flows: Column<u32>,
}

impl Writer<'_> {
    fn packet(&mut self, packet: Packet) -> io::Result<()> {
        self.buffer.clear();
        let packet = Packet { trusted_packet_sequence_id: 1, ..packet };
        proto::Trace { packet }.encode(&mut self.buffer)?;
        self.out.write_all(&self.buffer)
    }

    fn track(&mut self, track: proto::Track) -> io::Result<u64> {
        self.last_uuid += 1;
        let track = proto::Track { uuid: self.last_uuid, ..track };
        self.packet(Packet { track_descriptor: Some(track), ..Packet::default() })?;
        Ok(self.last_uuid)
    }

    fn event(&mut self, track: u64, time_ns: u64, what: EventType, event: Event) -> io::Result<()> {
        self.packet(Packet {
            timestamp: Some(time_ns),
            track_event: Some(Event { track_uuid: track, r#type: what as i32, ..event }),
            sequence_flags: proto::NEEDS_INCREMENTAL_STATE,
            ..Packet::default()
        })
    }

    fn process(&mut self, process: &Process, pid: u32, memory: &[MemorySeries]) -> io::Result<()> {
        let described = proto::Process { pid, process_name: process.name.clone() };
        let uuid = self.track(proto::Track { process: Some(described), ..Default::default() })?;
        for series in memory.iter().filter(|series| series.process == process.number) {
            let name = format!("GPU {} memory: {}", series.device, series.name);
            let track = proto::Track { parent_uuid: uuid, name, ..Default::default() };
            let timeline = self.timeline;
            let points = series.points.iter().map(|&(ns, bytes)| (timeline.time_of(ns), bytes));
            self.counter(track, proto::Counter { unit: proto::UNIT_BYTES }, points)?;
        }
        // Threads before streams: a flow must begin before it ends, even in the same nanosecond.
        process.rows.iter().rev().try_for_each(|row| self.row(row, uuid))
    }

    fn row(&mut self, row: &Row, process: u64) -> io::Result<()> {
        let child = |parent_uuid, name, rank: usize| proto::Track {
            parent_uuid,
            name,
            sibling_order_rank: rank as i32,
            child_ordering: proto::EXPLICIT_ORDER,
            ..Default::default()
        };
        let note = if row.note.is_empty() { String::new() } else { format!(" ({})", row.note) };
        let group = self.track(child(process, format!("{}{note}", row.name), 0))?;
        for (rank, track) in row.tracks.iter().enumerate() {
            let uuid = self.track(child(group, track.name.clone(), rank))?;
            self.slices(uuid, &track.slices)?;
        }
        if !row.curve.is_empty() {
            let name = row
                .unit
                .map_or(format!("{} queue", row.name), |unit| format!("{} ({unit})", row.name));
            let curve = child(group, name, row.tracks.len());
            self.counter(curve, proto::Counter::default(), row.curve.iter().copied())?;
        }
        Ok(())
    }

    fn counter(
        &mut self,
        track: proto::Track,
        counter: proto::Counter,
        points: impl Iterator<Item = (u64, u64)>,
    ) -> io::Result<()> {
        let uuid = self.track(proto::Track { counter: Some(counter), ..track })?;
        for (time_ns, value) in points {
            let counter_value = Some(value.try_into().unwrap_or(i64::MAX));
            let event = Event { counter_value, ..Event::default() };
            self.event(uuid, time_ns, EventType::Counter, event)?;
        }
        Ok(())
    }

    fn slices(&mut self, track: u64, slices: &[Slice]) -> io::Result<()> {
        let mut open_until = Column::new();
        for slice in slices {
            self.close(track, &mut open_until, slice.depth as usize)?;
            let event = self.describe(slice);
            if self.timeline.label(slice).kind == Kind::Mark {
                self.event(track, slice.start_ns, EventType::Instant, event)?;
            } else {
                self.event(track, slice.start_ns, EventType::Begin, event)?;
                open_until.push(slice.end_ns);
            }
        }
        self.close(track, &mut open_until, 0)
    }

    fn close(&mut self, track: u64, open_until: &mut Column<u64>, depth: usize) -> io::Result<()> {
        for &end_ns in open_until[depth..].iter().rev() {
            self.event(track, end_ns, EventType::End, Event::default())?;
        }
        open_until.truncate(depth);
        Ok(())
    }

    fn describe(&mut self, slice: &Slice) -> Event {
        let spelling = &self.spellings[slice.label as usize];
        let mut event = Event {
            category_iids: vec![spelling.category],
            name_iid: spelling.name,
            debug_annotations: spelling.annotations.clone(),
            ..Event::default()
        };
        let named = Annotation { name_iid: spelling.value_name, ..Annotation::default() };
        event.debug_annotations.extend(self.timeline.value(slice).map(|value| match value {
            Value::Unsigned(number) => Annotation { uint_value: Some(number), ..named },
            Value::Signed(number) => Annotation { int_value: Some(number), ..named },
            Value::Real(number) => Annotation { double_value: Some(number), ..named },
        }));
        // A graph's launch has many kernels, and each needs a flow of its own.
        let flow = |number: u32| u64::from(slice.link) << 32 | u64::from(number);
        let unended = &mut self.flows[slice.link as usize];
        if slice.link != 0 && self.timeline.label(slice).kind.is_on_device() {
            *unended -= 1;
            event.terminating_flow_ids.push(flow(*unended));
        } else {
            event.flow_ids.extend((0..*unended).map(flow));
        }
        event
    }
}
