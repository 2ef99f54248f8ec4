//! Random kernels with branches, loops, calls and memory accesses. They have no races, so a seed
//! fixes the result on any device. The test that uses a GPU shares this module.

pub mod arithmetic;
mod statements;

use std::sync::Arc;

use fastrand::Rng;
use statements::Writer;
use warplens_emulator::{Launch, Memory, Module, Outcome};

pub const KERNEL: &str = "generated";
/// The input that kernels read, and the table in shared memory, have this size.
const TABLE_BYTES: u32 = 4096;
/// Each thread writes to this much of the output, which starts with as much for atomics.
const CELL_BYTES: u32 = 64;
const FUNCTIONS: u32 = 3;
pub const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

pub struct Case {
    pub ptx: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub input: Vec<u8>,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let grid = [rng.u32(1..3), rng.u32(1..3), 1];
        let block = [[32, 1, 1], [64, 1, 1], [40, 1, 1], [5, 7, 2], [16, 8, 1]][rng.usize(..5)];
        let input = (0..TABLE_BYTES).map(|_| rng.u8(..)).collect();
        let threads = block.iter().product();
        let mut ptx = format!(
            "{HEADER}.file 1 \"generated.cu\"
            .shared .align 16 .b8 table[{TABLE_BYTES}];\n.shared .align 16 .b8 cells[{}];\n",
            128 * CELL_BYTES
        );
        for index in 0..FUNCTIONS {
            ptx += &function(&mut rng, index);
        }
        ptx += &kernel(&mut rng, threads);
        Self { ptx, grid, block, input }
    }

    /// One of [`arithmetic::all`] alone. The output holds each thread's operands, then its result.
    pub fn of_computation(code: &str) -> Self {
        const EDGES: [u32; 8] =
            [0, 1, u32::MAX, 0x8000_0001, 0x3f80_0000, 0x7f80_0000, 0x007f_ffff, 0x4b00_0001];
        let code = code.replace("$a", "%v0").replace("$b", "%v1").replace("$c", "%v2");
        let ptx = format!(
            "{HEADER}.visible .entry {KERNEL}(.param .b64 in, .param .b64 out) {{
            {PROLOGUE}ld.param.b64 %in, [in];\nld.param.b64 %out, [out];
            mad.wide.u32 %in, %thread, 16, %in;\nmad.wide.u32 %out, %thread, 16, %out;
            ld.global.v4.b32 {{%v0, %v1, %v2, %v3}}, [%in];\n{code}
            st.global.v4.b32 [%out], {{%v0, %v1, %v2, %t}};\nret;\n}}"
        );
        let mut rng = Rng::with_seed(0);
        let words = (0..4096).map(|_| EDGES.get(rng.usize(..32)).copied().unwrap_or(rng.u32(..)));
        Self {
            ptx,
            grid: [1; 3],
            block: [1024, 1, 1],
            input: words.flat_map(u32::to_le_bytes).collect(),
        }
    }

    pub fn output_bytes(&self) -> usize {
        ((self.grid.iter().chain(&self.block).product::<u32>() + 1) * CELL_BYTES) as usize
    }

    /// Runs `ptx`, which is this case's or made from it; `more` follows the usual parameters.
    pub fn emulate(&self, ptx: &str, memory: &Arc<Memory>, more: &[u8]) -> (Vec<u8>, Outcome) {
        let module = Module::load(&[ptx], memory).unwrap();
        let [input, output] = [self.input.len(), self.output_bytes()]
            .map(|bytes| memory.allocate(bytes as u64).unwrap());
        input.write(&self.input);
        let parameters =
            [&input.start().to_le_bytes(), &output.start().to_le_bytes(), more].concat();
        let launch = Launch {
            grid: self.grid,
            block: self.block,
            parameters,
            counts: more.is_empty(),
            ..Launch::default()
        };
        let outcome = module.kernel(KERNEL).unwrap().run(&launch, memory);
        assert_eq!(outcome.fault, None);
        (output.to_vec(), outcome)
    }
}

/// `%v0` to `%v5` carry the results; `%thread` counts within the block.
pub const PROLOGUE: &str = ".reg .b32 %v<6>, %t, %u, %w, %x, %thread;
    .reg .b64 %in, %out, %cell, %address, %long, %other;
    .reg .f32 %f, %g, %h;\n.reg .f64 %d, %e;\n.reg .b16 %half, %brain;\n.reg .pred %p, %q;
    .local .align 16 .b8 scratch[64];
    mov.u32 %t, %tid.z;\nmov.u32 %u, %ntid.y;\nmov.u32 %w, %tid.y;\nmad.lo.u32 %t, %t, %u, %w;
    mov.u32 %u, %ntid.x;\nmov.u32 %w, %tid.x;\nmad.lo.u32 %thread, %t, %u, %w;\n";

fn function(rng: &mut Rng, index: u32) -> String {
    let mut writer = Writer::new(rng, index);
    writer.line(&format!(
        ".func (.param .b32 result) function{index}(
        .param .b32 seed, .param .b64 in, .param .b64 out, .param .b64 cell) {{
        {PROLOGUE}ld.param.b32 %v0, [seed];
        ld.param.b64 %in, [in];\nld.param.b64 %out, [out];\nld.param.b64 %cell, [cell];"
    ));
    writer.initialise();
    writer.leave = Some("st.param.b32 [result], %v1;\n@%p ret;");
    writer.statements(2);
    writer.fold();
    writer.line("st.param.b32 [result], %v0;\nret;\n}");
    writer.text
}

fn kernel(rng: &mut Rng, threads: u32) -> String {
    let mut writer = Writer::new(rng, FUNCTIONS);
    writer.line(&format!(
        ".visible .entry {KERNEL}(.param .b64 in, .param .b64 out) {{
        {PROLOGUE}ld.param.b64 %in, [in];\nld.param.b64 %out, [out];
        mov.u32 %t, %ctaid.y;\nmov.u32 %u, %nctaid.x;\nmov.u32 %w, %ctaid.x;
        mad.lo.u32 %t, %t, %u, %w;\nmad.lo.u32 %v0, %t, {threads}, %thread;
        mad.wide.u32 %cell, %v0, {CELL_BYTES}, %out;\nadd.u64 %cell, %cell, {CELL_BYTES};"
    ));
    writer.initialise();
    for phase in 0..3 {
        // Only the threads' own cells are written between barriers; the table is filled here.
        writer.line(&format!(
            "bar.sync 0;\nshl.b32 %t, %thread, 2;\nfill{phase}:
            mov.u32 %u, table;\nadd.u32 %u, %u, %t;\nmad.lo.u32 %w, %t, 40503, %v{phase};
            st.shared.b32 [%u], %w;\nadd.u32 %t, %t, {};\nsetp.lt.u32 %p, %t, {TABLE_BYTES};
            @%p bra fill{phase};\nbar.sync 0;",
            4 * threads
        ));
        // Threads may leave only once nothing waits for them any more.
        writer.leave = (phase == 2).then_some("st.global.b32 [%cell+60], %v1;\n@%p ret;");
        if threads.is_multiple_of(32) {
            writer.exchange();
        }
        writer.statements(3);
    }
    writer.line(
        "st.global.v4.b32 [%cell+32], {%v0, %v1, %v2, %v3};
    st.global.v2.b32 [%cell+48], {%v4, %v5};\nret;\n}",
    );
    writer.text
}
