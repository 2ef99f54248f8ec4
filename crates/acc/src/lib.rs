//! The OpenACC Profiling Interface.
//!
//! A runtime calls [`load_libraries`] as it starts and [`dispatch`] for each event. Tools reach
//! [`register`], [`unregister`] and [`lookup`] through their `acc_register_library`. A tool written
//! in Rust reads an event with [`Report::read`].

mod abi;
mod dispatcher;
mod libraries;
mod report;

pub use abi::*;
pub use dispatcher::{dispatch, is_wanted, lookup, register, unregister};
pub use libraries::{load_libraries, load_library};
pub use report::{Data, Report, Runtime};
