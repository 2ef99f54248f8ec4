//! The evidence on data motion: who asks for each copy and allocation, and what the copies hold.

mod budget;
pub mod callers;
mod contents;
pub mod copy;
mod hash;
pub mod memory;
pub mod wait;

use warplens_record::Event;
use warplens_record::data::DataEvent;

pub use self::budget::spent_by_thread_ns;
use crate::session::Session;

#[derive(Default)]
pub struct Motion {
    pub callers: callers::Callers,
    contents: contents::Contents,
}

pub fn record(session: &Session, event: DataEvent) {
    session.record(Event::Data(event));
}
