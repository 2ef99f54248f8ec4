//! Stands between the program and the functions of any shared library, without defining them.
//!
//! When a library such as `libcuda.so.1` has been loaded, and before its constructors run, the agent
//! rewrites the address of each hooked function in the library's own dynamic symbol table, so that
//! it leads to a stub. From then on the dynamic loader itself hands out the stub: to lazy and eager
//! imports, to libraries that are opened later in any scope, and from `dlsym`. The imports that the
//! loader had already bound are corrected once.
//!
//! The loader's choice among definitions is therefore what it is without the agent. A program that
//! looks for `cuInit` finds it only if there is a driver, and another interposer still comes first
//! and reaches the stub through `RTLD_NEXT`.
//!
//! | File | Its job |
//! | --- | --- |
//! | `hook` | What a hook is, and the macro for a library's table of them |
//! | `stub` | The stubs, and what each is bound to |
//! | `install` | Notices new libraries, and hooks them |
//! | `elf` | Reads and writes the tables of a loaded object |
//! | `library` | The agent's own lookups, which give the functions themselves |

mod elf;
mod hook;
mod install;
mod library;
mod stub;

pub(crate) use hook::hooks;
pub use hook::{Entry, Hook, HookedLibrary, Intercepted, find_hook};
pub use install::Interposer;
pub use library::{Library, own_file_name, real_dlsym};
pub use stub::{STUB_COUNT, bind_address, stub_for};
