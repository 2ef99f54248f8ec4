//! The library that `warplens run` preloads into a program.
//!
//! It records raw facts and nothing else. It prints nothing, links to no NVIDIA library, lets no
//! panic cross into C, and does nothing until the program makes a call that it wraps.

mod clock;
mod cuda;
mod cupti;
mod guest;
mod interpose;
mod lynx;
mod motion;
mod mpi;
mod nvtx;
mod openacc;
mod process;
mod session;
mod slot;
mod sudden_exit;
mod twin;
mod window;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        guest::prepare();
        sudden_exit::prepare();
    }
    on_load
};
