//! Made-up recordings. The benchmark uses them too.

use std::cell::Cell;

use warplens_record::*;

use crate::program::{Program, shape};

/// Writes NVTX events for the thread that makes it.
pub struct Nvtx {
    writer: &'static Writer,
    last_id: Cell<u32>,
}

impl Nvtx {
    /// Each thread needs a number of its own.
    pub fn new(writer: &'static Writer, thread: u32) -> Self {
        Self { writer, last_id: Cell::new(thread << 26) }
    }

    pub fn record(&self, annotation: Annotation) {
        self.writer.record(&Event::Annotation(annotation));
    }

    pub fn label(&self, domain: Option<&str>, name: &str) -> LabelId {
        self.last_id.update(|id| id + 1);
        let label =
            Label { domain: domain.map(Into::into), name: Some(name.into()), ..Label::default() };
        self.record(Annotation::Label(LabelId(self.last_id.get()), label.into()));
        LabelId(self.last_id.get())
    }

    pub fn range(&self, label: LabelId, [start_ns, end_ns]: [u64; 2], payload: Option<u64>) {
        let payload = payload.map(Payload::Unsigned);
        self.writer.record(&Timed::Push(Occurrence { label, payload }).at(start_ns));
        self.writer.record(&Timed::Pop(label).at(end_ns));
    }
}

/// Steps of ten slices each: two ranges, three launches and a copy, with their calls. Their times
/// vary as a real run's do. One short range in an early step is like no other.
pub fn training(program: &Program, steps: u64, names_each_step: bool) {
    let nvtx = Nvtx::new(program.writer, 0);
    let kernels: Vec<_> =
        (0..40).map(|number| program.kernel(&format!("layer_{number}"))).collect();
    let [step, forward] = ["step", "forward"].map(|name| nvtx.label(None, name));
    let mut seed = 1u64;
    let mut random = |below: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) % below
    };
    for number in 0..steps {
        let [start_ns, _] = program.wait(1 + random(3000));
        program.transfer(
            TransferKind::Copy(Direction::ToDevice),
            random(1 << 22),
            Some(random(90_000)),
        );
        let [_, forward_ns] = program.wait(random(3000));
        for _ in 0..3 {
            program.launch(
                &kernels[random(40) as usize],
                shape(1024, 256),
                false,
                Some(random(200_000)),
            );
        }
        let [end_ns, _] = program.wait(random(20_000));
        let own = names_each_step.then(|| nvtx.label(None, &format!("step {number} of the run")));
        nvtx.range(own.unwrap_or(step), [start_ns, end_ns], Some(number));
        nvtx.range(forward, [forward_ns, end_ns], None);
        if number == steps / 10 {
            nvtx.range(nvtx.label(None, "checkpoint"), program.wait(100), None);
        }
    }
}
