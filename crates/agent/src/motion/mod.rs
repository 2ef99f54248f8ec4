//! The evidence on data motion: who asks for each copy and allocation, and what the copies hold.

mod budget;
pub mod callers;
mod contents;
pub mod copy;
mod hash;
pub mod memory;
pub mod sharing;
pub mod wait;

use std::sync::atomic::AtomicBool;

use warplens_record::Event;
use warplens_record::data::DataEvent;

pub use self::budget::spent_by_thread_ns;
use crate::session::Session;

#[derive(Default)]
pub struct Motion {
    pub callers: callers::Callers,
    contents: contents::Contents,
    has_unseen_access: AtomicBool,
}

pub fn record(session: &Session, event: DataEvent) {
    session.record(Event::Data(event));
}
