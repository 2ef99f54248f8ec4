use std::path::Path;

use warplens_analysis::Profile;
use warplens_analysis::timeline::{Highlight, Timeline};
use warplens_record::*;

use crate::mpi::mpi_call;
use crate::program::{Program, process, shape};

const MS: u64 = 1_000_000;

fn highlight_of(kind: &str, recording: &Path) -> (Highlight, Timeline) {
    let profile = Profile::open(recording).unwrap();
    let (findings, timeline) = (profile.summary().findings, profile.timeline());
    let finding = findings.iter().find(|finding| finding.kind == kind).unwrap();
    (timeline.highlights(&[finding]).remove(0).unwrap(), timeline)
}

#[test]
fn an_idle_gpu_is_shown_by_a_typical_pause() {
    let program = Program::new();
    let kernel = program.kernel("step");
    for pause_ms in [90, 40, 50, 50, 50, 1, 1, 0] {
        program.launch(&kernel, shape(1024, 256), false, Some(MS));
        program.wait(pause_ms * MS);
    }
    let (start_ns, end_ns) = highlight_of("gpu_idle", program.finish()).0.pause.unwrap();
    assert_eq!((end_ns - start_ns) / MS, 50);
}

#[test]
fn a_slow_rank_is_shown_by_the_wait_of_another() {
    let recording = tempfile::tempdir().unwrap();
    for (rank, busy_ms) in [(0, 99), (1, 20)] {
        let process = Process { pid: 10 + rank, rank: Some(rank), ..process() };
        let writer = Writer::create(recording.path(), &process).unwrap();
        mpi_call(writer, "MPI_Init", [0, 1000 * MS]);
        for start_ms in (1000..2000).step_by(100) {
            mpi_call(writer, "MPI_Barrier", [(start_ms + busy_ms) * MS, (start_ms + 100) * MS]);
        }
        mpi_call(writer, "MPI_Finalize", [2000 * MS, 2001 * MS]);
        writer.finish();
    }
    let (highlight, timeline) = highlight_of("slow_rank", recording.path());
    let example = &timeline.labels[highlight.labels[0] as usize];
    assert_eq!((&*example.name, example.middle.duration_ns()), ("MPI_Barrier", 80 * MS));
}
