//! Knows which machine code a sample belongs to.
//!
//! A sample names its cubin by a checksum. CUPTI lets its client compute that, and so shows the
//! agent each cubin without a subscription, of which a process has only one.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_ptx::extract::SourceLines;

use super::Counters;
use super::api::{Api, Failure};
use crate::driver;
use crate::guest::{self, debug};
use crate::session::Session;

/// The program's cubins that have line information.
#[derive(Default)]
pub struct Cubins(Mutex<FxHashMap<u64, Arc<Cubin>>>);

pub struct Cubin {
    bytes: Vec<u8>,
    lines: OnceLock<Option<SourceLines>>,
}

impl Cubins {
    /// Has CUPTI show the session's source each cubin from now on.
    pub fn follow(api: Api) -> Result<(), Failure> {
        // SAFETY: the callback is a plain function with the signature that CUPTI declares.
        unsafe { api.call_with(c"cuptiRegisterComputeCrcCallback", identify as *const () as usize) }
    }

    pub fn get(&self, id: u64) -> Option<Arc<Cubin>> {
        self.0.lock().get(&id).cloned()
    }

    fn add(&self, id: u64, bytes: &[u8]) {
        let is_own = driver::is_own_cubin(id);
        debug!("cubin {id:x} of {} bytes is loaded; is it the agent's: {is_own}", bytes.len());
        if !is_own && SourceLines::are_in(bytes) {
            let copy = || Arc::new(Cubin { bytes: bytes.into(), lines: OnceLock::new() });
            self.0.lock().entry(id).or_insert_with(copy);
        }
    }
}

impl Cubin {
    /// The table is read at the first sample, as most cubins never have one.
    pub fn lines(&self) -> Option<&SourceLines> {
        self.lines.get_or_init(|| SourceLines::read(&self.bytes)).as_ref()
    }
}

unsafe extern "C" fn identify(cubin: *const u8, size: usize, id: *mut u64) {
    if cubin.is_null() || id.is_null() {
        return;
    }
    // SAFETY: CUPTI passes a cubin of that size, and a place for the result.
    let (bytes, id) = unsafe { (std::slice::from_raw_parts(cubin, size), &mut *id) };
    let Some(counters) = Session::running_source::<Counters>() else { return };
    let add = || {
        *id = driver::cubin_id(bytes);
        counters.cubins.add(*id, bytes);
    };
    // The module may be the agent's own, and the thread then inside it already.
    guest::uncancellable(|| guest::reenter(|| counters.sink.contain(add)));
}
