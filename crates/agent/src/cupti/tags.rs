//! Ties device work to the calls that caused it.

use std::ffi::CStr;

use warplens_record::CallId;

use super::{Api, Cupti, check};
use crate::cuda::HOOKS;
use crate::interpose::{Hook, Role};

/// `CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2`; PyTorch uses the other two.
pub const TAG_KIND: u32 = 5;
const DRIVER_DOMAIN: u32 = 1;
/// Above the id of every driver function.
const MAX_CALLBACK_ID: u32 = 2048;

/// Lasts for one call.
pub struct Tag<'a>(&'a Api);

impl Cupti {
    pub fn tag(&self, call: CallId) -> Tag<'_> {
        // SAFETY: takes only values.
        unsafe { (self.api.push_tag)(TAG_KIND, call.0) };
        Tag(&self.api)
    }
}

impl Drop for Tag<'_> {
    fn drop(&mut self) {
        // SAFETY: writes one integer.
        unsafe { (self.0.pop_tag)(TAG_KIND, &mut 0) };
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
