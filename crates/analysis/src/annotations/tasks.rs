//! The tasks of a pipeline, by Hedgehog's convention: a domain for each task, and ranges named
//! `THREAD:STATE` or `THREAD:GRAPH:STATE`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use warplens_record::Payload;

use super::{Annotations, Label};
use crate::store::Column;
use crate::trace::Span;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Initializing,
    Executing,
    Waiting,
    MemWait,
    Shutdown,
}

pub const STATES: [(State, &str); 5] = [
    (State::Initializing, "Initializing"),
    (State::Executing, "Executing"),
    (State::Waiting, "Waiting"),
    (State::MemWait, "MemWait"),
    (State::Shutdown, "Shutdown"),
];

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub name: String,
    /// The most that were alive at once.
    pub threads: u64,
    pub items: u64,
    /// From the first state of any thread to the last.
    pub life: Span,
    /// From the first item to the last.
    pub work: Option<Span>,
    /// The sum of the threads' lives.
    pub thread_ns: u64,
    state_ns: [u64; STATES.len()],
    /// Times and sizes, in order. Empty if unknown.
    pub queue: Column<[u64; 2]>,
}

struct Worker {
    life: Span,
    last_item: Option<Span>,
}

impl Task {
    /// Summed over threads. A wait for memory is not part of the item that it interrupts.
    pub fn time_ns(&self, state: State) -> u64 {
        self.state_ns[state as usize]
    }

    pub fn share(&self, state: State) -> f64 {
        self.time_ns(state) as f64 / self.thread_ns.max(1) as f64
    }

    pub fn longest_queue(&self) -> Option<u64> {
        self.queue.iter().map(|&[_, size]| size).max()
    }

    fn add(&mut self, worker: &mut Worker, state: State, time: Span) {
        (self.life, worker.life) = (self.life.hull(time), worker.life.hull(time));
        let total = &mut self.state_ns[state as usize];
        *total = total.saturating_add(time.duration_ns());
        if state == State::Executing {
            self.items += 1;
            self.work = Some(self.work.unwrap_or(time).hull(time));
            worker.last_item = Some(time);
        } else if let Some(item) = worker.last_item {
            let executing = &mut self.state_ns[State::Executing as usize];
            *executing = executing.saturating_sub(item.overlap_ns(time));
        }
    }
}

/// The task, the worker and the state.
fn parse(label: Label<'_>) -> Option<(&str, &str, State)> {
    let (worker, state) = label.name?.rsplit_once(':')?;
    let (state, _) = STATES.iter().find(|(_, name)| *name == state)?;
    let is_numbered = worker.split(':').all(|number| number.parse::<i128>().is_ok());
    is_numbered.then_some((label.domain?, worker, *state))
}

pub fn is_state(label: Label) -> bool {
    parse(label).is_some()
}

/// In the order in which they began to work.
pub fn find(annotations: &Annotations) -> Vec<Task> {
    if !annotations.labels.iter().any(is_state) {
        return Vec::new();
    }
    let states: Column<_> = annotations.labels.iter().map(parse).collect();
    let mut found = BTreeMap::<&str, (Task, BTreeMap<(u32, &str), Worker>)>::new();
    for range in &annotations.ranges {
        let owner = annotations.owner(&range.start);
        let (Some((name, worker, state)), Some(time)) =
            (states[owner.label as usize], range.time())
        else {
            continue;
        };
        let (task, workers) = found.entry(name).or_insert_with(|| {
            let (name, state_ns, queue) = (name.into(), Default::default(), Column::new());
            let task = Task {
                name,
                threads: 0,
                items: 0,
                life: time,
                work: None,
                thread_ns: 0,
                state_ns,
                queue,
            };
            (task, BTreeMap::new())
        });
        let new = Worker { life: time, last_item: None };
        task.add(workers.entry((owner.tid, worker)).or_insert(new), state, time);
        let size = match annotations.payload(&range.start).filter(|_| state == State::Waiting) {
            Some(Payload::Unsigned(size)) => Some(size),
            Some(Payload::Signed(size)) => size.try_into().ok(),
            _ => None,
        };
        task.queue.extend(size.map(|size| [time.start_ns, size]));
    }

    // The versions of Hedgehog that name the graph give 0 whatever the queue holds.
    let names_graphs = states.iter().flatten().any(|(_, worker, _)| worker.contains(':'));
    let has_queues =
        !names_graphs || found.values().any(|(task, _)| task.longest_queue() > Some(0));
    let finish = |(mut task, workers): (Task, BTreeMap<_, Worker>)| {
        let lives: Vec<_> = workers.values().map(|worker| worker.life).collect();
        task.threads = most_at_once(&lives);
        task.thread_ns = lives.iter().map(Span::duration_ns).fold(0, u64::saturating_add);
        task.queue.retain(|_| has_queues);
        task.queue.sort_by_key(|&point| point);
        task
    };
    let mut tasks: Vec<_> = found.into_values().map(finish).collect();
    tasks.sort_by_key(|task| task.work.map_or(u64::MAX, |work| work.start_ns));
    tasks
}

fn most_at_once(lives: &[Span]) -> u64 {
    let edges = lives.iter().flat_map(|life| [(life.start_ns, 1), (life.end_ns, -1)]);
    let mut edges: Vec<(u64, i64)> = edges.collect();
    edges.sort_unstable();
    let alive = edges.iter().scan(0, |alive, (_, change)| {
        *alive += change;
        Some(*alive)
    });
    alive.fold(1, i64::max) as u64
}
