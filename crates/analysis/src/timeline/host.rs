//! What threads do besides their own ranges: OpenACC constructs and driver calls.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplens_record::data::{Change, Construct, ConstructKind};
use warplens_record::{CallId, Named};

use super::{Kind, Label, Row, Slice, Timeline, Unsorted, nesting};
use crate::motion::{Copied, CopySite, Origin, Sources};
use crate::trace::{Launch, Span, Trace};

/// What is known of each of a process's calls, by its index.
pub struct Calls<'a> {
    trace: &'a Trace,
    links: Vec<u32>,
    /// Its first launch, and whether that was the only one.
    launches: Vec<Option<(&'a Launch, bool)>>,
    /// Indices into `distinct_sites`.
    sites: FxHashMap<CallId, usize>,
    distinct_sites: Vec<Copied>,
}

impl<'a> Calls<'a> {
    pub fn new(trace: &'a Trace, sources: &Sources) -> Self {
        let copies = trace.motion.copies.iter();
        let copies = copies.filter_map(|copy| Some((copy.call?, CopySite::of(copy))));
        let allocations = trace.motion.memory.iter().filter_map(|memory| match memory.change {
            Change::Allocated { caller, .. } => Some((memory.call, CopySite::allocation(caller))),
            _ => None,
        });
        let (mut distinct_sites, mut by_source) = (Vec::new(), BTreeMap::new());
        let mut known = FxHashMap::default();
        let sites = copies.chain(allocations).map(|(call, site)| {
            let index = known.entry(site).or_insert_with(|| {
                *by_source.entry(sources.copied(trace, site)).or_insert_with_key(|copied| {
                    distinct_sites.push(copied.clone());
                    distinct_sites.len() - 1
                })
            });
            (call, *index)
        });
        let (count, sites) = (trace.calls.len(), sites.collect());
        Self { trace, links: vec![0; count], launches: vec![None; count], sites, distinct_sites }
    }

    fn index(&self, call: Option<CallId>) -> Option<usize> {
        self.trace.calls.binary_search_by_key(&call?, |call| call.id).ok()
    }

    pub fn note_launch(&mut self, launch: &'a Launch) {
        if let Some(index) = self.index(launch.call()) {
            let earlier = self.launches[index];
            self.launches[index] =
                Some(earlier.map_or((launch, true), |(first, _)| (first, false)));
        }
    }

    /// Gives the call a link if it has none yet.
    pub fn link(&mut self, timeline: &mut Timeline, call: Option<CallId>) -> u32 {
        let Some(index) = self.index(call) else { return 0 };
        if self.links[index] == 0 {
            timeline.last_link += 1;
            self.links[index] = timeline.last_link;
        }
        self.links[index]
    }

    pub fn site(&self, call: Option<CallId>) -> Option<usize> {
        self.sites.get(&call?).copied()
    }

    pub fn at_site(&self, label: Label, site: Option<usize>) -> Label {
        let Some(site) = site else { return label };
        let Copied { location, address, variable } = self.distinct_sites[site].clone();
        Label { subject: variable, location, address, ..label }
    }

    pub fn add(&self, timeline: &mut Timeline, threads: &mut BTreeMap<u32, Unsorted>) {
        let trace = self.trace;
        let (mut labels, mut slices) = (FxHashMap::default(), BTreeMap::<u32, Vec<Slice>>::new());
        for ((call, &link), launches) in trace.calls.iter().zip(&self.links).zip(&self.launches) {
            let launch = launches.and_then(|(launch, is_alone)| is_alone.then_some(launch));
            let (kernel, site) = (launch.map(|it| trace.setup(it).name), self.site(Some(call.id)));
            let label =
                *labels.entry((call.name, call.status, kernel, site)).or_insert_with(|| {
                    let mut label =
                        Label::new(trace.number, Kind::Call, trace.names.text(call.name));
                    if let Some(name) = launch.map(|launch| trace.kernel_name(launch)) {
                        label.subject = Some(name.short.clone());
                        label.kernel = Some(name.demangled.clone());
                    }
                    label.facts.extend(match call.status {
                        Some(0) => None,
                        Some(status) => Some(("status", status.to_string())),
                        None => Some(("status", "never returned".into())),
                    });
                    timeline.add_label(self.at_site(label, site))
                });
            slices
                .entry(call.tid)
                .or_default()
                .push(Slice { link, ..Slice::new(call.time, label) });
        }
        if !trace.overhead.is_empty() {
            let own = timeline.add_label(Label::new(trace.number, Kind::Overhead, "warplens"));
            for (&time, &tid) in trace.overhead.iter().zip(&trace.overhead_threads) {
                slices.entry(tid).or_default().push(Slice::new(time, own));
            }
        }
        add_tracks(threads, "CUDA", slices);
    }
}

pub fn add_constructs(
    timeline: &mut Timeline,
    trace: &Trace,
    sources: &Sources,
    threads: &mut BTreeMap<u32, Unsorted>,
) {
    let (mut labels, mut slices) = (FxHashMap::default(), BTreeMap::<u32, Vec<Slice>>::new());
    for (tid, construct) in &trace.motion.constructs {
        let Construct { caller, kind, implicit, queue, start_ns, duration_ns, .. } = *construct;
        let label = *labels.entry((caller, kind as u8, implicit, queue)).or_insert_with(|| {
            let origin = sources.origin(trace, Some(caller));
            timeline.add_label(construct_label(trace.number, construct, &origin))
        });
        let time = Span { start_ns, end_ns: start_ns.saturating_add(duration_ns) };
        slices.entry(*tid).or_default().push(Slice::new(time, label));
    }
    add_tracks(threads, "OpenACC", slices);
}

fn construct_label(process: u32, construct: &Construct, origin: &Origin) -> Label {
    let (kind, name) = match construct.kind {
        ConstructKind::Compute => (Kind::AccCompute, "compute"),
        ConstructKind::EnterData => (Kind::AccData, "enter data"),
        ConstructKind::ExitData => (Kind::AccData, "exit data"),
        ConstructKind::Update => (Kind::AccData, "update"),
        ConstructKind::Wait if construct.implicit => (Kind::AccImplicitWait, "wait"),
        ConstructKind::Wait => (Kind::AccWait, "wait"),
    };
    let line = origin.location.as_ref().map(|location| format!(":{}", location.line));
    let subject = origin.function.clone().map(|function| function + &line.unwrap_or_default());
    let mut facts = Vec::from_iter(construct.queue.map(|queue| ("async", queue.to_string())));
    facts.extend(construct.implicit.then(|| ("implicit", "yes".into())));
    let address = origin.address.clone().filter(|_| origin.location.is_none());
    Label {
        subject,
        facts,
        location: origin.location.clone(),
        address,
        ..Label::new(process, kind, name)
    }
}

fn add_tracks(threads: &mut BTreeMap<u32, Unsorted>, name: &str, all: BTreeMap<u32, Vec<Slice>>) {
    for (tid, slices) in all {
        threads.entry(tid).or_default().push((name.into(), slices));
    }
}

pub fn thread(trace: &Trace, tid: u32, tracks: Unsorted) -> Row {
    let given = trace.annotations.names.get(&Named::Thread(tid)).map(String::as_str);
    let (name, note) = match given.or((tid == trace.process.pid).then_some("Main thread")) {
        Some(name) => (name.into(), format!("thread {tid}")),
        None => (format!("Thread {tid}"), String::new()),
    };
    Row { name, note, tracks: nesting::tracks(tracks), queue: Vec::new() }
}
