//! One of GCC's directives, from its call to its return.

use std::cell::RefCell;
use std::sync::Arc;

use warplens_acc::{Construct, Event};
use warplens_gomp::{Action, Directive, Map, MapKind, PresentTable};
use warplens_record::Direction;
use warplens_record::data::ConstructKind;

use super::OpenAcc;
use super::gcc::{Call, Routines, take_declared};
use super::running::Running;
use super::tools;
use crate::stacks::{DirectiveFrame, LiveStack, RecordedStack};

thread_local! {
    /// The open data regions. Their ends have neither arguments nor a line of their own.
    static REGIONS: RefCell<Vec<(Arc<RecordedStack>, Directive)>> = const { RefCell::new(Vec::new()) };
}

pub fn run(openacc: &'static OpenAcc, call: &Call, asked: Directive) {
    let Some(routines) = Routines::find(call) else { return };
    let Some((stack, directive)) = pair_regions(openacc, call, &asked) else { return };
    let Some(running) = Running::begin(openacc, routines, stack, directive) else { return };
    tools::report_failures(openacc);
    let kind = match asked.action {
        Action::Compute => ConstructKind::Compute,
        Action::OpenRegion | Action::Enter => ConstructKind::EnterData,
        Action::CloseRegion | Action::Exit => ConstructKind::ExitData,
        Action::Update => ConstructKind::Update,
        Action::Wait => ConstructKind::Wait,
    };
    let forward = || crate::guest::outside(|| call.forward(&asked));
    if running.is_on_host() {
        let span = running.open(kind, false);
        predict(&running, forward);
        running.close(span);
    } else {
        running.note_presence();
        let span = running.open(kind, false);
        running.begin_entry();
        forward();
        running.finish();
        running.close(span);
    }
}

fn pair_regions(
    openacc: &'static OpenAcc,
    call: &Call,
    directive: &Directive,
) -> Option<(Arc<RecordedStack>, Directive)> {
    if directive.action == Action::CloseRegion {
        let (stack, start) = REGIONS.try_with(|open| open.borrow_mut().pop()).ok()??;
        let mut end = start;
        end.action = Action::CloseRegion;
        return Some((stack, end));
    }
    // Fortran's routines, and waits under libaccnvtx, come by way of another library.
    let is_direct = ![Construct::RUNTIME_API, Construct::WAIT].contains(&directive.construct);
    let return_addresses =
        if is_direct { vec![call.return_address()] } else { openacc.stacks.return_addresses() };
    let slots = directive.maps.iter().map(|map| map.kind.0).collect();
    let frame = DirectiveFrame { slots, outlined: directive.outlined };
    let stack = openacc.stacks.record(LiveStack { return_addresses, directive: Some(frame) });
    let found = (stack, directive.clone());
    if directive.action == Action::OpenRegion {
        REGIONS.try_with(|open| open.borrow_mut().push(found.clone())).ok()?;
    }
    Some(found)
}

/// Shows what a GPU would do, around the host's doing nothing of it.
fn predict(running: &Running, forward: impl FnOnce()) {
    let action = running.directive.action;
    let is_structured =
        matches!(action, Action::Compute | Action::OpenRegion | Action::CloseRegion);
    let changed = |change: &dyn Fn(&mut PresentTable, &Map) -> bool| -> Vec<_> {
        let mut table = running.openacc.would_be_present.lock();
        take_declared().for_each(|map| _ = table.enter(&map, true));
        running.data().filter(|(_, map)| change(&mut table, map)).collect()
    };
    let copy = |slot, kind: MapKind, direction| {
        if if direction == Direction::ToDevice { kind.uploads() } else { kind.downloads() } {
            running.predict(slot, direction);
        }
    };

    if matches!(action, Action::Compute | Action::OpenRegion | Action::Enter) {
        for (slot, map) in changed(&|table, map| table.enter(map, is_structured)) {
            running.announce_mapping(Event::CREATE, slot, 0);
            copy(slot, map.kind, Direction::ToDevice);
        }
    }
    forward();
    if matches!(action, Action::Compute | Action::CloseRegion | Action::Exit) {
        for (slot, map) in changed(&|table, map| table.leave(map, is_structured)) {
            copy(slot, map.kind, Direction::ToHost);
            running.announce_mapping(Event::DELETE, slot, 0);
        }
    }
    if action == Action::Update {
        for (slot, map) in changed(&|table, map| map.kind.is_forced() || table.contains(map)) {
            copy(slot, map.kind, Direction::ToDevice);
            copy(slot, map.kind, Direction::ToHost);
        }
    }
}
