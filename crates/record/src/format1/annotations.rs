//! Format 1's marks and ranges, among which are its MPI calls.

use super::{Migration, old};
use crate::{
    Annotation, Communication, CommunicationLibrary, CommunicationRole, Event, NameId, Occurrence,
    Payload, Timed,
};

/// MPI calls are NVTX ranges whose labels count down from the largest id.
pub const FIRST_MPI_LABEL: u32 = u32::MAX - 127;

impl Migration<'_> {
    pub(super) fn annotation(&mut self, annotation: old::Annotation) -> Event {
        let ns = u64::from_le_bytes;
        match annotation {
            // No name has an id this large, so the label's can stand for the function's name.
            old::Annotation::Label(id, label) if id.0 >= FIRST_MPI_LABEL => {
                let text = label.name.unwrap_or_default();
                self.mpi_roles.insert(id, mpi_role(&text));
                Event::Name { id: NameId(id.0), text }
            }
            old::Annotation::Push(at) if at.label.0 >= FIRST_MPI_LABEL => {
                let role = self.mpi_roles.get(&at.label).copied();
                let call = Communication {
                    library: CommunicationLibrary::Mpi,
                    name: NameId(at.label.0),
                    role: role.unwrap_or(CommunicationRole::Other),
                    job_size: match at.payload {
                        Some(Payload::Unsigned(size)) => size.try_into().ok(),
                        _ => None,
                    },
                };
                Timed::Enter(call).at(ns(at.time))
            }
            old::Annotation::Pop { time, label } if label.0 >= FIRST_MPI_LABEL => {
                Timed::Leave { name: NameId(label.0) }.at(ns(time))
            }
            old::Annotation::Label(id, label) => Event::Annotation(Annotation::Label(id, label)),
            old::Annotation::Mark(at) => occurrence(at, Timed::Mark),
            old::Annotation::Push(at) => occurrence(at, Timed::Push),
            old::Annotation::Pop { time, label } => Timed::Pop(label).at(ns(time)),
            old::Annotation::Start { id, at } => occurrence(at, |at| Timed::RangeStart { id, at }),
            old::Annotation::End { id, time } => Timed::RangeEnd { id }.at(ns(time)),
            old::Annotation::Name(named, name) => Event::Annotation(Annotation::Name(named, name)),
            old::Annotation::Oddity(oddity) => Event::Annotation(Annotation::Oddity(oddity)),
            old::Annotation::Capture { time, is_on } => Timed::Capture { is_on }.at(ns(time)),
        }
    }
}

#[inline(always)]
pub fn occurrence(at: old::Occurrence, kind: impl FnOnce(Occurrence) -> Timed) -> Event {
    kind(Occurrence { label: at.label, payload: at.payload }).at(u64::from_le_bytes(at.time))
}

fn mpi_role(function: &str) -> CommunicationRole {
    match function {
        "MPI_Init" | "MPI_Init_thread" => CommunicationRole::Initialise,
        "MPI_Finalize" => CommunicationRole::Finalise,
        _ => CommunicationRole::Other,
    }
}
