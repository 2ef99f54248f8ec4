//! NVTX ranges and marks: a track for each domain of a thread, and a row for each task.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplens_record::Payload;

use super::{Kind, Label, Row, Slice, Timeline, Unsorted, Value, nesting};
use crate::annotations::tasks::{self, STATES, State};
use crate::annotations::{self, Owner};
use crate::store::Column;
use crate::trace::{Span, Trace};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    Closed,
    NeverClosed,
    Mark,
}

/// Adds to the threads' tracks, and returns the tasks' rows.
pub fn add(
    timeline: &mut Timeline,
    trace: &Trace,
    threads: &mut BTreeMap<u32, Unsorted>,
) -> Vec<Row> {
    let annotations = &trace.annotations;
    let end_ns = trace.life().end_ns;
    let ranges = annotations.ranges.iter().map(|range| match range.time() {
        Some(time) => (&range.start, time.end_ns, Form::Closed),
        None => (&range.start, end_ns, Form::NeverClosed),
    });
    let marks = annotations.marks.iter().map(|mark| (mark, mark.time_ns, Form::Mark));

    // Each list of slices is one track's. Names are looked up once for each label of a thread.
    let (mut lists, mut list_of_track) = (Vec::<Column<Slice>>::new(), BTreeMap::new());
    let (mut labels, mut known) = (FxHashMap::default(), FxHashMap::default());
    for (occurrence, end_ns, form) in ranges.chain(marks) {
        let start_ns = occurrence.time_ns;
        let (label, list) = *known.entry((occurrence.owner, form)).or_insert_with(|| {
            let Owner { tid, label: index } = annotations.owner(occurrence);
            let given = annotations.label(occurrence);
            let label = *labels
                .entry((index, form))
                .or_insert_with(|| timeline.add_label(label(trace.number, given, form)));
            let is_state = timeline.labels[label as usize].kind.is_task_state();
            let track = (is_state, form == Form::Mark, given.domain, tid);
            let list = *list_of_track.entry(track).or_insert_with(|| {
                lists.push(Column::new());
                lists.len() - 1
            });
            (label, list)
        });
        let value = annotations.payload(occurrence).map_or(0, |it| timeline.add_value(value(it)));
        lists[list].push(Slice { value, ..Slice::new(Span { start_ns, end_ns }, label) });
    }

    let mut workers = BTreeMap::<&str, Unsorted>::new();
    for ((is_state, is_mark, domain, tid), list) in list_of_track {
        let (domain, slices) = (domain.unwrap_or("NVTX"), std::mem::take(&mut lists[list]));
        if is_state {
            workers.entry(domain).or_default().push((format!("thread {tid}"), slices));
        } else {
            let name = if is_mark { format!("{domain} marks") } else { domain.into() };
            threads.entry(tid).or_default().push((name, slices));
        }
    }
    let row = |name: &str, tracks, queue| Row {
        name: name.into(),
        note: "task".into(),
        tracks: nesting::tracks(tracks),
        curve: queue,
        unit: None,
    };
    let in_order = trace.tasks.iter().filter_map(|task| {
        let queue = task.queue.iter().map(|&point| point.into()).collect();
        Some(row(&task.name, workers.remove(task.name.as_str())?, queue))
    });
    let mut rows: Vec<_> = in_order.collect();
    // These never finished a state.
    rows.extend(workers.into_iter().map(|(name, tracks)| row(name, tracks, Column::new())));
    rows
}

fn label(process: u32, given: annotations::Label, form: Form) -> Label {
    let name = given.name.unwrap_or("(unnamed)");
    let (kind, name) = match state(given) {
        _ if form == Form::Mark => (Kind::Mark, name),
        Some(state) => state,
        None => (Kind::Range, name),
    };
    let mut facts =
        Vec::from_iter((form == Form::NeverClosed).then(|| ("end", "never closed".into())));
    facts.extend((given.category != 0).then(|| ("category", given.category.to_string())));
    Label {
        subject: given.domain.map(String::from),
        is_mpi_call: given.mpi_role().is_some(),
        color: given.color.map(|argb| argb & 0xff_ffff).filter(|_| !kind.is_task_state()),
        facts,
        ..Label::new(process, kind, name)
    }
}

fn state(label: annotations::Label) -> Option<(Kind, &'static str)> {
    let (_, last) = label.name.filter(|_| tasks::is_state(label))?.rsplit_once(':')?;
    let &(state, name) = STATES.iter().find(|(_, name)| *name == last)?;
    let kind = match state {
        State::Initializing => Kind::Initializing,
        State::Executing => Kind::Executing,
        State::Waiting => Kind::Waiting,
        State::MemWait => Kind::MemWait,
        State::Shutdown => Kind::Shutdown,
    };
    Some((kind, name))
}

fn value(payload: Payload) -> Value {
    match payload {
        Payload::Unsigned(number) => Value::Unsigned(number),
        Payload::Signed(number) => Value::Signed(number),
        Payload::Real(number) => Value::Real(number),
    }
}
