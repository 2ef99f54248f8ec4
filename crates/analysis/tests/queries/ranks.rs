use warplens_record::*;

use crate::mpi::mpi_call;
use crate::program::{Program, process};
use crate::rows;

const MS: u64 = 1_000_000;

/// Ten steps, in which each rank works for its time and then waits for the slowest.
fn job(work_ms: &[u64], init_ms: impl Fn(u32) -> u64) -> Program {
    let program = Program::new();
    let step_ms = work_ms.iter().max().unwrap() + 1;
    for (rank, work_ms) in (0..).zip(work_ms) {
        let writer =
            Writer::create(program.finish(), &Process { rank: Some(rank), ..process() }).unwrap();
        let call =
            |name, start_ms: u64, end_ms: u64| mpi_call(writer, name, [start_ms * MS, end_ms * MS]);
        call("MPI_Init", 1000 - init_ms(rank), 1000);
        for start_ms in (0..10).map(|step| 1000 + step * step_ms) {
            call("MPI_Barrier", start_ms + work_ms, start_ms + step_ms);
        }
        call("MPI_Finalize", 1000 + 10 * step_ms, 1001 + 10 * step_ms);
        writer.finish();
    }
    program
}

fn slow(work_ms: &[u64]) -> Vec<String> {
    rows(&job(work_ms, |_| 1), "SELECT variable, saving_ns / 1000000 FROM findings")
}

#[test]
fn slow_ranks_are_named_with_what_an_even_load_would_save() {
    assert_eq!(slow(&[10, 10, 50, 10]), ["rank 2 300"]);
    assert_eq!(slow(&[50, 10]), ["rank 0 200"]);
    assert_eq!(slow(&[10, 50, 49, 10, 11, 50]), ["ranks 1-2, 5 200"]);
}

#[test]
fn an_even_load_an_idle_manager_and_a_late_start_are_no_finding() {
    for work_ms in [&[50, 50, 50][..], &[50, 51, 49, 52], &[1, 50, 50, 50], &[50]] {
        assert_eq!(slow(work_ms), [""; 0], "{work_ms:?}");
    }
    let late = job(&[50, 50], |rank| if rank == 0 { 900 } else { 1 });
    assert_eq!(rows(&late, "SELECT kind FROM findings"), [""; 0]);
    assert_eq!(rows(&late, "SELECT rank, mpi_ns / 1000000 FROM ranks"), ["0 911", "1 12"]);
}
