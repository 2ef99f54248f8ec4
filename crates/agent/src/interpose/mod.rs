//! Stands between the program and the driver, however the program finds a function: by linking,
//! by `dlsym` or by `cuGetProcAddress`.

pub mod binary;
mod call;
mod dlsym;
mod hook;
mod imports;

pub use call::{Arguments, Call, as_agent, calls_so_far};
pub use dlsym::{Library, driver_symbol, own_file_name};
pub(crate) use hook::hooks;
pub use hook::{Hook, Role, Via, named as hook_named, wrapper_of};
