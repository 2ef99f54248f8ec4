//! Device times, from CUPTI's activity records.

mod buffers;
mod lent;
mod order;
mod records;
mod sharing;
mod steadiness;
mod storm;
mod switch;
mod tags;

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub use order::Place;
pub use sharing::is_the_programs;
pub use storm::Arrival;
pub use switch::Hold;
pub use tags::Tag;
use warplens_record::now_ns;

use crate::interpose::{Library, Role};
use crate::session::Session;

/// What a crash can lose.
const FLUSH_INTERVAL_NS: u64 = 250_000_000;
const OUTLASTED: &str = "No GPU time for a kernel that outlasted very many later ones, as waiting \
    for it would fill the memory";

type Requested = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Completed = unsafe extern "C" fn(usize, u32, *mut u8, usize, usize);

macro_rules! api {
    ($($field:ident: $symbol:literal ($($type:ty),*);)*) => {
        #[derive(Clone, Copy)]
        struct Api {
            $($field: unsafe extern "C" fn($($type),*) -> u32,)*
            /// Absent before CUDA 12.5.
            enable_call: Option<tags::EnableCall>,
        }

        impl Api {
            fn find(library: Library) -> Option<Self> {
                // SAFETY: the signatures are those of CUPTI's headers.
                unsafe {
                    let enable_call = library.symbol(c"cuptiActivityEnableDriverApi");
                    Some(Self {
                        $($field: std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> u32>(library.symbol($symbol)?),)*
                        enable_call: enable_call.map(|it| std::mem::transmute::<usize, tags::EnableCall>(it)),
                    })
                }
            }
        }
    };
}

api! {
    use_clock: c"cuptiActivityRegisterTimestampCallback" (extern "C" fn() -> u64);
    use_buffers: c"cuptiActivityRegisterCallbacks" (Requested, Completed);
    enable: c"cuptiActivityEnable" (u32);
    disable: c"cuptiActivityDisable" (u32);
    subscribe: c"cuptiSubscribe" (*mut usize, tags::Callback, usize);
    unsubscribe: c"cuptiUnsubscribe" (usize);
    enable_callback: c"cuptiEnableCallback" (u32, usize, u32, u32);
    call_name: c"cuptiGetCallbackName" (u32, u32, *mut *const c_char);
    push_tag: c"cuptiActivityPushExternalCorrelationId" (u32, u64);
    pop_tag: c"cuptiActivityPopExternalCorrelationId" (u32, *mut u64);
    flush: c"cuptiActivityFlushAll" (u32);
    next_record: c"cuptiActivityGetNextRecord" (*mut u8, usize, *mut *const u32);
    stream_number: c"cuptiGetStreamIdEx" (usize, usize, u8, *mut u32);
    dropped: c"cuptiActivityGetNumDroppedRecords" (usize, u32, *mut usize);
}

/// For the buffer callbacks, which take no argument of ours.
static API: OnceLock<Api> = OnceLock::new();

pub struct Cupti {
    api: Api,
    order: order::Order,
    last_flush_ns: AtomicU64,
    /// CUPTI has just brought the records up to date in the buffers that it keeps.
    has_flushed: AtomicBool,
}

fn loaded() -> impl Iterator<Item = Library> {
    [c"libcupti.so.13", c"libcupti.so.12"].into_iter().filter_map(Library::already_loaded)
}

impl Cupti {
    /// Prefers the copy that the program has loaded. The error ends with the fix.
    pub fn start(candidates: &[PathBuf]) -> Result<Self, String> {
        if is_the_programs() {
            return Err(sharing::NOTICE.into());
        }
        let major = crate::cuda::driver::version().map_or(13, |version| version / 1000);
        let paths =
            candidates.iter().filter_map(|path| CString::new(path.as_os_str().as_bytes()).ok());
        let mut cause = "no CUPTI of CUDA 12 or later was found".to_string();
        for api in
            loaded().chain(paths.filter_map(|path| Library::open(&path))).filter_map(Api::find)
        {
            match api.start() {
                Ok(()) => {
                    return Ok(Self {
                        api: *API.get_or_init(|| api),
                        order: order::Order::new(),
                        last_flush_ns: now_ns().into(),
                        has_flushed: false.into(),
                    });
                }
                Err(status) => cause = format!("CUPTI failed with error {status}"),
            }
        }
        let package = if major >= 13 { "nvidia-cuda-cupti" } else { "nvidia-cuda-cupti-cu12" };
        Err(format!(
            "No GPU times, as {cause}: `pip install {package}`, or set WARPLENS_CUPTI to its path"
        ))
    }

    pub fn stream_number(&self, handle: usize) -> Option<u32> {
        // Only the built-in streams need a context to tell which one is meant.
        let context = if handle > 2 { 0 } else { crate::cuda::driver::ContextHandle::current()?.0 };
        let mut number = 0;
        // SAFETY: writes one integer; CUPTI checks the handles.
        (unsafe { (self.api.stream_number)(context, handle, 0, &mut number) } == 0)
            .then_some(number)
    }

    /// Takes the buffers whose work has all finished, and the others only to keep memory bounded.
    pub fn flush_now_and_then(&self, session: &Session) {
        let is_forced = buffers::are_piling_up();
        if is_forced {
            session.notice(OUTLASTED);
        }
        if is_forced || now_ns() - self.last_flush_ns.load(Ordering::Relaxed) > FLUSH_INTERVAL_NS {
            // SAFETY: takes only a flag.
            unsafe { (self.api.flush)(is_forced.into()) };
            self.last_flush_ns.store(now_ns(), Ordering::Relaxed);
            self.has_flushed.store(true, Ordering::Relaxed);
        }
    }

    /// Records the buffers that CUPTI has returned, and the finished work in those that it keeps.
    pub fn read_queued(&self, session: &Session) {
        buffers::read_queued();
        if self.has_flushed.swap(false, Ordering::Relaxed) {
            buffers::read_lent(session, &self.api);
        }
        // The order of launches tells nothing across a gap.
        if buffers::has_dropped() {
            self.tag_launches();
        }
    }

    /// Leaves CUPTI as it was found.
    pub fn stop(&self) {
        std::mem::forget(self.hold_timing());
        for role in [Role::Device, Role::Launch] {
            let _ = self.api.trace_calls(role, false);
        }
        self.api.end_subscription();
        // SAFETY: takes only a value.
        records::KINDS.into_iter().for_each(|kind| _ = unsafe { (self.api.disable)(kind) });
        self.flush_all();
    }

    /// Takes unfinished work too.
    pub fn flush_all(&self) {
        // Threads that launch on through the exit must not switch a CUPTI that is ending.
        std::mem::forget(self.hold_timing());
        buffers::stop_queueing();
        // SAFETY: takes only a flag.
        unsafe { (self.api.flush)(1) };
        buffers::read_queued();
    }
}

fn check(status: u32) -> Result<(), u32> {
    if status == 0 { Ok(()) } else { Err(status) }
}

impl Api {
    fn start(&self) -> Result<(), u32> {
        /// A clock cannot be taken back, so for the program it turns into CUPTI's usual one.
        extern "C" fn clock() -> u64 {
            if is_the_programs() {
                return std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
            }
            now_ns()
        }
        // SAFETY: the callbacks are plain functions.
        unsafe {
            check((self.use_clock)(clock))?;
            check((self.use_buffers)(buffers::give, buffers::take))?;
            records::KINDS.into_iter().try_for_each(|kind| check((self.enable)(kind)))?;
        }
        self.trace_calls(Role::Device, true)
    }
}
