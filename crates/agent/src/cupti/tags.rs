//! Ties device work to the calls that caused it.
//!
//! CUPTI passes a tag on only if it traces that driver function, which costs a launch half as much
//! again as timing it. So launches go untagged while their order tells them apart.

use std::ffi::CStr;
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};

use warplens_record::CallId;

use super::{Api, Cupti, check};
use crate::cuda::HOOKS;
use crate::interpose::{Hook, Role};

/// `CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2`; PyTorch uses the other two.
pub const TAG_KIND: u32 = 5;
const DRIVER_DOMAIN: u32 = 1;
/// Above the id of every driver function.
const MAX_CALLBACK_ID: u32 = 2048;
/// Stands in for the id of the last launch while one is in the driver.
const UNDER_WAY: u64 = u64::MAX;

pub struct Order {
    last: AtomicU64,
    /// Completed once launches are tagged.
    given_up: Once,
}

/// Lasts for one call.
pub struct Tag<'a> {
    cupti: &'a Cupti,
    /// Absent if CUPTI was given the tag.
    in_order: Option<CallId>,
}

impl Order {
    pub fn new() -> Self {
        Self { last: AtomicU64::new(0), given_up: Once::new() }
    }
}

impl Cupti {
    pub fn tag(&self, call: CallId) -> Tag<'_> {
        // SAFETY: takes only values.
        unsafe { (self.api.push_tag)(TAG_KIND, call.0) };
        Tag { cupti: self, in_order: None }
    }

    #[inline]
    pub fn follow_launch(&self, call: CallId) -> Tag<'_> {
        let Order { last, given_up } = &self.order;
        // A probed launch that fails is tried again, under the same id.
        if !given_up.is_completed() && last.swap(UNDER_WAY, Ordering::Acquire) <= call.0 {
            return Tag { cupti: self, in_order: Some(call) };
        }
        self.tag_launches();
        self.tag(call)
    }

    /// From now on.
    pub fn tag_launches(&self) {
        self.order.given_up.call_once(|| _ = self.api.trace_calls(Role::Launch, true));
    }
}

impl Drop for Tag<'_> {
    #[inline]
    fn drop(&mut self) {
        match self.in_order {
            Some(call) => self.cupti.order.last.store(call.0, Ordering::Release),
            // SAFETY: writes one integer.
            None => _ = unsafe { (self.cupti.api.pop_tag)(TAG_KIND, &mut 0) },
        }
    }
}

impl Api {
    /// Tracing all functions would hide the calls that the runtime makes, so each is enabled by itself.
    pub fn trace_calls(&self, role: Role, is_on: bool) -> Result<(), u32> {
        for id in 1..MAX_CALLBACK_ID {
            let mut name = std::ptr::null();
            // SAFETY: a name is CUPTI's own C string.
            unsafe {
                let is_known =
                    (self.call_name)(DRIVER_DOMAIN, id, &mut name) == 0 && !name.is_null();
                let is_it = |hook: &&Hook| hook.role == role && hook.symbol == CStr::from_ptr(name);
                if is_known && HOOKS.iter().any(is_it) {
                    check((self.enable_call)(id, is_on.into()))?;
                }
            }
        }
        Ok(())
    }
}
