//! What threads do besides their own ranges: OpenACC constructs, other spans and driver calls.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplens_record::data::{Construct, ConstructKind};
use warplens_record::{CallId, Named, StackId};

use super::{Kind, Label, Row, Slice, Timeline, Unsorted, nesting};
use crate::motion::{Copied, CopySite, Origin, Sources};
use crate::origins::operator::{self, OperatorCall};
use crate::store::Column;
use crate::trace::{Launch, Overhead, Signature, Trace};

/// What is known of each of a process's calls, by its index.
pub struct Calls<'a> {
    trace: &'a Trace,
    sources: &'a Sources,
    links: Column<u32>,
    /// Its first launch, and whether that was the only one.
    launches: Column<Option<(&'a Launch, bool)>>,
    /// In order of call, with indices into `distinct_sites`.
    sites: Column<(CallId, usize)>,
    distinct_sites: Vec<Copied>,
}

impl<'a> Calls<'a> {
    pub fn new(trace: &'a Trace, sources: &'a Sources) -> Self {
        let copies = trace.motion.copies.iter();
        let copies = copies.filter_map(|copy| Some((copy.call?, CopySite::of(copy))));
        let allocations = trace.motion.memory.iter().filter_map(|memory| {
            Some((memory.call, CopySite::allocation(memory.change.allocation()?.stack)))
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
        let mut sites: Column<_> = sites.collect();
        sites.sort_by_key(|&(call, _)| call);
        let count = trace.calls.len();
        let (links, launches) = (Column::filled(0, count), Column::filled(None, count));
        Self { trace, sources, links, launches, sites, distinct_sites }
    }

    fn index(&self, call: Option<CallId>) -> Option<usize> {
        self.trace.call_position(call?)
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
        let found = self.sites.binary_search_by_key(&call?, |&(call, _)| call);
        found.ok().map(|position| self.sites[position].1)
    }

    pub fn at_site(&self, label: Label, site: Option<usize>) -> Label {
        let Some(site) = site else { return label };
        let Copied { location, address, variable } = self.distinct_sites[site].clone();
        Label { subject: variable, location, address, ..label }
    }

    /// Gives the label its stack, with that stack's line and operator.
    pub fn in_stack(&self, mut label: Label, stack: Option<StackId>) -> Label {
        let Some(stack) = stack else { return label };
        if let Some(call) = OperatorCall::of(self.trace, stack) {
            label.facts.push(("operator", call.name().into()));
            label.facts.push(("shapes", operator::shapes(call.operator)));
        }
        label
            .facts
            .extend(operator::is_backward(self.trace, stack).then(|| ("pass", "backward".into())));
        let location = label
            .location
            .or_else(|| self.sources.origin(self.trace, Some(stack)).location.clone());
        Label { stack: Some(stack.0), location, ..label }
    }

    pub fn add(&self, timeline: &mut Timeline, threads: &mut BTreeMap<u32, Unsorted>) {
        let trace = self.trace;
        let (mut labels, mut slices) =
            (FxHashMap::default(), BTreeMap::<u32, Column<Slice>>::new());
        for ((call, &link), launches) in trace.calls.iter().zip(&self.links).zip(&self.launches) {
            let launch = launches.and_then(|(launch, is_alone)| is_alone.then_some(launch));
            let (kernel, site) = (launch.map(|it| trace.setup(it).name), self.site(Some(call.id)));
            let Signature { name, status, stack, .. } = *trace.signature(call);
            let label = *labels.entry((name, status, kernel, site, stack)).or_insert_with(|| {
                let mut label = Label::new(trace.number, Kind::Call, trace.names.text(name));
                if let Some(name) = launch.map(|launch| trace.kernel_name(launch)) {
                    label.subject = Some(name.label());
                    label.kernel = Some(name.demangled.clone());
                }
                label.facts.extend(match status {
                    Some(0) => None,
                    Some(status) => Some(("status", status.to_string())),
                    None => Some(("status", "never returned".into())),
                });
                timeline.add_label(self.in_stack(self.at_site(label, site), stack))
            });
            slices
                .entry(call.tid)
                .or_default()
                .push(Slice { link, ..Slice::new(call.time, label) });
        }
        if !trace.overhead.is_empty() {
            let own = timeline.add_label(Label::new(trace.number, Kind::Overhead, "warplens"));
            for &Overhead { time, tid } in &trace.overhead {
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
    let (mut labels, mut slices) = (FxHashMap::default(), BTreeMap::<u32, Column<Slice>>::new());
    for run in &trace.motion.constructs {
        let Construct { kind, implicit, queue, .. } = run.construct;
        let label = *labels.entry((run.stack, kind as u8, implicit, queue)).or_insert_with(|| {
            let origin = sources.origin(trace, run.stack);
            timeline.add_label(construct_label(trace.number, &run.construct, &origin))
        });
        slices.entry(run.tid).or_default().push(Slice::new(run.time, label));
    }
    add_tracks(threads, "OpenACC", slices);
}

/// A track for each category, drawn as ranges are.
pub fn add_spans(timeline: &mut Timeline, trace: &Trace, threads: &mut BTreeMap<u32, Unsorted>) {
    let mut labels = FxHashMap::default();
    let mut categories = BTreeMap::<&str, BTreeMap<u32, Column<Slice>>>::new();
    for span in &trace.series.spans {
        let category = trace.names.text(span.category);
        let label = *labels.entry((span.category, span.name)).or_insert_with(|| {
            let label = Label::new(trace.number, Kind::Range, trace.names.text(span.name));
            timeline.add_label(Label { subject: Some(category.into()), ..label })
        });
        let slices = categories.entry(category).or_default().entry(span.tid).or_default();
        slices.push(Slice::new(span.time, label));
    }
    categories.into_iter().for_each(|(category, slices)| add_tracks(threads, category, slices));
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

fn add_tracks(
    threads: &mut BTreeMap<u32, Unsorted>,
    name: &str,
    all: BTreeMap<u32, Column<Slice>>,
) {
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
    Row { name, note, tracks: nesting::tracks(tracks), ..Row::default() }
}
