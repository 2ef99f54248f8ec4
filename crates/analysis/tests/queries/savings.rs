//! A finding's saving, against a run of the same job with the fix.

use warplens_analysis::{Bound, Summary, Target};
use warplens_record::{Argument, Direction, Element, Event, Header, Tensor, Timed, tid};

use crate::analyse;
use crate::simulator::{MS, Machine, US, tensor};

fn summary(job: &Machine) -> Summary {
    let summary = analyse(&job.program).summary();
    let steps = &summary.steps[0];
    let error = steps.replayed_ns.unwrap() as f64 / steps.step_ns as f64 - 1.0;
    assert!(error.abs() < 0.01, "{steps:?}");
    summary
}

/// The first finding is of this kind and at this line, saves what the fix does, and is gone after it.
fn assert_predicts(kind: &str, line: u32, job: impl Fn(bool) -> Machine) {
    let [before, after] = [false, true].map(|is_fixed| summary(&job(is_fixed)));
    let first = before.findings.first().expect("a finding");
    assert_eq!(
        (first.kind, first.location.as_ref().unwrap().line),
        (kind, line),
        "{:?}",
        before.findings
    );
    let real = 1.0 - after.steps[0].step_ns as f64 / before.steps[0].step_ns as f64;
    assert!(real > 0.1 && (first.share_of_step.unwrap() - real).abs() < 0.07, "{real} {first:?}");
    assert!(after.findings.iter().all(|it| it.kind != kind), "{:?}", after.findings);
}

/// A job that calls one operator in each step.
fn one_operator(name: &str, arguments: &[Argument], kernel: &str, duration_ns: u64) -> Machine {
    Machine::python().run(30, |job, _| {
        let line = job.line(7);
        let stack = job.operator(line, name, arguments);
        job.kernel(stack, kernel, duration_ns);
    })
}

/// Calls these operators on one line, each on one large tensor.
fn elementwise(job: &mut Machine, names: &[&str]) {
    let line = job.line(7);
    for name in names {
        let stack = job.operator(line, name, &[tensor(Element::Fp32, &[8192; 2])]);
        job.kernel(stack, name, 180 * US);
    }
}

fn transposed(element: Element, sizes: [i64; 2]) -> Argument {
    let strides = vec![1, sizes[0]];
    Argument::Tensor(Tensor {
        element,
        sizes: sizes.into(),
        strides,
        is_on_device: true,
        is_repeat: false,
    })
}

// The operators' times in these tests are an H100's.
#[test]
fn float32_products() {
    let factors = [[4096; 2]; 2].map(|it| tensor(Element::Fp32, &it));
    assert_predicts("idle_tensor_cores", 7, |is_fixed| match is_fixed {
        false => one_operator("mm", &factors, "sm80_xmma_gemm_f32f32_ffma", 2700 * US),
        true => one_operator("mm", &factors, "sm90_xmma_gemm_f32f32_tf32", 430 * US),
    });
}

#[test]
fn an_odd_vocabulary() {
    assert_predicts("unaligned_size", 7, |is_fixed| {
        let (size, duration_ns) = if is_fixed { (50304, 960 * US) } else { (50257, 6440 * US) };
        let factors = [tensor(Element::Bf16, &[8192, 768]), transposed(Element::Bf16, [768, size])];
        one_operator("mm", &factors, "gemm", duration_ns)
    });
}

#[test]
fn a_transposed_operand() {
    let plain = || tensor(Element::Fp32, &[8192; 2]);
    assert_predicts("strided_operator", 7, |is_fixed| match is_fixed {
        false => {
            one_operator("add", &[plain(), transposed(Element::Fp32, [8192; 2])], "add", 577 * US)
        }
        true => one_operator("add", &[plain(), plain()], "add", 270 * US),
    });
}

#[test]
fn a_chain_is_fused_and_a_loop_over_tensors_is_no_chain() {
    let job = |names: &[&str]| {
        Machine::python().run(30, |job, _| {
            elementwise(job, names);
            job.launch(8, "other", 100 * US);
        })
    };
    assert_predicts("unfused_chain", 7, |is_fixed| {
        job(if is_fixed { &["gelu"] } else { &["mul", "tanh", "add", "mul"] })
    });
    assert!(summary(&job(&["tanh"; 9])).findings.is_empty());
}

#[test]
fn conversions_of_layout_and_of_type() {
    let job = |extra: Option<(&str, &str)>| {
        Machine::python().run(30, |job, _| {
            if let Some((operator, kernel)) = extra {
                let types = [Element::Bf16, Element::Fp32].map(|it| tensor(it, &[8192; 2]));
                let line = job.line(7);
                let stack = job.operator(line, operator, &types);
                job.kernel(stack, kernel, 400 * US);
            }
            job.launch(8, "convolve", 500 * US);
        })
    };
    assert_predicts("layout_conversion", 7, |is_fixed| {
        job(Some(("cudnn_convolution", "nchwToNhwcKernel")).filter(|_| !is_fixed))
    });
    assert_predicts("type_conversion", 7, |is_fixed| {
        job(Some(("copy_", "cast")).filter(|_| !is_fixed))
    });
}

#[test]
fn a_conversion_within_a_loss_is_to_be_compiled() {
    let advises_compiling = |called: &str| {
        let job = Machine::python().run(30, |job, _| {
            let types = [Element::Fp32, Element::Bf16].map(|it| tensor(it, &[8192; 2]));
            let line = job.line(7);
            let outer = job.operator(line, called, &[]);
            let stack = job.operator(outer, "copy_", &types);
            job.kernel(stack, "cast", 400 * US);
            job.launch(8, "model", 500 * US);
        });
        let finding = summary(&job).findings.remove(0);
        assert_eq!(finding.kind, "type_conversion");
        finding.advice.contains("torch.compile")
    };
    assert_eq!(["to", "cross_entropy_loss"].map(advises_compiling), [false, true]);
}

#[test]
fn an_optimizer_that_makes_many_passes() {
    assert_predicts("unfused_optimizer", 9, |is_fixed| {
        let names: &[_] = if is_fixed {
            &["_fused_adam_"]
        } else {
            &["lerp_", "mul_", "addcmul_", "sqrt", "div_", "addcdiv_"]
        };
        Machine::python().run(30, |job, _| {
            job.launch(8, "model", 3 * MS);
            for name in names {
                let optimizer = job.calling(9, "torch/optim/adam.py");
                let stack = job.operator(optimizer, name, &[tensor(Element::Fp32, &[1 << 26])]);
                job.kernel(stack, name, if is_fixed { 1300 * US } else { 500 * US });
            }
        })
    });
}

#[test]
fn a_value_that_is_read_back_in_each_iteration() {
    assert_predicts("value_wait", 3, |is_fixed| {
        Machine::native().run(2000, |job, _| {
            job.launch(1, "relax", 60 * US);
            job.now_ns += 30 * US;
            job.launch(2, "residual", 10 * US);
            if !is_fixed {
                job.copy(3, Direction::ToHost, 4);
                job.wait(3);
            }
            job.now_ns += 20 * US;
        })
    });
}

#[test]
fn a_loader_without_workers_is_one_finding() {
    let job = |is_fixed: bool| {
        Machine::python().run(40, |job, _| {
            let loader = job.calling(3, "torch/utils/data/dataloader.py");
            let item = job.within(Some(loader), "/src/train.py", "__getitem__", 50);
            job.host(item, if is_fixed { 0 } else { 30 * MS }, true);
            job.launch(4, "model", 10 * MS);
            job.wait(5);
        })
    };
    assert_predicts("slow_input", 50, job);
    assert_eq!(summary(&job(false)).findings.len(), 1);
}

#[test]
fn a_job_whose_workers_were_seen_is_not_told_to_get_a_loader() {
    let has_slow_input = |has_workers: bool| {
        let job = Machine::python().run(40, |job, _| {
            let loader = job.calling(3, "torch/utils/data/_utils/worker.py");
            let header = Header { start_ns: job.now_ns, duration_ns: MS, stack: Some(loader) };
            let sample = Timed::Sample { tid: tid() + 1, is_running: true };
            if has_workers {
                job.program.writer.record(&Event::Timed(header, sample));
            }
            let own = job.line(3);
            job.host(own, 10 * MS, true);
            job.copy(3, Direction::ToDevice, 1 << 20);
            job.launch(4, "model", 10 * MS);
            job.wait(5);
        });
        summary(&job).findings.iter().any(|finding| finding.kind == "slow_input")
    };
    assert_eq!([false, true].map(has_slow_input), [true, false]);
}

#[test]
fn input_that_is_hidden_behind_kernels_saves_nothing() {
    let job = Machine::python().run(40, |job, _| {
        let loader = job.calling(3, "torch/utils/data/dataloader.py");
        job.host(loader, 30 * MS, true);
        job.launch(4, "model", 40 * MS);
    });
    assert!(summary(&job).findings.is_empty());
}

#[test]
fn a_compiler_that_runs_in_each_step() {
    assert_predicts("recompilation", 4, |is_fixed| {
        Machine::python().run(20, |job, number| {
            let compiler = job.calling(4, "jax/_src/compiler.py");
            job.host(compiler, if is_fixed && number > 0 { 0 } else { 400 * MS }, true);
            job.launch(4, "model", 50 * MS);
            job.wait(5);
        })
    });
}

/// A job that uploads a batch in each step, before its kernel or beside the last one.
fn uploading(bytes: u64, overlaps: bool) -> Machine {
    Machine::native().run(50, |job, _| {
        if overlaps {
            job.follow_other_stream(1);
            job.stream = 1;
            job.follow_other_stream(1);
        }
        job.copy(2, Direction::ToDevice, bytes);
        job.stream = 0;
        job.launch(3, "model", 3 * MS);
    })
}

#[test]
fn an_upload_that_could_run_beside_the_kernels() {
    assert_predicts("exposed_copy", 2, |is_fixed| uploading(100 << 20, is_fixed));
}

#[test]
fn short_kernels_that_a_graph_would_launch() {
    assert_predicts("launch_bound", 1, |is_fixed| {
        Machine::python().run(100, |job, _| {
            if is_fixed {
                job.launch(1, "graph", 100 * 3 * US);
            } else {
                for _ in 0..99 {
                    job.now_ns += 15 * US;
                    job.launch(1, "small", 2 * US);
                }
            }
            ["norm", "head", "loss"].into_iter().for_each(|name| job.launch(2, name, 2 * US));
        })
    });
}

#[test]
fn a_finding_that_the_host_hides_counts_after_the_others() {
    let factors = [[2048; 2]; 2].map(|it| tensor(Element::Fp32, &it));
    let job = Machine::python().run(50, |job, _| {
        let line = job.line(1);
        let product = job.operator(line, "mm", &factors);
        job.kernel(product, "sgemm", 340 * US);
        for _ in 0..50 {
            job.now_ns += 15 * US;
            job.launch(2, "small", 2 * US);
        }
    });
    let Summary { findings, steps, .. } = summary(&job);
    let later =
        findings.iter().map(|it| (it.kind, it.minor, it.later_saving_per_step_ns.is_some()));
    assert_eq!(
        Vec::from_iter(later),
        [("launch_bound", false, false), ("idle_tensor_cores", false, true)]
    );
    assert_eq!(findings[1].saving_per_step_ns.unwrap() / US, 0);
    assert!((200 * US..260 * US).contains(&steps[0].fixed_ns.unwrap()), "{steps:?}");
}

/// The time of a step if the target took half of its time, and none.
fn what_if(job: &Machine, target: Target) -> [u64; 2] {
    let predictions = analyse(&job.program).what_if(target, &[0.5, 0.0]).unwrap();
    [0, 1].map(|it| (predictions[0].outcomes[it].step_ns.unwrap() + 50 * US) / (100 * US))
}

#[test]
fn only_work_on_the_critical_path_saves_time() {
    let job = Machine::native().run(50, |job, _| {
        job.stream = 1;
        job.follow_other_stream(1);
        job.launch(2, "beside", 3 * MS);
        job.stream = 0;
        job.range("main", |job| job.launch(3, "longer", 4 * MS));
        job.follow_other_stream(4);
        job.launch(5, "after", MS);
        job.wait(6);
    });
    assert_eq!(what_if(&job, Target::Kernel("Beside")), [50, 50]);
    assert_eq!(what_if(&job, Target::Kernel("longer")), [40, 40]);
    assert_eq!(what_if(&job, Target::Range("main")), [40, 40]);
    assert_eq!(what_if(&job, Target::Kernel("after")), [45, 40]);
}

#[test]
fn a_host_that_sleeps_until_the_gpu_is_done_gains_with_it() {
    let job = Machine::python().run(50, |job, _| {
        job.launch(1, "model", 20 * MS);
        let (asleep, own) = (job.calling(2, "jax/_src/array.py"), job.line(3));
        job.sleep_until_done(asleep);
        job.host(own, 4 * MS, true);
    });
    assert_eq!(what_if(&job, Target::Kernel("model")), [140, 40]);
}

#[test]
fn a_full_queue_and_a_run_too_long_for_one_graph_replay_alike() {
    let job = Machine::native().run(200_000, |job, _| {
        job.launch(1, "first", 800 * US);
        job.launch(2, "second", 200 * US);
    });
    summary(&job);
    assert_eq!(what_if(&job, Target::Kernel("first")), [6, 2]);
}

#[test]
fn a_thread_that_sleeps_for_another_reason_does_not_gain_with_the_gpu() {
    let job = Machine::python().run(50, |job, _| {
        job.launch(1, "model", 24 * MS);
        let reading = job.line(2);
        job.host(reading, 20 * MS, false);
    });
    assert!(what_if(&job, Target::Kernel("model")).iter().all(|it| (195..=200).contains(it)));
}

#[test]
fn a_value_that_a_callback_delivers() {
    assert_predicts("value_wait", 2, |is_fixed| {
        Machine::python().run(300, |job, _| {
            let (own, asleep) = (job.line(1), job.calling(2, "jax/_src/array.py"));
            job.host(own, 900 * US, true);
            job.launch(1, "model", 1100 * US);
            job.queue_callback(1);
            if !is_fixed {
                job.sleep_until_done(asleep);
                job.host(asleep, 400 * US, false);
                job.copy(3, Direction::ToHost, 4);
                job.queue_callback(3);
            }
        })
    });
}

#[test]
fn workers_that_fall_behind_are_another_finding_than_none() {
    assert_predicts("slow_workers", 3, |is_fixed| {
        Machine::python().run(40, |job, _| {
            let loop_line = job.line(3);
            let file = "/env/lib/python3.12/site-packages/torch/utils/data/dataloader.py";
            let waiting = job.within(Some(loop_line), file, "_try_get_data", 1);
            job.host(waiting, if is_fixed { 0 } else { 10 * MS }, false);
            let model = job.line(4);
            let product = job.operator(model, "model", &[]);
            job.kernel(product, "model", 10 * MS);
            job.wait(5);
        })
    });
}

#[test]
fn copies_that_already_run_beside_the_kernels_are_no_finding() {
    assert!(summary(&uploading(200 << 20, true)).findings.is_empty());
}

#[test]
fn a_product_with_one_row_gains_nothing_from_tensor_cores() {
    let factors = [[1, 4096], [4096, 4096]].map(|it| tensor(Element::Fp32, &it));
    assert!(summary(&one_operator("mm", &factors, "gemv", 60 * US)).findings.is_empty());
}

#[test]
fn kernels_of_different_steps_are_no_chain() {
    let job = Machine::python().run(30, |job, _| elementwise(job, &["mul", "add"]));
    assert!(summary(&job).findings.is_empty());
}

#[test]
fn host_work_before_a_wait_is_no_waiting() {
    let job = Machine::native().run(30, |job, _| {
        job.launch(1, "small", 10 * US);
        let own = job.line(2);
        job.host(own, 10 * MS, true);
        job.wait(3);
    });
    assert_eq!(summary(&job).steps[0].bound_by, Some(Bound::Host));
}
