//! One MPI call, as a range.

use std::cell::Cell;

use warplens_record::{
    Annotation, Event, Label, LabelId, MPI_DOMAIN, Occurrence, Payload, Placement, Timestamp,
    now_ns,
};

use super::functions::NAMES;
use crate::guest;
use crate::session::Session;

const _: () = assert!(NAMES.len() <= u128::BITS as usize);

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
    /// A bit for each function whose label the thread has recorded in that session.
    static LABELLED: Cell<(*const Session, u128)> = const { Cell::new((std::ptr::null(), 0)) };
}

/// Closes when dropped. Holds nothing if the call is not recorded.
pub struct Range(Option<(&'static Session, LabelId)>);

impl Range {
    /// Absent inside another call, as MPI's own parts call its functions too.
    pub fn open(function: usize) -> Option<Self> {
        if IS_IN_CALL.replace(true) {
            return None;
        }
        let session = inside(|| {
            let session = Session::get().filter(|session| session.window.is_open())?;
            // NVTX numbers its labels from the other end.
            let label = LabelId(u32::MAX - function as u32);
            session.contain(|| {
                let payload = define(session, label, function);
                let time = Timestamp::new(now_ns());
                record(session, Annotation::Push(Occurrence { time, label, payload }));
            });
            Some((session, label))
        });
        Some(Self(session.flatten()))
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        if let Some((session, label)) = self.0 {
            let time = Timestamp::new(now_ns());
            inside(|| session.contain(|| record(session, Annotation::Pop { time, label })));
        }
        IS_IN_CALL.set(false);
    }
}

/// Records the label the first time. Initialising has the job's size as its payload, which shows
/// the ranks that ran without the agent.
fn define(session: &'static Session, id: LabelId, function: usize) -> Option<Payload> {
    let (owner, bits) = LABELLED.get();
    let bits = if std::ptr::eq(owner, session) { bits } else { 0 };
    if bits & 1 << function != 0 {
        return None;
    }
    LABELLED.set((session, bits | 1 << function));
    let name = NAMES[function];
    let (domain, text) = (Some(MPI_DOMAIN.into()), Some(name.into()));
    let label = Label { domain, name: text, ..Label::default() };
    record(session, Annotation::Label(id, Box::new(label)));
    let placement = name.starts_with("MPI_Init").then(Placement::from_environment)??;
    Some(Payload::Unsigned(placement.size.into()))
}

fn record(session: &Session, annotation: Annotation) {
    session.writer.record(&Event::Annotation(annotation));
}

fn inside<T>(work: impl FnOnce() -> T) -> Option<T> {
    guest::keeping_errno(|| guest::enter(work)).or_else(|| {
        Session::turn_away();
        None
    })
}
