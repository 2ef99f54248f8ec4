//! Computations of `%t` from `$a`, `$b` and `$c` whose every bit PTX defines.

const INTEGER: &[&str] = &[
    "sub.s32 %t, $a, $b;",
    "add.sat.s32 %t, $a, $b;",
    "mul.hi.$i32 %t, $a, $b;",
    "mad.hi.$i32 %t, $a, $b, $c;",
    "mul24.lo.$i32 %t, $a, $b;",
    "mul24.hi.$i32 %t, $a, $b;",
    "min.$i32 %t, $a, $b;",
    "sad.$i32 %t, $a, $b, $c;",
    "abs.s32 %t, $a;",
    "shr.s32 %u, $b, 20;\nor.b32 %u, %u, 1;\ndiv.$i32 %t, $a, %u;",
    "shr.s32 %u, $b, 20;\nor.b32 %u, %u, 1;\nrem.$i32 %t, $a, %u;",
    "and.b32 %u, $b, 63;\nshr.$i32 %t, $a, %u;",
    "and.b32 %u, $b, 63;\nshl.b32 %t, $a, %u;",
    "and.b32 %u, $c, 63;\nshf.r.clamp.b32 %t, $a, $b, %u;",
    "and.b32 %u, $b, 63;\nand.b32 %w, $c, 63;\nbfe.$i32 %t, $a, %u, %w;",
    "and.b32 %u, $b, 63;\nand.b32 %w, $c, 63;\nbfi.b32 %t, $a, $c, %u, %w;",
    "bfind.$i32 %t, $a;",
    "brev.b32 %t, $a;\nclz.b32 %u, $b;\npopc.b32 %w, $c;\nlop3.b32 %t, %t, %u, %w, 0x96;",
    "prmt.b32 %t, $a, $b, $c;",
    "dp4a.$i32.s32 %t, $a, $b, $c;",
    "vabsdiff4.u32.$i32.$i32.add %t, $a, $b, $c;",
    "vsub.u32.u32.u32.add %t, $a, $b, $c;",
    "max.$i16x2 %t, $a, $b;",
    "min.s16x2.relu %t, $a, $b;",
    "cvt.sat.$i8.s32 %t, $a;",
    "cvt.s32.$i16 %t, $a;",
    "add.cc.u32 %u, $a, $b;\naddc.u32 %t, $c, 0;",
    "sub.cc.u32 %u, $a, $b;\nsubc.u32 %t, $c, 0;",
    "setp.gt.s32 %q, $c, 0;\nsetp.lt.xor.$i32 %p|%q, $a, $b, %q;\nselp.b32 %t, $b, $c, %q;",
    "mov.b64 %long, {$a, $b};\nmul.wide.$i32 %other, $a, $c;
    mul.hi.$i64 %long, %long, %other;\nmov.b64 {%t, %u}, %long;",
];

/// From any bits in `%f`, `%g` and `%h`, NaNs and subnormals included, to `%f`.
const SINGLE: &[&str] = &[
    "add.$r.f32 %f, %f, %g;",
    "mul.$r.f32 %f, %f, %g;",
    "mul.$r.ftz.f32 %f, %f, %g;",
    "fma.$r.sat.f32 %f, %f, %g, %h;",
    "fma.$r.f32 %f, %f, %g, %h;",
    "div.$r.f32 %f, %f, %g;",
    "rcp.$r.f32 %f, %f;",
    "sqrt.$r.f32 %f, %f;",
    // `ptxas` drops a maximum of one register with itself, which leaves a NaN's other bits as they were.
    "max.f32 %f, %f, %g;\nmov.b32 %t, %f;\nand.b32 %u, %t, 0x7fffffff;\nsetp.gt.u32 %q, %u, 0x7f800000;
    selp.b32 %t, -1, %t, %q;\nmov.b32 %f, %t;",
    "cvt.$ri.f32.f32 %f, %f;",
    "cvt.$ri.$i32.f32 %t, %f;\nmov.b32 %f, %t;",
    "cvt.$r.f32.$i32 %f, $a;",
    "set.ltu.f32.f32 %f, %f, %g;",
    "cvt.$r.f16.f32 %half, %f;\ncvt.u32.u16 %t, %half;\nmov.b32 %f, %t;",
    "cvt.rn.bf16.f32 %brain, %f;\ncvt.u32.u16 %t, %brain;\nmov.b32 %f, %t;",
    "fma.rn.f16x2 %t, $a, $b, $c;\nmov.b32 %f, %t;",
    // `ptxas` fuses these two.
    "cvt.rn.f32.s32 %f, $a;\ncvt.rn.f32.s32 %g, $b;\nmul.f32 %h, %f, 0f3F9E0652;
    sub.f32 %f, %g, %h;",
];

/// From finite values in `%d` and `%e` to `%d`.
const DOUBLE: &[&str] = &[
    "add.$r.f64 %d, %d, %e;",
    "fma.$r.f64 %d, %d, %e, %d;",
    "div.$r.f64 %d, %d, %e;",
    "sqrt.$r.f64 %d, %e;",
    "cvt.$r.f32.f64 %f, %d;\ncvt.f64.f32 %d, %f;",
    "cvt.$ri.$i64.f64 %long, %d;\nmov.b64 %d, %long;",
];

/// Each computation with each rounding mode and signedness that it has a place for.
pub fn all() -> impl Iterator<Item = String> {
    let single = SINGLE.iter().map(|code| {
        format!("mov.b32 %f, $a;\nmov.b32 %g, $b;\nmov.b32 %h, $c;\n{code}\nmov.b32 %t, %f;")
    });
    let double = DOUBLE.iter().map(|code| {
        format!(
            "mov.b64 %long, {{$a, $b}};\ncvt.$r.f64.s64 %d, %long;\nor.b32 %u, $c, 1;
            cvt.rn.f64.u32 %e, %u;\n{code}\nmov.b64 {{%t, %u}}, %d;\nxor.b32 %t, %t, %u;"
        )
    });
    let templates = INTEGER.iter().map(|code| code.to_string()).chain(single).chain(double);
    let signed = templates.flat_map(|code| variants(&code, "$i", &["s", "u"]));
    signed.flat_map(|code| variants(&code, "$r", &["rn", "rz", "rm", "rp"]))
}

fn variants(code: &str, place: &str, choices: &[&str]) -> Vec<String> {
    let mut variants: Vec<_> = choices.iter().map(|choice| code.replace(place, choice)).collect();
    variants.dedup();
    variants
}
