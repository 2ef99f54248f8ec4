//! The CUDA driver API. There is one device, and all work is done before its call returns.

#![allow(non_snake_case)]

mod context;
mod copy;
mod device;
mod error;
mod function;
mod graph;
mod image;
mod launch;
mod lookup;
mod memory;
mod module;
mod state;
mod stream;
mod unsupported;

pub use self::{
    context::*, copy::*, device::*, function::*, graph::*, launch::*, memory::*, module::*,
    stream::*,
};
pub use error::{Error, Status};
pub use image::Wrapper;
pub use state::Handle;
pub use unsupported::cuIpcGetMemHandle;
pub(crate) use unsupported::unsupported;
