//! The directive that a thread is in, and what the driver's calls mean meanwhile.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use warplens_acc::Event;
use warplens_gomp::{Action, Directive, Map};
use warplens_record::data::{ConstructKind, Move, Purpose, Variable};
use warplens_record::{CallId, Direction, now_ns};

use super::OpenAcc;
use super::gcc::Routines;
use super::span::Span;
use super::tools::{Announcement, Subject};
use crate::cuda::{Call, HostRange, Origin};
use crate::stacks::RecordedStack;

const HOST_DEVICE: c_int = 2;

thread_local! {
    static CURRENT: RefCell<Option<Rc<Running>>> = const { RefCell::new(None) };
}

pub struct Running {
    pub openacc: &'static OpenAcc,
    routines: Routines,
    pub stack: Arc<RecordedStack>,
    pub directive: Directive,
    pub device_type: c_int,
    pub device_number: c_int,
    slots: Vec<Slot>,
    /// A compute construct's implicit entry or exit.
    phase: Cell<Option<(Span, Option<Announcement>)>>,
    has_entered: Cell<bool>,
    is_waiting: Cell<bool>,
    /// When the runtime last uploaded a buffer of its own, into which it gathers small variables.
    staged_ns: Cell<Option<u64>>,
}

#[derive(Clone, Default)]
struct Slot {
    /// Absent if the data was not present at the start.
    device_address: Cell<Option<usize>>,
    was_uploaded: Cell<bool>,
}

/// The thread is in the directive until this is dropped.
pub struct Current(Rc<Running>);

impl Deref for Current {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.0
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        let _ = CURRENT.try_with(RefCell::take);
    }
}

impl Running {
    pub fn current() -> Option<Rc<Self>> {
        CURRENT.try_with(|current| current.borrow().clone()).ok()?
    }

    pub fn begin(
        openacc: &'static OpenAcc,
        routines: Routines,
        stack: Arc<RecordedStack>,
        directive: Directive,
    ) -> Option<Current> {
        openacc.cuda.announce_launches();
        // These may start the runtime, which is no part of the construct.
        let device_type = routines.device_type();
        let running = Rc::new(Self {
            openacc,
            routines,
            stack,
            device_number: super::tools::device_number(routines, device_type),
            device_type: if directive.is_offloaded { device_type } else { HOST_DEVICE },
            slots: vec![Slot::default(); directive.maps.len()],
            has_entered: Cell::new(false),
            is_waiting: Cell::new(directive.action == Action::Wait),
            directive,
            phase: Cell::new(None),
            staged_ns: Cell::new(None),
        });
        CURRENT.try_with(|current| current.replace(Some(running.clone()))).ok()?;
        Some(Current(running))
    }

    pub fn is_on_host(&self) -> bool {
        self.device_type == HOST_DEVICE
    }

    /// The slots that hold variables, unless an `if` clause keeps them all on the host.
    pub fn data(&self) -> impl Iterator<Item = (usize, Map)> {
        let maps = self.directive.maps.iter().copied().enumerate();
        maps.filter(|(_, map)| self.directive.is_offloaded && map.is_data())
    }

    /// The variable that holds a copied range, or that is part of it.
    fn slot_of(&self, host: usize, bytes: usize) -> Option<usize> {
        let end = host.saturating_add(bytes);
        let holding = self.data().filter(|(_, map)| map.host <= host && end <= map.end());
        let within = || self.data().find(|(_, map)| host <= map.host && map.end() <= end);
        holding.min_by_key(|(_, map)| map.bytes).or_else(within).map(|(slot, _)| slot)
    }

    pub fn purpose(&self, host: usize, bytes: usize) -> Purpose {
        let variable = |slot| Purpose::OpenAcc(Variable::Slot(slot as u32));
        self.slot_of(host, bytes).map_or(Purpose::Runtime, variable)
    }

    pub fn note_presence(&self) {
        for (slot, map) in self.data().filter(|(_, map)| self.routines.is_present(map)) {
            self.slots[slot].device_address.set(Some(self.routines.device_address(&map)));
        }
    }

    fn enters(&self) -> bool {
        matches!(self.directive.action, Action::Compute | Action::OpenRegion | Action::Enter)
    }

    fn created(&self) -> impl Iterator<Item = (usize, Map)> {
        self.data().filter(|&(slot, map)| {
            self.enters() && map.kind.allocates() && self.slots[slot].device_address.get().is_none()
        })
    }

    pub fn begin_entry(&self) {
        if self.directive.action == Action::Compute {
            self.phase.set(Some(self.open(ConstructKind::EnterData, true)));
        }
        self.created().for_each(|(slot, _)| self.announce_mapping(Event::CREATE, slot, 0));
    }

    /// Ends the implicit entry: at the launch, or else at the directive's end.
    pub fn end_entry(&self) {
        if self.has_entered.replace(true) {
            return;
        }
        let updated = self.data().filter(|&(slot, _)| {
            self.directive.action == Action::Update
                && self.slots[slot].device_address.get().is_some()
        });
        for (slot, map) in self.created().chain(updated) {
            if let Some(time_ns) = self.staged_ns.get()
                && map.kind.uploads()
                && !self.slots[slot].was_uploaded.get()
            {
                let range = [map.host, 0, map.bytes];
                self.transfer(slot, Direction::ToDevice, range, || Some((Some(time_ns), None)));
            }
        }
        self.phase.take().into_iter().for_each(|phase| self.close(phase));
    }

    pub fn begin_exit(&self) {
        if self.directive.action == Action::Compute && self.has_entered.get() {
            let open = self.phase.take();
            self.phase.set(open.or_else(|| Some(self.open(ConstructKind::ExitData, true))));
        }
    }

    pub fn finish(&self) {
        self.end_entry();
        self.begin_exit();
        if !matches!(self.directive.action, Action::Update | Action::OpenRegion | Action::Enter) {
            for (slot, map) in self.data().filter(|_| warplens_acc::is_wanted(Event::DELETE)) {
                let device = self.slots[slot].device_address.get();
                if (device.is_some() || self.enters()) && !self.routines.is_present(&map) {
                    self.announce_mapping(Event::DELETE, slot, device.unwrap_or(0));
                }
            }
        }
        self.phase.take().into_iter().for_each(|phase| self.close(phase));
    }

    /// Surrounds a wait for the device. A `wait` clause's comes before the launch, and any other is
    /// the runtime's own.
    pub fn wait(&self, wait: impl FnOnce()) {
        if self.is_waiting.replace(true) {
            return wait();
        }
        let implicit = !self.directive.has_wait_clause || self.has_entered.get();
        let span = self.open(ConstructKind::Wait, implicit);
        wait();
        self.close(span);
        self.is_waiting.set(false);
        self.begin_exit();
    }

    pub fn copy(&self, call: &Call, range: &HostRange, proceed: &dyn Fn()) {
        self.begin_exit();
        let HostRange { direction, host, device, bytes, .. } = *range;
        let is_upload = direction == Direction::ToDevice;
        let Some(slot) = self.slot_of(host, bytes) else {
            if is_upload && self.staged_ns.get().is_none() {
                self.staged_ns.set(Some(now_ns()));
            }
            return proceed();
        };
        self.slots[slot].was_uploaded.update(|was| was || is_upload);
        self.transfer(slot, direction, [host, device, bytes], || {
            let time_ns = now_ns();
            proceed();
            call.succeeded().then_some((Some(time_ns), Some(call.id)))
        });
    }

    pub fn predict(&self, slot: usize, direction: Direction) {
        let Map { host, bytes, .. } = self.directive.maps[slot];
        self.transfer(slot, direction, [host, 0, bytes], || Some((None, None)));
        let purpose = Purpose::OpenAcc(Variable::Slot(slot as u32));
        let range = HostRange { direction, host, device: host, bytes, is_pageable: false };
        for observer in self.openacc.cuda.observers() {
            observer.copy_was_skipped(Origin { stack: self.stack.id, purpose }, &range);
        }
    }

    /// `work` gives the time and the call, unless it fails.
    fn transfer(
        &self,
        slot: usize,
        direction: Direction,
        range: [usize; 3],
        work: impl FnOnce() -> Option<(Option<u64>, Option<CallId>)>,
    ) {
        let is_upload = direction == Direction::ToDevice;
        let event = if is_upload { Event::UPLOAD_START } else { Event::DOWNLOAD_START };
        let announcement = Announcement::start(self, event, Subject::Data { slot, range });
        if let Some((time_ns, call)) = work() {
            let [host, _, bytes] = range.map(|number| Some(number as u64));
            let variable = Variable::Slot(slot as u32);
            let implicit = self.directive.action == Action::Compute;
            let moved = Move { variable, direction, host, bytes, implicit, call };
            self.openacc.record_move(self.stack.id, time_ns, moved);
        }
        announcement.into_iter().for_each(Announcement::end);
    }

    pub fn announce_mapping(&self, event: Event, slot: usize, device: usize) {
        let Map { host, bytes, .. } = self.directive.maps[slot];
        Announcement::start(self, event, Subject::Data { slot, range: [host, device, bytes] });
    }

    pub fn open(&self, kind: ConstructKind, implicit: bool) -> (Span, Option<Announcement>) {
        let subject = Subject::Construct { implicit };
        let announcement = Announcement::start(self, super::span::start_event(kind), subject);
        let queue = self.directive.queue.map(i64::from);
        (Span::open(self.stack.id, kind, implicit, queue), announcement)
    }

    pub fn close(&self, (span, announcement): (Span, Option<Announcement>)) {
        span.close(self.openacc);
        announcement.into_iter().for_each(Announcement::end);
    }
}
