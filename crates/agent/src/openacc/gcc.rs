//! The entry points of GCC's runtime that the agent wraps.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use warplens_gomp::Action::{Enter, Exit, Update};
use warplens_gomp::Signature::{self, Routine};
use warplens_gomp::{Action, Call, Map, MapKind};

use super::construct;
use super::running::Running;
use crate::guest::outside;

const fn now(action: Action, kind: MapKind) -> Signature {
    Routine(action, kind, 0, Some(1), None)
}

const fn queued(action: Action, kind: MapKind) -> Signature {
    Routine(action, kind, 0, Some(1), Some(2))
}

warplens_gomp::wrap! {
    handle;
    Signature::Compute => GOACC_parallel_keyed;
    Signature::OpenRegion => GOACC_data_start;
    Signature::CloseRegion => GOACC_data_end;
    Signature::Standalone(Some(Enter)) => GOACC_enter_data;
    Signature::Standalone(Some(Exit)) => GOACC_exit_data;
    Signature::Standalone(Some(Update)) => GOACC_update;
    Signature::Standalone(None) => GOACC_enter_exit_data;
    Signature::Declare => GOACC_declare;
    Signature::Wait => GOACC_wait;

    Signature::WaitRoutine(None) => acc_wait acc_wait_all acc_async_wait acc_async_wait_all;
    Signature::WaitRoutine(Some(1)) => acc_wait_async;
    Signature::WaitRoutine(Some(0)) => acc_wait_all_async;
    now(Enter, MapKind::TO) => acc_copyin acc_pcopyin acc_present_or_copyin;
    now(Enter, MapKind::CREATE) => acc_create acc_pcreate acc_present_or_create;
    now(Exit, MapKind::FROM) => acc_copyout;
    now(Exit, MapKind::FORCED_FROM) => acc_copyout_finalize;
    now(Exit, MapKind::RELEASE) => acc_delete;
    now(Exit, MapKind::DELETE) => acc_delete_finalize;
    now(Update, MapKind::FORCED_TO) => acc_update_device;
    now(Update, MapKind::FORCED_FROM) => acc_update_self;
    queued(Enter, MapKind::TO) => acc_copyin_async;
    queued(Enter, MapKind::CREATE) => acc_create_async;
    queued(Exit, MapKind::FROM) => acc_copyout_async;
    queued(Exit, MapKind::FORCED_FROM) => acc_copyout_finalize_async;
    queued(Exit, MapKind::RELEASE) => acc_delete_async;
    queued(Exit, MapKind::DELETE) => acc_delete_finalize_async;
    queued(Update, MapKind::FORCED_TO) => acc_update_device_async;
    queued(Update, MapKind::FORCED_FROM) => acc_update_self_async;
    Routine(Update, MapKind::FORCED_TO, 1, Some(2), None) => acc_memcpy_to_device;
    Routine(Update, MapKind::FORCED_TO, 1, Some(2), Some(3)) => acc_memcpy_to_device_async;
    Routine(Update, MapKind::FORCED_FROM, 0, Some(2), None) => acc_memcpy_from_device;
    Routine(Update, MapKind::FORCED_FROM, 0, Some(2), Some(3)) => acc_memcpy_from_device_async;
    Routine(Enter, MapKind::CREATE, 0, Some(2), None) => acc_map_data;
    Routine(Exit, MapKind::DELETE, 0, None, None) => acc_unmap_data;
}

warplens_gomp::wrap! {
    register_image;
    Signature::Other => GOMP_offload_register_ver;
}

fn handle(call: &Call) {
    // The runtime also calls its own routines.
    if !call.is_to_gcc() || Running::current().is_some() {
        return;
    }
    super::in_session(|session| {
        // SAFETY: the call is to libgomp.
        match unsafe { call.directive() } {
            Some(directive) => construct::run(session, call, directive),
            None => session.notice("Some constructs of this GCC are missing: upgrade warplens"),
        }
    });
}

/// The program's own list of the variables that `declare` keeps on every device.
static DECLARED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// Runs before `main`, also in programs that never use OpenACC, so it only keeps two addresses.
fn register_image(call: &Call) {
    let is_in_program = || {
        let binaries = warplens_symbols::live::binaries();
        binaries.first().is_some_and(|program| program.range.contains(&call.return_address()))
    };
    // A library may be unloaded, and its list with it.
    if call.is_to_gcc() && is_in_program() {
        // SAFETY: the second argument points to the bounds of the functions, then of the variables.
        let [_, _, start, end] = unsafe { (call.word(1) as *const [usize; 4]).read() };
        DECLARED[0].store(start, Ordering::Relaxed);
        DECLARED[1].store(end, Ordering::Relaxed);
    }
}

/// Only the first call gets them.
pub fn take_declared() -> impl Iterator<Item = Map> {
    let end = DECLARED[1].swap(0, Ordering::Relaxed);
    (DECLARED[0].load(Ordering::Relaxed)..end).step_by(16).filter_map(|entry| {
        // SAFETY: each entry is an address and a size.
        let [host, bytes] = unsafe { (entry as *const [usize; 2]).read() };
        // The top bit marks `link`, which is not on the device by itself.
        (bytes as isize > 0).then_some(Map { host, bytes, kind: MapKind::CREATE })
    })
}

/// The runtime's routines that the agent calls itself.
#[derive(Clone, Copy)]
pub struct Routines {
    device_type: unsafe extern "C" fn() -> c_int,
    device_number: unsafe extern "C" fn(c_int) -> c_int,
    is_present: unsafe extern "C" fn(usize, usize) -> c_int,
    device_address: unsafe extern "C" fn(usize) -> usize,
}

impl Routines {
    pub fn find(call: &Call) -> Option<Self> {
        const NAMES: [&CStr; 4] =
            [c"acc_get_device_type", c"acc_get_device_num", c"acc_is_present", c"acc_deviceptr"];
        static FOUND: OnceLock<(usize, Routines)> = OnceLock::new();
        let runtime = call.runtime_base();
        if let Some(&(_, routines)) = FOUND.get().filter(|found| found.0 == runtime) {
            return Some(routines);
        }
        let [a, b, c, d] = NAMES.map(|name| call.runtime_function(name));
        // SAFETY: these are their signatures in `openacc.h`.
        #[allow(clippy::missing_transmute_annotations)]
        let routines = unsafe {
            use std::mem::transmute;
            Self {
                device_type: transmute(a?),
                device_number: transmute(b?),
                is_present: transmute(c?),
                device_address: transmute(d?),
            }
        };
        let _ = FOUND.set((runtime, routines));
        Some(routines)
    }

    pub fn device_type(self) -> c_int {
        // SAFETY: takes nothing.
        outside(|| unsafe { (self.device_type)() })
    }

    pub fn device_number(self, device_type: c_int) -> c_int {
        // SAFETY: takes a type that the runtime gave.
        outside(|| unsafe { (self.device_number)(device_type) })
    }

    pub fn is_present(self, map: &Map) -> bool {
        // SAFETY: only looks the range up.
        outside(|| unsafe { (self.is_present)(map.host, map.bytes) != 0 })
    }

    pub fn device_address(self, map: &Map) -> usize {
        // SAFETY: only looks the address up.
        outside(|| unsafe { (self.device_address)(map.host) })
    }
}
