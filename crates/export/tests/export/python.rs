//! A made-up PyTorch program, with stacks, operators, samples and memory. The command's tests use it too.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;

use warplens_record::data::{Allocation, Change, DataEvent, MemoryChange, MemoryKind};
use warplens_record::*;

use crate::program::{Program, process, shape};

pub const MIB: u64 = 1 << 20;
pub const GELU_KERNEL: &str = "at::native::vectorized_elementwise_kernel<4, at::native::GeluCUDAKernelImpl, std::array<char*, 2> >";
const TORCH: &str = "/env/lib/python3.12/site-packages/torch/nn/modules/module.py";

pub const SOURCE: &str = r#""""Trains a small model.

It is not for real.
"""
import torch

class Block(torch.nn.Module):
    def forward(self, x):
        y = self.up(x)  # the wide layer
        return torch.nn.functional.gelu(y, approximate='none')

@torch.enable_grad()
def main(steps=20):
    for step in range(steps // 1):
        batch = load(f"shard-{step}")
        loss = model(batch).sum()
        loss.backward()
"#;

pub struct Python<'a> {
    pub program: &'a Program,
    stacks: RefCell<HashMap<(Option<StackId>, StackFrame), StackId>>,
    /// The ids of calls and operators begin far above those that [`Program`] gives out.
    last_id: Cell<u32>,
}

impl<'a> Python<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, stacks: RefCell::default(), last_id: Cell::new(1 << 20) }
    }

    fn next_id(&self) -> u32 {
        self.last_id.update(|id| id + 1);
        self.last_id.get()
    }

    pub fn line(&self, function: &str, file: &str, line: u32) -> StackFrame {
        let [function, file] = [function, file].map(|it| Some(self.program.writer.intern(it)));
        StackFrame::Source { kind: FrameKind::Python, function, file, line: Some(line) }
    }

    /// An operator on tensors of bf16 with these sizes.
    pub fn operator(&self, name: &str, tensors: &[[i64; 2]]) -> StackFrame {
        let tensor = |sizes: &[i64; 2]| {
            Argument::Tensor(Tensor {
                element: Element::Bf16,
                sizes: sizes.into(),
                strides: vec![sizes[1], 1],
                is_on_device: true,
                is_repeat: false,
            })
        };
        let (id, name) = (OperatorId(self.next_id()), self.program.writer.intern(name));
        let arguments = tensors.iter().map(tensor).collect();
        self.program.writer.record(&Event::Operator(Operator {
            id,
            name,
            arguments,
            library: None,
        }));
        StackFrame::Operator { id, is_first_work: true }
    }

    /// Adds frames, outermost first, within a caller.
    pub fn stack(&self, caller: Option<StackId>, frames: &[StackFrame]) -> Option<StackId> {
        frames.iter().fold(caller, |caller, frame| {
            let mut stacks = self.stacks.borrow_mut();
            let id = StackId(stacks.len() as u32 + 1);
            Some(*stacks.entry((caller, frame.clone())).or_insert_with(|| {
                self.program.writer.record(&Event::Stack(Stack {
                    id,
                    caller,
                    frame: frame.clone(),
                }));
                id
            }))
        })
    }

    fn call(&self, name: &str, stack: Option<StackId>) -> CallId {
        let (writer, correlation) = (self.program.writer, self.next_id());
        let (id, [start_ns, _]) = (CallId(correlation.into()), self.program.wait(100));
        let call = Call::new(id, writer.intern(name), crate::program::class_of(name));
        writer
            .record(&Event::Timed(Header { start_ns, duration_ns: 100, stack }, Timed::Call(call)));
        writer.record(&Event::Correlation { correlation, call: id });
        id
    }

    /// Without a duration, the launch has no activity record.
    pub fn launch(&self, stack: Option<StackId>, kernel: &Kernel, duration_ns: Option<u64>) {
        let (call, shape) = (self.call("cuLaunchKernel", stack), shape(1024, 256));
        let launch = Launch {
            call,
            kernel: kernel.id,
            shape,
            resident_blocks: Some(6),
            probed: false,
            stratum: 0,
        };
        self.program.writer.record(&Event::Launch(launch));
        if let Some(duration_ns) = duration_ns {
            let resources = crate::program::RESOURCES;
            self.program.activity(
                call,
                duration_ns,
                Work::Kernel { name: kernel.name, shape, resources },
            );
        }
    }

    /// The main thread stays in this stack for a millisecond.
    pub fn sample(&self, stack: Option<StackId>, is_running: bool) {
        let [start_ns, end_ns] = self.program.wait(1_000_000);
        let header = Header { start_ns: start_ns + 1, duration_ns: end_ns - start_ns, stack };
        self.program
            .writer
            .record(&Event::Timed(header, Timed::Sample { tid: process().pid, is_running }));
    }

    fn count(&self, counter: u32, bytes: u64) {
        let count = Timed::Count { counter: CounterId(counter), value: bytes as f64 };
        self.program.writer.record(&count.at(self.program.wait(1)[0]));
    }
}

/// Twenty steps of [`SOURCE`], which is saved in `folder`, on an H100. In each, line 9 takes the GPU
/// 100 µs and its backward pass 200 µs, line 10 takes it 50 µs, and line 15 takes the host 2 ms.
/// Memory peaks at 900 MiB in tensors, and then a request of 2 GiB is refused.
pub fn train(program: &Program, folder: &Path) {
    let (python, writer, path) = (Python::new(program), program.writer, folder.join("train.py"));
    std::fs::write(&path, SOURCE).unwrap();
    writer.record(&Event::Device(Device {
        ordinal: 0,
        name: "NVIDIA H100 80GB HBM3".into(),
        architecture: 90,
        multiprocessors: 132,
        threads_per_multiprocessor: 2048,
        limits: None,
        uuid: None,
    }));
    for (id, name) in [(1, USED_COUNTER), (2, RESERVED_COUNTER)] {
        let (id, name, unit) = (CounterId(id), name.into(), "bytes".into());
        writer.record(&Event::Counter(Counter { id, name, unit, device: Some(0) }));
    }
    let line = |function, line| python.line(function, path.to_str().unwrap(), line);
    let layer = StackFrame::Layer { class: writer.intern("Block") };
    let block =
        python.stack(None, &[line("main", 16), python.line("_call_impl", TORCH, 1750), layer]);
    let product = python.operator("aten::mm", &[[4096, 1024], [1024, 4096]]);
    let up = python.stack(block, &[line("forward", 9), product]);
    let gelu =
        python.stack(block, &[line("forward", 10), python.operator("aten::gelu", &[[4096, 4096]])]);
    let gradient = python.operator("aten::mm", &[[4096, 4096], [4096, 1024]]);
    let backward = StackFrame::Backward { forward: up, caller_tid: None };
    let backward = python.stack(None, &[line("main", 17), backward, gradient]);
    let load = python
        .stack(None, &[line("main", 15), python.line("get", "/usr/lib/python3.12/queue.py", 171)]);

    let [gemm, elementwise] = ["gemm", GELU_KERNEL].map(|name| program.kernel(name));
    for step in 0..20 {
        if step % 10 == 0 {
            let (bytes, kind) = (512 * MIB, MemoryKind::Device);
            let allocation =
                Allocation { bytes, stack: up, by_openacc: false, kind, device: Some(0) };
            let (call, change) = (python.call("cuMemAlloc", up), Change::Allocated(allocation));
            let change = MemoryChange { call, address: (step + 1) << 32, change };
            writer.record(&Event::Data(DataEvent::Memory(change)));
            python.count(2, (step / 10 + 1) * bytes);
        }
        python.count(1, (330 + 30 * step) * MIB);
        python.launch(up, &gemm, Some(100_000));
        // Operators are not observed in one step, so that line's figures are estimates.
        let unobserved = python.stack(block, &[line("forward", 10)]);
        python.launch(if step == 7 { unobserved } else { gelu }, &elementwise, Some(50_000));
        python.sample(load, true);
        python.count(1, 200 * MIB);
        python.sample(load, false);
        python.launch(backward, &gemm, Some(200_000));
    }
    let state = |occasion, used_bytes, holders| {
        let (time_ns, reserved_bytes) = (program.wait(1)[0], 1024 * MIB);
        let state =
            AllocatorState { device: 0, time_ns, occasion, used_bytes, reserved_bytes, holders };
        writer.record(&Event::Allocator(state));
    };
    state(Occasion::Peak, 900 * MIB, vec![(up, 600 * MIB), (gelu, 300 * MIB)]);
    let refused = Occasion::OutOfMemory { bytes: 2048 * MIB, stack: gelu };
    state(refused, 200 * MIB, vec![(backward, 200 * MIB)]);
}
