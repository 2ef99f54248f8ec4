//! Ties device work to the calls that caused it.
//!
//! CUPTI numbers each call, and gives the work that number. The agent pushes its own id as a tag,
//! and CUPTI records the pair for the functions that it traces. Before CUDA 12.5 it cannot trace
//! single functions. There the agent subscribes to their callbacks, which are told the number.
//! But all that happens within one call of the runtime then has one number, the agent's own work
//! beside a probed launch included. So that is never recorded.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use warplens_record::{CallId, Event};

use super::{Api, Cupti, check};
use crate::cuda::HOOKS;
use crate::guest;
use crate::interpose::{Hook, Role};
use crate::session::Session;

/// `CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2`; PyTorch uses the other two.
pub const TAG_KIND: u32 = 5;
const DRIVER_DOMAIN: u32 = 1;
/// Above the id of every driver function.
const MAX_CALLBACK_ID: u32 = 2048;

pub type EnableCall = unsafe extern "C" fn(id: u32, is_on: u8) -> u32;
pub type Callback = extern "C" fn(data: usize, domain: u32, id: u32, call: &CallbackData);

/// The start of `CUpti_CallbackData`.
#[repr(C)]
pub struct CallbackData {
    is_exit: u32,
    function: *const c_char,
    details: [usize; 6],
    correlation: u32,
}

static SUBSCRIPTION: AtomicUsize = AtomicUsize::new(0);
/// By number, how many of the agent's own copies and memsets have records that are yet to be read.
static OWN_TRANSFERS: Mutex<BTreeMap<u32, u32>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The innermost tag, where callbacks stand in for CUPTI's own tags.
    static CURRENT: Cell<Option<CallId>> = const { Cell::new(None) };
}

/// Lasts for one call.
pub struct Tag<'a> {
    api: &'a Api,
    outer: Option<CallId>,
}

impl Cupti {
    pub fn tag(&self, call: CallId) -> Tag<'_> {
        let api = &self.api;
        if api.enable_call.is_none() {
            return Tag { api, outer: CURRENT.replace(Some(call)) };
        }
        // SAFETY: takes only values.
        unsafe { (api.push_tag)(TAG_KIND, call.0) };
        Tag { api, outer: None }
    }
}

impl Drop for Tag<'_> {
    fn drop(&mut self) {
        match self.api.enable_call {
            // SAFETY: writes one integer.
            Some(_) => _ = unsafe { (self.api.pop_tag)(TAG_KIND, &mut 0) },
            None => CURRENT.set(self.outer),
        }
    }
}

pub fn is_subscribed() -> bool {
    SUBSCRIPTION.load(Ordering::Relaxed) != 0
}

extern "C" fn on_call(_: usize, domain: u32, _: u32, data: &CallbackData) {
    if domain == DRIVER_DOMAIN
        && data.is_exit == 0
        && let Some((call, session)) = CURRENT.get().zip(Session::running())
    {
        let correlation = data.correlation;
        // SAFETY: the name is CUPTI's own C string.
        let is_transfer =
            || unsafe { CStr::from_ptr(data.function) }.to_bytes().starts_with(b"cuMem");
        let note = || match call {
            CallId::AGENT if is_transfer() => {
                *OWN_TRANSFERS.lock().entry(correlation).or_default() += 1
            }
            CallId::AGENT => {}
            _ => session.record(Event::Correlation { correlation, call }),
        };
        // The call may be the agent's own, and the thread then inside it already.
        guest::outside(|| guest::enter(|| session.contain(note)));
    }
}

/// Whether a copy or memset with this number, and from no graph, is the agent's. It is asked once.
pub fn take_own_transfer(correlation: u32) -> bool {
    let mut transfers = OWN_TRANSFERS.lock();
    let Some(count) = transfers.remove(&correlation) else { return false };
    transfers.extend((count > 1).then_some((correlation, count - 1)));
    true
}

impl Api {
    /// Tracing all functions would hide the calls that the runtime makes, so each is enabled by itself.
    pub fn trace_calls(&self, role: Role, is_on: bool) -> Result<(), u32> {
        for id in 1..MAX_CALLBACK_ID {
            let mut name = std::ptr::null();
            // SAFETY: a name is CUPTI's own C string, and the other calls take only values.
            unsafe {
                let is_known =
                    (self.call_name)(DRIVER_DOMAIN, id, &mut name) == 0 && !name.is_null();
                let is_it = |hook: &&Hook| hook.role == role && hook.symbol == CStr::from_ptr(name);
                if is_known && HOOKS.iter().any(is_it) {
                    check(match self.enable_call {
                        Some(enable_call) => enable_call(id, is_on.into()),
                        None => (self.enable_callback)(
                            is_on.into(),
                            self.subscription()?,
                            DRIVER_DOMAIN,
                            id,
                        ),
                    })?;
                }
            }
        }
        Ok(())
    }

    fn subscription(&self) -> Result<usize, u32> {
        if !is_subscribed() {
            // SAFETY: writes one handle, and the callback is a plain function.
            check(unsafe { (self.subscribe)(SUBSCRIPTION.as_ptr(), on_call, 0) })?;
        }
        Ok(SUBSCRIPTION.load(Ordering::Relaxed))
    }

    pub fn end_subscription(&self) {
        if let handle @ 1.. = SUBSCRIPTION.swap(0, Ordering::Relaxed) {
            // SAFETY: takes only our own handle.
            unsafe { (self.unsubscribe)(handle) };
        }
    }
}
