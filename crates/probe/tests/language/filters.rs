use warplens_probe::{Options, Probe, weave};

use crate::run::run;

#[test]
fn each_filter_chooses_its_instructions_and_lanes() {
    let all = |lines: &[u32]| {
        lines
            .iter()
            .map(|&line| (line, if (17..21).contains(&line) { 3 } else { 40 }))
            .collect::<Vec<_>>()
    };
    for (filters, expected) in [
        ("MEM_READ:", vec![(1, 40), (5, 3), (6, 40)]),
        ("MEM_WRITE:", all(&[7, 11])),
        ("ATOMIC:", all(&[14])),
        ("PREDICATED:", all(&[5, 16])),
        ("BRANCH:", all(&[16])),
        ("CALL:", all(&[20])),
        ("BARRIER:", all(&[15])),
        ("ARITHMETIC:", all(&[3, 9, 10, 13, 18, 19])),
        ("FLOATING_POINT_INSTRUCTION:", all(&[8, 9, 10, 17, 18, 19])),
        ("GLOBAL:", vec![(5, 3), (11, 40)]),
        ("LOCAL:", all(&[7])),
        ("SHARED:", all(&[14])),
        ("CONST:", all(&[6])),
        ("PARAM:", all(&[1])),
        ("TEXTURE:", vec![]),
        ("TEXTURE_INSTRUCTION:", vec![]),
        ("ARITHMETIC: INTEGER:", all(&[3, 13])),
        ("MEM_WRITE: FLOATING_POINT:", all(&[11])),
        ("MEM_WRITE: ATOMIC: LOCAL: SHARED:", all(&[7, 14])),
    ] {
        // The first count needs no code of its own; the second does.
        let run = run(&format!(
            "{{ ON_INSTRUCTION: {filters} count(plain); if (laneId() < 99) count(coded); }}"
        ));
        assert_eq!(
            (run.lines("plain"), run.lines("coded")),
            (expected.clone(), expected),
            "{filters}"
        );
    }
}

#[test]
fn each_point_runs_where_it_says() {
    for (point, expected) in [
        ("", vec![(1, 2)]),
        ("ON_KERNEL_ENTRY:", vec![(1, 2)]),
        ("ON_KERNEL_EXIT:", vec![(21, 2)]),
        ("ON_BASIC_BLOCK_ENTRY:", vec![(1, 2), (17, 1), (21, 2), (22, 1)]),
        ("ON_BASIC_BLOCK_EXIT:", vec![(16, 2), (20, 1), (21, 2), (22, 1)]),
    ] {
        let run =
            run(&format!("{{ {point} countWarp(plain); if (laneId() > 0) countWarp(coded); }}"));
        assert_eq!(
            (run.lines("plain"), run.lines("coded")),
            (expected.clone(), expected),
            "{point}"
        );
    }
}

/// The emulator has neither textures nor tensor cores, so these are judged as if they ran once.
#[test]
fn textures_and_tensor_cores() {
    let text = ".version 7.8\n.target sm_80\n.address_size 64\n.entry k() { .reg .b32 %r<2>; .reg .b64 %t;
        tex.1d.v4.u32.s32 {%r0, %r0, %r0, %r0}, [%t, {%r1}];
        mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r0, %r0}, {%r1, %r1, %r1, %r1}, {%r1, %r1}, {%r0, %r0}; ret; }";
    let probe = "{ ON_INSTRUCTION: TEXTURE: countWarp(space); ON_INSTRUCTION: TEXTURE_INSTRUCTION: countWarp(class);
                   ON_INSTRUCTION: ARITHMETIC: countWarp(operations, tensorOperationCount()); }";
    let mut module = warplens_ptx::parse(text).unwrap().module;
    let layout =
        weave(&mut module, &[Probe::compile("test", probe).unwrap()], Options::default()).unwrap();
    assert_eq!(layout.decode(&vec![1; layout.slots]), [1, 1, 2 * 16 * 8 * 16]);
}
