//! Loops over pointers that start at a multiple of the thread's index and move in steps.

use fastrand::Rng;

use crate::generator::{Case, HEADER, KERNEL, PROLOGUE};

const BYTES: u32 = 48 << 10;

impl Case {
    /// Some lanes skip rounds, and pointers are sometimes moved or set anew outside their loop.
    pub fn walking(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let block = [[32, 1, 1], [64, 1, 1], [40, 1, 1], [16, 4, 1]][rng.usize(..4)];
        let mut ptx = format!(
            "{HEADER}.shared .align 16 .b8 table[{BYTES}];
            .visible .entry {KERNEL}(.param .b64 in, .param .b64 out) {{
            {PROLOGUE}.reg .b64 %walker<2>;\n.reg .b32 %outer, %inner;
            ld.param.b64 %in, [in];\nmov.u64 %other, table;\n"
        );
        (0..4).for_each(|number| ptx += &nest(&mut rng, number));
        Self { ptx: ptx + "ret;\n}", grid: [1; 3], block, input: vec![0; BYTES as usize] }
    }
}

fn nest(rng: &mut Rng, number: u32) -> String {
    let mut pick = |choices: &[u32]| choices[rng.usize(..choices.len())];
    let [mut start, mut between, mut body] = [const { String::new() }; 3];
    for walker in ["%walker0", "%walker1"] {
        let (space, base) = [("global", "%in"), ("shared", "%other")][pick(&[0, 0, 1]) as usize];
        let (what, bytes) =
            [("u8 %t", 1), ("b32 %t", 4), ("v2.b32 {%t, %w}", 8), ("v4.b32 {%t, %w, %x, %u}", 16)]
                [pick(&[0, 1, 1, 2, 3]) as usize];
        let (stride, first) =
            (bytes * pick(&[0, 1, 1, 1, 2, 3, 8, 32]), bytes * pick(&[0, 0, 1, 3]));
        let step = pick(&[0, bytes, 32, 32, 64]);
        let set =
            |stride| format!("mov.u32 %u, %tid.x;\nmad.wide.u32 {walker}, %u, {stride}, {base};\n");
        start += &set(stride);
        body += &format!(
            "ld.{space}.{what}, [{walker}+{first}];\nadd.u64 {walker}, {walker}, {step};\n"
        );
        between += &match pick(&[0, 0, 1, 2, 3]) {
            0 => String::new(),
            1 => set(bytes * pick(&[0, 1, 2, 32])),
            2 => format!("add.u64 {walker}, {walker}, {bytes};\n"),
            _ => format!("setp.lt.u32 %p, %thread, 7;\n@%p add.u64 {walker}, {walker}, 128;\n"),
        };
    }
    let (round, lanes) = (pick(&[0, 2, 3]), pick(&[5, 16, 32]));
    format!(
        "{start}mov.u32 %outer, 3;\nouter{number}:\nmov.u32 %inner, 4;\ninner{number}:
        setp.lt.u32 %p, %thread, {lanes};\nsetp.eq.and.u32 %p, %inner, {round}, %p;\n@%p bra skip{number};
        {body}skip{number}:\nsub.u32 %inner, %inner, 1;\nsetp.ne.u32 %p, %inner, 0;\n@%p bra inner{number};
        {between}sub.u32 %outer, %outer, 1;\nsetp.ne.u32 %p, %outer, 0;\n@%p bra outer{number};\n"
    )
}
