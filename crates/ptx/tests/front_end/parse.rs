use warplens_ptx::{AccessKind, Operand, Space, parse};

use crate::{HEADER, kernel, module, with_body};

fn reprinted(statement: &str) -> String {
    let function = kernel(statement);
    function.display(function.instructions().next().unwrap().1).to_string()
}

#[test]
fn operands_are_typed_and_constants_folded() {
    for (written, printed) in [
        ("@!%p1 ld.global.v2.u32 {%r1,_},[%rd1+-8];", "@!%p1 ld.global.v2.u32 {%r1, _}, [%rd1+-8]"),
        ("ld.shared::cta.u32 %r1, [ %r2 + 4*8 - (1<<2) ];", "ld.shared::cta.u32 %r1, [%r2+28]"),
        (
            "shfl.sync.up.b32 %r1|%p1, %r2, 010, WARP_SZ, 0xFFFFFFFFU;",
            "shfl.sync.up.b32 %r1|%p1, %r2, 8, 32, 4294967295",
        ),
        ("mov.f64 %rd1, -1.5e+0;", "mov.f64 %rd1, 0dBFF8000000000000"),
        ("mov.u64 %rd1, table+16;", "mov.u64 %rd1, table+16"),
        ("call.uni (%r1), f, (%r2, 3);", "call.uni (%r1), f, (%r2, 3)"),
    ] {
        assert_eq!(reprinted(written), printed);
    }
}

#[test]
fn an_unknown_instruction_passes_through() {
    assert_eq!(reprinted("frob.x::y %r1, [%rd1, {%r2}];"), "frob.x::y %r1, [%rd1, {%r2}]");
    assert_eq!(
        reprinted("@%p1 frob <%r1 ? 7>, [%rd1].unified;"),
        "@%p1 frob <%r1 ? 7>, [%rd1].unified"
    );
}

#[test]
fn scopes_keep_names_apart() {
    let function = kernel(
        "{ .reg .b32 %r1; again: mov.u32 %r1, 1; bra again; } { again: mov.u32 %r1, 2; bra again; }",
    );
    let firsts: Vec<&Operand> =
        function.instructions().map(|(_, instruction)| &instruction.operands[0]).collect();
    assert!(matches!(firsts[..], [Operand::Register(_), Operand::Label(_), ..]));
    assert!(firsts[0] != firsts[2] && firsts[1] != firsts[3]);
}

#[test]
fn files_as_people_save_them_give_the_same_module() {
    let clean = with_body("mov.u32 %r1, %tid.x;\nret;");
    let saved =
        format!("\u{feff}// é\r\n{}\r\n\r\n\0", clean.replace('\n', " /* note */ // note\r\n\r\n"));
    assert_eq!(module(&saved), module(&clean));
}

#[test]
fn an_error_says_where_and_costs_only_its_function() {
    for (body, error) in [
        ("add.u32 %r1, , 2;", "line 6, column 14: expected an operand, found `,`"),
        ("add.u32 %r1, 1, 2\nret;", "line 7, column 1: expected `,` or `;`, found `ret;`"),
        ("  bra nowhere;", "line 6, column 3: no label `nowhere` is in scope"),
        ("@%q ret;", "line 6, column 2: expected a declared predicate, found `%q`"),
        ("mov.u32 %r1, 1/0;", "line 6, column 17: `1 / 0` has no value"),
    ] {
        let parsed = parse(&(with_body(body) + "\n.entry other() { ret; }")).unwrap();
        assert_eq!(parsed.errors.iter().map(ToString::to_string).collect::<Vec<_>>(), [error]);
        assert_eq!(parsed.errors[0].function.as_deref(), Some("k"));
        assert_eq!(
            parsed.module.kernels().map(|kernel| &kernel.name).collect::<Vec<_>>(),
            ["other"]
        );
    }
    assert!(parse("int main() {}").unwrap_err().message.contains("`.version`"));
}

#[test]
fn deep_nesting_is_refused() {
    for opening in ["{", "mov.b32 %r1, {", "mov.b32 %r1, (", "mov.b32 %r1, -"] {
        let body = opening.to_string() + &opening[opening.len() - 1..].repeat(100_000);
        assert!(
            parse(&with_body(&body)).unwrap().errors[0].message.contains("deeper than 256"),
            "{opening}"
        );
    }
}

#[test]
fn variables_and_files_are_read() {
    let text = format!(
        "{HEADER}.visible .global .align 16 .v2 .u64 t[2][3] = {{generic(a)+8, 0xFF(b), 1.5}};\n.file 1 \"caf\\303\\251.cu\""
    );
    let module = module(&text);
    let variable = module.variables().next().unwrap();
    assert_eq!((variable.bytes(), variable.effective_alignment()), (Some(96), 16));
    assert_eq!(variable.initializer_symbols().collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(module.files().next().unwrap().path(), "café.cu");
}

#[test]
fn accesses_have_their_kind_space_and_width() {
    let function = kernel(
        "ld.global.nc.L1::no_allocate.v4.f32 {%r1,%r2,%r3,%r4}, [%rd1];
         st.u8 [%rd1], %r1;
         red.shared.add.noftz.f16x2 [%r1], %r2;
         cp.async.ca.shared.global [%r1], [%rd1], 8;
         cp.async.bulk.global.shared::cta.bulk_group [%rd1], [%r1], 64;",
    );
    let describe = |(_, instruction): (usize, &warplens_ptx::Instruction)| {
        (
            instruction.access().map(|access| (access.kind, access.space, access.bytes)),
            instruction.opaque_access().is_some(),
        )
    };
    let expected = [
        (Some((AccessKind::Load, Some(Space::Global), 16)), false),
        (Some((AccessKind::Store, None, 1)), false),
        (Some((AccessKind::Atomic, Some(Space::Shared), 4)), false),
        (Some((AccessKind::Load, Some(Space::Global), 8)), false),
        (None, true),
    ];
    assert_eq!(function.instructions().map(describe).collect::<Vec<_>>(), expected);
}
