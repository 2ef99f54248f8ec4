//! What the shared library's exports do. Any of them may be called before its constructor has run.

use std::ffi::{CStr, c_char, c_int};

use warplens_acc::{Lookup, Register};
use warplens_arch::{Frame, Outcome};

use crate::interpose::{Hook, Interposer, Library, real_dlsym};
pub use crate::nvtx::{ExportTable, Extension, fill_extension as nvtx_extension};
use crate::{guest, lynx, nvtx, openacc, session, sources};

static INTERPOSER: Interposer = Interposer::new(sources::LIBRARIES, sources::note_library);

/// Comes before anything that can lead to a hook or start a session.
fn prepare() {
    session::set_plan(&sources::PLAN);
}

fn hook_new_libraries() {
    prepare();
    guest::keeping_errno(|| guest::reenter(|| INTERPOSER.hook_new_libraries()));
}

/// The library's constructor.
pub fn on_load() {
    static GPROF_START: Hook = Hook::new("__gmon_start__\0", 0, |call| {
        hook_new_libraries();
        call.pass_through()
    });
    guest::prepare(|name| Library::DEFAULT.symbol(name));
    session::find_next_exit();
    hook_new_libraries();
    guest::keeping_errno(|| guest::reenter(|| Interposer::hook_hiding_definition(&GPROF_START)));
    lynx::read_configuration();
}

/// `__gmon_start__`, which an object calls once it is relocated and before its constructors run.
pub fn object_is_starting() {
    hook_new_libraries();
}

/// `dlsym`. It jumps to the real one rather than calling it, as that tells its caller by the return
/// address.
///
/// # Safety
/// The frame is of a call to `dlsym`.
pub unsafe extern "C" fn dlsym(frame: Frame) -> Outcome {
    // SAFETY: `dlsym`'s caller passes a handle and a C string.
    unsafe {
        let (handle, name) = (frame.word(0), frame.word(1) as *const c_char);
        if handle != libc::RTLD_NEXT as usize
            && !name.is_null()
            && INTERPOSER.may_have_missed(CStr::from_ptr(name))
        {
            // A lookup waits for any `dlopen` that another thread is in the middle of.
            Library::DEFAULT.symbol(CStr::from_ptr(name));
            hook_new_libraries();
        }
    }
    Outcome::jump_to(real_dlsym() as usize)
}

/// `_exit` and `_Exit`.
pub fn exit(status: c_int) -> ! {
    session::exit_at_once(status)
}

/// `InitializeInjectionNvtx2`
///
/// # Safety
/// The argument is NVTX's own.
pub unsafe fn nvtx(export_table: ExportTable) -> bool {
    prepare();
    // SAFETY: the caller's promise.
    unsafe { nvtx::fill_tables(export_table) }
}

/// `acc_register_library`
///
/// # Safety
/// The arguments are an OpenACC runtime's own.
pub unsafe fn openacc(register: Register, unregister: Register, lookup: Option<Lookup>) {
    prepare();
    // SAFETY: the caller's promise.
    unsafe { openacc::register_with(register, unregister, lookup) }
}
