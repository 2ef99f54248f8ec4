//! The agent as a shared library: its heap, its constructor and its exports.
//!
//! It exports no function of a library that it hooks, as a program could take that for the library.

mod lynx;

use std::ffi::c_int;

use warplens_acc::{Lookup, Register};
use warplens_agent::{Allocator, entry};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        entry::on_load();
    }
    on_load
};

#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    entry::object_is_starting();
}

warplens_arch::intercept!(dlsym, entry::dlsym);

#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    entry::exit(status)
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: c_int) -> ! {
    entry::exit(status)
}

#[unsafe(export_name = "InitializeInjectionNvtx2")]
unsafe extern "C" fn initialise_nvtx(export_table: entry::ExportTable) -> c_int {
    // SAFETY: only NVTX calls this.
    unsafe { entry::nvtx(export_table) }.into()
}

#[unsafe(export_name = "InitializeInjectionNvtxExtension")]
unsafe extern "C" fn initialise_nvtx_extension(extension: &entry::Extension) -> c_int {
    // SAFETY: only NVTX calls this.
    unsafe { entry::nvtx_extension(extension) };
    1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn acc_register_library(
    register: Register,
    unregister: Register,
    lookup: Option<Lookup>,
) {
    // SAFETY: only an OpenACC runtime calls this.
    unsafe { entry::openacc(register, unregister, lookup) }
}
