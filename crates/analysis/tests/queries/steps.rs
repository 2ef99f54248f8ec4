//! Which loop is the main one, and which of its steps are steady.

use warplens_analysis::{Bound, StepSummary};
use warplens_record::{Direction, StackFrame};

use crate::simulator::{MS, Machine, US};
use crate::{analyse, rows};

fn steps(job: &Machine) -> Option<StepSummary> {
    analyse(&job.program).summary().steps.pop()
}

fn count(job: &Machine) -> Option<usize> {
    steps(job).map(|it| it.count)
}

fn layers(job: &mut Machine, line: u32, count: u32, duration_ns: u64) {
    let (caller, class) = (job.line(line), job.program.writer.intern("Model"));
    let model = job.push(Some(caller), StackFrame::Layer { class });
    for _ in 0..count {
        job.kernel(model, "attention", duration_ns);
        job.kernel(model, "product", duration_ns);
    }
    job.kernel(model, "head", duration_ns);
}

fn optimize(job: &mut Machine) {
    let optimizer = job.calling(20, "torch/optim/adam.py");
    (0..3).for_each(|_| job.kernel(optimizer, "update", 100 * US));
}

#[test]
fn a_step_ends_when_the_gpu_has_done_it_however_far_the_host_is_ahead() {
    let job = Machine::native().run(50, |job, _| {
        job.launch(1, "stencil", 3 * MS);
        job.launch(2, "reduce", MS);
    });
    let query =
        "SELECT count(*), sum(steady), min(end_ns - start_ns), max(end_ns - start_ns) FROM steps";
    assert_eq!(rows(&job.program, query), ["50 50 4003000 4007000"]);
    assert_eq!(steps(&job).unwrap().bound_by, Some(Bound::Kernels));
}

#[test]
fn accumulation_evaluation_and_a_checkpoint_leave_the_optimizers_steps() {
    let job = Machine::python().run(60, |job, number| {
        (0..4).for_each(|batch| layers(job, 10, 6, (200 + 30 * ((number + batch) % 5)) * US));
        optimize(job);
        if number % 20 == 9 {
            (0..8).for_each(|_| layers(job, 30, 6, 200 * US));
        }
        if number == 40 {
            job.wait(39);
            let save = job.line(40);
            job.host(save, 300 * MS, false);
        }
    });
    let found = steps(&job).unwrap();
    assert_eq!((found.count, found.steady), (60, 56));
    let explained = found
        .slowest
        .iter()
        .map(|it| (it.cause.split(',').next().unwrap(), it.location.as_ref().unwrap().line));
    assert_eq!(
        Vec::from_iter(explained),
        [("the host was blocked", 40), ("other work", 30), ("other work", 30), ("other work", 30)]
    );
    assert_eq!(
        rows(&job.program, "SELECT step FROM steps WHERE NOT steady"),
        ["9", "29", "41", "49"]
    );
    assert_eq!(rows(&job.program, "SELECT kind FROM findings"), [""; 0]);
}

#[test]
fn a_log_line_or_an_epoch_only_groups_steps() {
    let solver = |steps, every, own_kernels: u32| {
        count(&Machine::native().run(steps, |job, number| {
            job.launch(1, "stencil", 200 * US);
            job.launch(2, "boundary", 20 * US);
            if number % every == every - 1 {
                (0..own_kernels).for_each(|it| job.launch(3 + it, &format!("check{it}"), 20 * US));
                job.copy(9, Direction::ToHost, 4);
                job.wait(9);
            }
        }))
    };
    assert_eq!([solver(1000, 10, 1), solver(1000, 200, 5)], [Some(1000); 2]);
    // This outer loop has work of its own, and repeats more often than the inner one does in it.
    assert_eq!(solver(1000, 10, 5), Some(100));
}

#[test]
fn tokens_are_steps_and_layers_are_not() {
    let decode = Machine::python().run(30, |job, _| {
        layers(job, 5, 12, 300 * US);
        for _ in 0..20 {
            layers(job, 6, 12, 30 * US);
            job.launch(7, "argmax", 10 * US);
        }
    });
    assert_eq!(count(&decode), Some(600));
    assert_eq!(count(&Machine::python().run(7, |job, _| layers(job, 1, 24, MS))), Some(7));
    assert_eq!(count(&Machine::python().run(1, |job, _| layers(job, 1, 24, MS))), None);
}

#[test]
fn a_program_that_tries_one_kernel_after_another_has_no_loop() {
    let job = Machine::native().run(8, |job, number| {
        (0..5).for_each(|_| job.launch(1, &format!("kernel{number}"), MS));
        job.copy(2, Direction::ToHost, 1 << 20);
        job.wait(2);
    });
    assert_eq!(count(&job), None);
}

#[test]
fn the_programs_own_ranges_are_its_steps() {
    let job = Machine::python().run(2, |job, _| {
        job.range("epoch", |job| {
            for number in 0..6 {
                job.range(&format!("step {number}"), |job| {
                    (0..10).for_each(|_| job.launch(1, "k", MS))
                });
            }
        });
    });
    let found = steps(&job).unwrap();
    assert_eq!((found.count, found.range.as_deref()), (12, Some("step")));
}

#[test]
fn an_outer_loop_without_calls_shows_in_the_hosts_timing() {
    let job = |pause_ns| {
        Machine::python().run(40, |job, _| {
            job.now_ns += pause_ns;
            for tensor in 0..50 {
                job.now_ns += 10 * US + tensor * 37 % 11 * 100 * u64::from(pause_ns > 0);
                job.launch(1, "norm", 5 * US);
            }
        })
    };
    assert_eq!([5 * US, 0].map(|it| count(&job(it))), [Some(40), Some(2000)]);
}

#[test]
fn a_pause_during_start_up_and_a_slow_first_step_are_no_finding() {
    let mut job = Machine::python();
    job.launch(1, "initialise", MS);
    let [prepare, compile] = [job.line(2), job.calling(10, "torch/_inductor/compile_fx.py")];
    job.host(prepare, 6000 * MS, true);
    let job = job.run(40, |job, number| {
        layers(job, 10, 6, MS);
        job.host(compile, if number == 0 { 2000 * MS } else { 0 }, true);
        optimize(job);
    });
    let found = steps(&job).unwrap();
    assert_eq!((found.warm_up, found.steady, found.start_up_advice), (1, 39, None));
    assert_eq!((found.warm_up_ns / MS, found.step_ns / MS), (2000, 13));
    assert_eq!(rows(&job.program, "SELECT kind FROM findings"), [""; 0]);
}

#[test]
fn start_up_gets_advice_where_it_is_most_of_a_long_run() {
    let mut job = Machine::python();
    let compile = job.calling(1, "torch/_inductor/compile_fx.py");
    job.host(compile, 100_000 * MS, true);
    let job = job.run(40, |job, _| job.launch(10, "k", 100 * MS));
    assert!(steps(&job).unwrap().start_up_advice.unwrap().contains("TORCHINDUCTOR_CACHE_DIR"));
}

#[test]
fn slow_steps_that_keep_coming_are_steady() {
    let job = Machine::python().run(80, |job, number| {
        let loader = job.calling(3, "torch/utils/data/dataloader.py");
        job.host(loader, if number % 8 == 7 { 80 * MS } else { 0 }, false);
        job.launch(4, "k", MS);
        job.wait(5);
    });
    let found = steps(&job).unwrap();
    assert_eq!((found.outliers, found.step_ns / MS, found.bound_by), (0, 11, Some(Bound::Input)));
}

#[test]
fn an_evaluation_after_training_is_not_the_main_loop() {
    let mut job = Machine::python();
    for _ in 0..40 {
        ["forward", "loss", "backward", "update"].into_iter().for_each(|it| job.launch(1, it, MS));
    }
    let job =
        job.run(50, |job, _| ["forward", "loss"].into_iter().for_each(|it| job.launch(2, it, MS)));
    assert_eq!(count(&job), Some(40));
}
