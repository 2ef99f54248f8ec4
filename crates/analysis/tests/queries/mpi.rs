//! Writes MPI calls as the agent would. The exports' tests use it too.

use warplens_record::*;

/// A call of the thread that lasts from one time to the other.
pub fn mpi_call(writer: &'static Writer, function: &str, [start_ns, end_ns]: [u64; 2]) {
    let role = match function {
        "MPI_Init" => CommunicationRole::Initialise,
        "MPI_Finalize" => CommunicationRole::Finalise,
        _ => CommunicationRole::Other,
    };
    let (library, name) = (CommunicationLibrary::Mpi, writer.intern(function));
    writer
        .record(&Timed::Enter(Communication { library, name, role, job_size: None }).at(start_ns));
    writer.record(&Timed::Leave { name }.at(end_ns));
}
