//! Operations, bytes and shares of the limit, and operators that are carried over.

use std::cell::Cell;

use warplens_analysis::origins::merge_for_reading;
use warplens_record::*;

use crate::program::{Program, shape};
use crate::{analyse, rows};

struct Job {
    program: Program,
    kernel: Kernel,
    last_id: Cell<u32>,
}

fn tensor(element: Element, sizes: &[i64]) -> Argument {
    Argument::Tensor(Tensor {
        element,
        sizes: sizes.into(),
        strides: Vec::new(),
        is_on_device: true,
        is_repeat: false,
    })
}

fn half(sizes: &[i64]) -> Argument {
    tensor(Element::Bf16, sizes)
}

fn numbers(values: &[i64]) -> Argument {
    Argument::Integers(values.into())
}

impl Job {
    fn on(gpu: &str, kernel: &str) -> Self {
        let program = Program::new();
        let (name, uuid) = (gpu.into(), None);
        let device = Device {
            ordinal: 0,
            name,
            architecture: 90,
            multiprocessors: 132,
            threads_per_multiprocessor: 2048,
            limits: None,
            uuid,
        };
        program.writer.record(&Event::Device(device));
        Self { kernel: program.kernel(kernel), program, last_id: 1000.into() }
    }

    fn next_id(&self) -> u32 {
        self.last_id.replace(self.last_id.get() + 1)
    }

    fn push(&self, caller: Option<StackId>, frame: StackFrame) -> Option<StackId> {
        let id = StackId(self.next_id());
        self.program.writer.record(&Event::Stack(Stack { id, caller, frame }));
        Some(id)
    }

    fn line(&self, line: u32) -> Option<StackId> {
        let file = Some(self.program.writer.intern("/src/model.py"));
        self.push(
            None,
            StackFrame::Source { kind: FrameKind::Python, function: None, file, line: Some(line) },
        )
    }

    fn operator(
        &self,
        caller: Option<StackId>,
        name: &str,
        arguments: &[Argument],
    ) -> Option<StackId> {
        let (id, name) =
            (OperatorId(self.next_id()), self.program.writer.intern(&format!("aten::{name}")));
        self.program.writer.record(&Event::Operator(Operator {
            id,
            name,
            arguments: arguments.into(),
            library: None,
        }));
        self.push(caller, StackFrame::Operator { id, is_first_work: true })
    }

    fn launch(&self, stack: Option<StackId>, duration_ns: u64) {
        let (Self { program, kernel, .. }, correlation) = (self, self.next_id());
        let (call, shape) = (CallId(correlation.into()), shape(1024, 256));
        let header = Header { start_ns: program.wait(100)[0], duration_ns: 100, stack };
        let made = Call::new(call, program.writer.intern("cuLaunchKernel"), CallClass::Launch);
        program.writer.record(&Event::Timed(header, Timed::Call(made)));
        program.writer.record(&Event::Correlation { correlation, call });
        program.activity(
            call,
            duration_ns,
            Work::Kernel { name: kernel.name, shape, resources: crate::program::RESOURCES },
        );
    }
}

#[test]
fn each_family_has_its_operations_and_bytes() {
    use Argument::{Flag, Integer, Other};
    let one = || numbers(&[1, 1]);
    let convolution = |transposed| {
        let settings =
            [numbers(&[2, 2]), one(), one(), Flag(transposed), numbers(&[0, 0]), Integer(1)];
        [&[half(&[2, 4, 8, 8]), half(&[4, 4, 3, 3]), Other][..], &settings].concat()
    };
    let gradient =
        [&[half(&[2, 4, 4, 4])][..], &convolution(false), &[numbers(&[1, 1, 0])]].concat();
    let attention = |causal| [vec![half(&[1, 2, 4, 8]); 3], vec![Other, Flag(causal)]].concat();
    let (float, list) = (tensor(Element::Fp32, &[4, 1]), |size| {
        let Argument::Tensor(member) = half(&[size]) else { unreachable!() };
        Argument::Tensors(vec![member; 2])
    });
    // An outer operator, the one that launches, the arguments, and the operations and bytes.
    for (outer, name, arguments, expected) in [
        ("linear", "addmm", vec![half(&[5]), half(&[2, 3]), half(&[3, 5])], "60 72"),
        ("matmul", "bmm", vec![half(&[7, 2, 3]), half(&[7, 3, 5])], "420 434"),
        ("convolution", "cudnn_convolution", convolution(false), "9216 1568"),
        ("convolution", "cudnn_convolution_transpose", convolution(true), "36864 4912"),
        ("convolution_backward", "convolution_backward", gradient, "18432 2880"),
        (
            "_scaled_dot_product_flash_attention",
            "_flash_attention_forward",
            attention(false),
            "1024 512",
        ),
        (
            "_scaled_dot_product_flash_attention",
            "_flash_attention_forward",
            attention(true),
            "640 512",
        ),
        ("add", "add", vec![float.clone(), half(&[8])], "32 160"),
        ("mul_", "mul_", vec![half(&[8]), tensor(Element::Fp32, &[8])], "8 64"),
        ("gt", "gt", vec![half(&[8]), Other], "null 24"),
        ("abs", "abs", vec![half(&[8]), half(&[0])], "null 32"),
        ("relu6", "clamp", vec![half(&[8]), Other, Other, half(&[8])], "null 32"),
        ("mm", "mm", vec![tensor(Element::Unknown, &[9, 9]), half(&[9, 2])], "null null"),
        ("zero_", "fill_", vec![half(&[8]), Other], "null 16"),
        ("step", "_foreach_add_", vec![list(8), list(8)], "16 96"),
        ("sum", "sum", vec![half(&[4, 8]), numbers(&[-1])], "null 72"),
        (
            "layer_norm",
            "native_layer_norm",
            vec![half(&[4, 8]), numbers(&[8]), half(&[8])],
            "null 128",
        ),
        ("to", "copy_", vec![half(&[4, 1]), float], "null 24"),
        ("cat", "cat", vec![list(8)], "null 64"),
        ("sort", "sort", vec![half(&[8])], "null null"),
        ("mm", "mm", vec![half(&[])], "null null"),
    ] {
        let job = Job::on("Test GPU", "k");
        job.launch(
            job.operator(job.operator(job.line(1), outer, &arguments), name, &arguments),
            10,
        );
        assert_eq!(rows(&job.program, "SELECT flops, bytes FROM operators"), [expected], "{name}");
    }
}

#[test]
fn the_share_is_of_the_nearer_limit_for_that_type_and_absent_on_an_unknown_gpu() {
    let share = |gpu, kernel, element, rows_of_left: i64, duration_ns| {
        let job = Job::on(gpu, kernel);
        let factors = [tensor(element, &[rows_of_left, 5000]), tensor(element, &[5000, 5000])];
        job.launch(job.operator(job.line(1), "mm", &factors), duration_ns);
        rows(&job.program, "SELECT bound_by, round(share_of_peak, 2) FROM operators").remove(0)
    };
    const H100: &str = "NVIDIA H100 80GB HBM3";
    // Each of the large products runs at 50 TFLOP/s.
    assert_eq!(share(H100, "gemm", Element::Bf16, 2000, 2_000_000), "arithmetic 0.05");
    assert_eq!(share(H100, "gemm", Element::Fp32, 2000, 2_000_000), "arithmetic 0.75");
    assert_eq!(share(H100, "gemm_tf32", Element::Fp32, 2000, 2_000_000), "arithmetic 0.1");
    assert_eq!(share(H100, "gemm", Element::Bf16, 1, 30_000), "memory 0.5");
    assert_eq!(share("Test GPU", "gemm", Element::Bf16, 2000, 2_000_000), "arithmetic null");
}

#[test]
fn a_lines_elementwise_operators_read_as_one_row() {
    let job = Job::on("Test GPU", "k");
    let stacks =
        ["mul", "tanh", "mul"].map(|name| job.operator(job.line(3), name, &[half(&[100])]));
    (0..12).for_each(|launch| job.launch(stacks[launch % 3], 10));
    let merged = merge_for_reading(&analyse(&job.program).origins());
    let described: Vec<_> = merged.iter().map(|row| (&*row.label, row.gpu_ns, row.bytes)).collect();
    assert_eq!(described, [("3 elementwise kernels", Some(120), Some(4800.0))]);
}

#[test]
fn an_unobserved_launch_takes_the_operator_that_followed_the_same_launches() {
    let job = Job::on("Test GPU", "k");
    // One line launches the same kernel for two operators, which only their order tells apart.
    let lines = [1, 2, 2].map(|line| job.line(line));
    let observed =
        [(0, "fill_"), (1, "sin"), (2, "cos")].map(|(at, name)| job.operator(lines[at], name, &[]));
    for step in 0..10 {
        let stacks = if matches!(step, 1 | 2) { observed } else { lines };
        stacks
            .into_iter()
            .zip([1, 10, 100])
            .for_each(|(stack, duration_ns)| job.launch(stack, duration_ns));
    }
    job.launch(job.line(9), 5);
    assert_eq!(
        rows(&job.program, "SELECT name, count, gpu_ns, estimated FROM operators"),
        ["aten::cos 10 1000 1", "aten::sin 10 100 1", "aten::fill_ 10 10 1"]
    );
    assert_eq!(rows(&job.program, "SELECT line FROM origins WHERE operator IS NULL"), ["9"]);
}

#[test]
fn launches_that_no_history_tells_apart_take_the_observed_sizes_in_turn() {
    let job = Job::on("Test GPU", "k");
    let line = job.line(1);
    (1..=400).for_each(|size| job.launch(job.operator(line, "add", &[half(&[size])]), 1));
    (0..800).for_each(|_| job.launch(line, 1));
    assert_eq!(
        rows(&job.program, "SELECT sum(flops) FROM operators"),
        [(3 * 400 * 401 / 2).to_string()]
    );
}

#[test]
fn a_convolution_that_runs_group_by_group_is_counted_once() {
    let job = Job::on("Test GPU", "k");
    let settings = [numbers(&[1]), numbers(&[0]), numbers(&[1]), Argument::Flag(false)];
    let whole =
        [&[half(&[1, 8, 5, 5]), half(&[8, 2, 3, 3]), Argument::Other][..], &settings].concat();
    let outer = job.operator(job.line(1), "convolution", &whole);
    let part =
        job.operator(outer, "_slow_conv2d_forward", &[half(&[1, 2, 5, 5]), half(&[2, 2, 3, 3])]);
    (0..4).for_each(|_| job.launch(part, 1));
    assert_eq!(rows(&job.program, "SELECT flops FROM operators"), [(2 * 9 * 8 * 18).to_string()]);
}

#[test]
fn a_gradient_has_its_forward_line_and_a_checkpoints_second_run_has_its_own() {
    let job = Job::on("Test GPU", "k");
    let forward = job.operator(job.line(5), "sigmoid", &[]);
    let backward = job.push(job.line(9), StackFrame::Backward { forward, caller_tid: Some(1) });
    job.launch(job.operator(backward, "sigmoid_backward", &[]), 2);
    let again = [("/torch/utils/checkpoint.py", 1), ("/src/model.py", 4)].into_iter().fold(
        backward,
        |caller, (file, line)| {
            let (file, line) = (Some(job.program.writer.intern(file)), Some(line));
            job.push(
                caller,
                StackFrame::Source { kind: FrameKind::Python, function: None, file, line },
            )
        },
    );
    job.launch(job.operator(again, "mm", &[]), 1);
    assert_eq!(
        rows(&job.program, "SELECT label, line, backward FROM operators"),
        ["sigmoid 5 1", "mm 4 1"]
    );
}
