//! The entry points of GCC's runtime, libgomp, that the agent hooks.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use warplens_arch::Outcome;
use warplens_gomp::Action::{Enter, Exit, Update};
use warplens_gomp::Signature::{self, Routine};
use warplens_gomp::{Action, Directive, Map, MapKind};
use warplens_symbols::live::{self, LoadedObject};

use super::construct;
use super::running::Running;
use crate::guest::{OrLog, outside};
use crate::interpose::{Hook, Intercepted, Library, find_hook, hooks};

const fn now(action: Action, kind: MapKind) -> Signature {
    Routine(action, kind, 0, Some(1), None)
}

const fn queued(action: Action, kind: MapKind) -> Signature {
    Routine(action, kind, 0, Some(1), Some(2))
}

// Some of these functions are variadic, so a call's words are counted as it is decoded.
hooks! {
    static HOOKS: Signature, enter = enter, words = 0;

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

static REGISTER_IMAGE: Hook = Hook::new("GOMP_offload_register_ver\0", 4, register_image);

/// The hook for one of libgomp's exports.
pub fn hook_for(symbol: &CStr) -> Option<&'static Hook> {
    let image = (symbol == REGISTER_IMAGE.symbol).then_some(&REGISTER_IMAGE);
    image.or_else(|| find_hook(HOOKS, symbol.to_bytes()))
}

/// One call on its way to libgomp.
pub struct Call {
    raw: Intercepted,
    /// Absent until the call has been made.
    result: Cell<Option<usize>>,
}

impl Call {
    pub fn return_address(&self) -> usize {
        self.raw.return_address()
    }

    /// Makes the call that was decoded as this directive.
    pub fn forward(&self, directive: &Directive) {
        // SAFETY: these are the program's own arguments, as many as were counted in decoding.
        self.result
            .set(Some(unsafe { self.raw.frame.replay(self.raw.target, directive.arguments) }));
    }
}

fn enter(raw: Intercepted, signature: &Signature) -> Outcome {
    let call = Call { raw, result: Cell::new(None) };
    // The runtime also calls its own routines.
    if Running::current().is_none() {
        // SAFETY: the table gives each function's signature.
        super::inside(|openacc| match unsafe { Directive::decode(*signature, raw.frame) } {
            Some(directive) => construct::run(openacc, &call, directive),
            None => {
                openacc.sink.notice("Some constructs of this GCC are missing: upgrade warplens")
            }
        });
    }
    call.result.get().map_or(raw.pass_through(), Outcome::result)
}

/// The program's own list of the variables that `declare` keeps on every device.
static DECLARED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// Runs before `main`, also in programs that never use OpenACC, so it only keeps two addresses.
fn register_image(call: Intercepted) -> Outcome {
    let is_in_program = || {
        let holds_caller = |program: LoadedObject| Some(program.contains(call.return_address()));
        live::find_object(holds_caller) == Some(true)
    };
    // A library may be unloaded, and its list with it.
    if is_in_program() {
        // SAFETY: the second argument points to the bounds of the functions, then of the variables.
        let [_, _, start, end] = unsafe { (call.word(1) as *const [usize; 4]).read() };
        DECLARED[0].store(start, Ordering::Relaxed);
        DECLARED[1].store(end, Ordering::Relaxed);
    }
    call.pass_through()
}

/// The variables of `declare`. Only the first call gets them.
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
        // A process may have several copies of the runtime. The first is remembered, by its addresses.
        static FIRST: OnceLock<(Range<usize>, Routines)> = OnceLock::new();
        let target = call.raw.target;
        if let Some(&(_, routines)) = FIRST.get().filter(|first| first.0.contains(&target)) {
            return Some(routines);
        }
        let runtime = Library::holding(target);
        let [a, b, c, d] = NAMES.map(|name| {
            let address = runtime.and_then(|runtime| runtime.symbol(name));
            address.ok_or(name.to_string_lossy()).or_log("find a function of libgomp")
        });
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
        FIRST.get_or_init(|| (live::segment_at(target).unwrap_or_default(), routines));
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
