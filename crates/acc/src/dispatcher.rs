//! The process's callbacks and toggles. An event's list is replaced, never changed, so a dispatch
//! takes no lock and a callback may register or unregister any other.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arc_swap::ArcSwapOption;

use crate::{ApiInfo, Callback, Event, EventInfo, ProfileInfo, Request};

#[derive(Clone, Copy)]
struct Entry {
    callback: Callback,
    references: u64,
    is_on: bool,
}

struct Slot {
    /// In order of registration.
    entries: ArcSwapOption<Vec<Entry>>,
    is_on: AtomicBool,
}

/// The toggle of [`Event::NONE`] is that of all events.
static SLOTS: [Slot; Event::COUNT] =
    [const { Slot { entries: ArcSwapOption::const_empty(), is_on: AtomicBool::new(true) } };
        Event::COUNT];

thread_local! {
    static THREAD_IS_ON: Cell<bool> = const { Cell::new(true) };
}

fn slot(event: Event) -> Option<&'static Slot> {
    SLOTS.get(usize::try_from(event.0).ok()?)
}

/// `acc_prof_register`. A request that the specification gives no meaning is ignored.
pub extern "C" fn register(event: Event, callback: Option<Callback>, request: Request) {
    change(event, callback, request, true);
}

/// `acc_prof_unregister`
pub extern "C" fn unregister(event: Event, callback: Option<Callback>, request: Request) {
    change(event, callback, request, false);
}

fn change(event: Event, callback: Option<Callback>, request: Request, on: bool) {
    let Some(slot) = slot(event) else { return };
    match (request, callback) {
        (Request::TOGGLE_PER_THREAD, None) if event == Event::NONE => THREAD_IS_ON.set(on),
        (Request::TOGGLE, None) => slot.is_on.store(on, Ordering::Release),
        (Request::REGISTER | Request::TOGGLE, Some(callback)) if event != Event::NONE => {
            slot.entries.rcu(|entries| {
                let mut entries = entries.as_deref().cloned().unwrap_or_default();
                edit(&mut entries, callback, request, on);
                (!entries.is_empty()).then(|| Arc::new(entries))
            });
        }
        _ => {}
    }
}

fn edit(entries: &mut Vec<Entry>, callback: Callback, request: Request, on: bool) {
    let found = entries.iter_mut().find(|entry| std::ptr::fn_addr_eq(entry.callback, callback));
    match (request, found, on) {
        (Request::TOGGLE, Some(entry), _) => entry.is_on = on,
        (Request::REGISTER, Some(entry), true) => entry.references += 1,
        (Request::REGISTER, Some(entry), false) => entry.references -= 1,
        (Request::REGISTER, None, true) => {
            entries.push(Entry { callback, references: 1, is_on: true });
        }
        _ => {}
    }
    entries.retain(|entry| entry.references > 0);
}

fn toggled_on(event: Event) -> Option<&'static Slot> {
    let is_on = |slot: &&Slot| slot.is_on.load(Ordering::Acquire);
    slot(event).filter(is_on).filter(|_| is_on(&&SLOTS[0]) && THREAD_IS_ON.get())
}

/// Whether a dispatch on this thread would call anything, so that describing the event is worth it.
pub fn is_wanted(event: Event) -> bool {
    toggled_on(event).is_some_and(|slot| slot.entries.load().iter().any(|list| any_on(list)))
}

fn any_on(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| entry.is_on)
}

/// Calls the event's callbacks in order of registration, or in reverse for an end event. A change
/// that one of them makes holds from the next dispatch.
///
/// # Safety
/// Each pointer is valid for its `valid_bytes`, and `profile` is null or holds an event's number.
pub unsafe fn dispatch(profile: *mut ProfileInfo, info: *mut EventInfo, api: *mut ApiInfo) {
    // SAFETY: the event comes first, however short the struct is.
    let Some(&event) = (unsafe { profile.cast::<Event>().as_ref() }) else { return };
    let Some(slot) = toggled_on(event) else { return };
    let entries = slot.entries.load();
    let callbacks = entries.iter().flat_map(|list| list.iter()).filter(|entry| entry.is_on);
    // SAFETY: whoever registered the callback promised that it takes these.
    let call = |entry: &Entry| unsafe { (entry.callback)(profile, info, api) };
    if event.is_end() { callbacks.rev().for_each(call) } else { callbacks.for_each(call) }
}

/// `acc_prof_lookup`
///
/// # Safety
/// The name is null or a C string.
pub unsafe extern "C" fn lookup(name: *const c_char) -> *const c_void {
    // SAFETY: the caller's promise.
    match (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes()) {
        Some(b"acc_prof_register") => register as _,
        Some(b"acc_prof_unregister") => unregister as _,
        Some(b"acc_prof_lookup") => lookup as _,
        _ => std::ptr::null(),
    }
}
