//! The GPU's own counters: whose they are, and what stays unknown.

use warplens_record::*;

use crate::program::{Program, shape};
use crate::{analyse, rows};

/// A sample from 10 ns before `work` to 10 ns after it, with this many of 100 sectors found in L1.
fn sample(program: &Program, hits: f32, work: impl FnOnce()) {
    let [start_ns, _] = program.wait(10);
    work();
    let [_, end_ns] = program.wait(10);
    let l1 = Lookups { sectors: 100.0, hits };
    let counters =
        DeviceCounters { device: 0, active_cycles: 10.0, warp_cycles: 160.0, l1, l2: None };
    program.writer.record(&Timed::DeviceCounters(counters).lasting(start_ns, end_ns - start_ns));
}

#[test]
fn a_sample_counts_only_for_a_kernel_whose_own_code_had_it_alone() {
    let program = Program::new();
    let (long, short) = (program.kernel("long"), program.kernel("short"));
    let launch = |kernel, probed, ns| _ = program.launch(kernel, shape(1, 32), probed, Some(ns));
    sample(&program, 40.0, || (0..2).for_each(|_| launch(&long, false, 1000)));
    sample(&program, 60.0, || launch(&long, false, 1000));
    sample(&program, 0.0, || launch(&long, true, 1000));
    sample(&program, 0.0, || [&long, &short].into_iter().for_each(|it| launch(it, false, 500)));
    sample(&program, 0.0, || {
        launch(&long, false, 500);
        program.transfer(TransferKind::Memset, 4, Some(10));
    });
    sample(&program, 0.0, || launch(&short, false, 100));
    let query =
        "select kernel, main_stall, achieved_occupancy, l1_hit_rate, l2_hit_rate, measured_ns
                 from kernel_counters";
    assert_eq!(rows(&program, query), ["long null 0.25 0.5 null 3000"]);
}

#[test]
fn stalls_add_up_and_belong_to_the_users_line() {
    let program = Program::new();
    let name = |text| program.writer.intern(text);
    let frame = |file, line| Frame { file: name(file), line };
    let instruction = |offset, frames: &[Frame], reason, count| InstructionStalls {
        offset,
        frames: frames.into(),
        samples: vec![(name(reason), count)],
    };
    let inlined = [frame("/usr/include/math.h", 9), frame("/src/app.cu", 5)];
    let instructions = vec![
        instruction(0, &[], "selected", 25),
        instruction(16, &inlined, "barrier", 7),
        instruction(32, &inlined, "barrier", 7),
        instruction(48, &[frame("/src/app.cu", 6)], "barrier", 11),
    ];
    let stalls = Event::Stalls(Stalls { function: name("_Z4axpyPf"), instructions });
    (0..2).for_each(|_| program.writer.record(&stalls));
    assert_eq!(
        rows(&program, "select kernel, pc, line, reason, samples from stalls where pc < 32"),
        ["axpy(float*) 0 null selected 50", "axpy(float*) 16 5 barrier 14"]
    );
    let summary = analyse(&program).summary();
    let [stall] = &summary.counters[0].stalls[..] else { panic!("issuing is no stall") };
    assert_eq!((stall.share, stall.location.as_ref().unwrap().line), (0.5, 5));
}
