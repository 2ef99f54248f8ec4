//! Stands between the program and the driver, however the program finds a function: by linking,
//! by `dlsym` or by `cuGetProcAddress`.

mod call;
mod dlsym;
mod hook;

pub use call::{Arguments, Call, as_agent, calls_so_far};
pub use dlsym::{Library, driver_symbol, own_file_name};
pub(crate) use hook::hooks;
pub use hook::{Hook, Role, Via, wrapper_of};
