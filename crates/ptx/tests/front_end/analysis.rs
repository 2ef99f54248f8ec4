use warplens_ptx::Function;
use warplens_ptx::analysis::{Block, Cfg, DefUse, Dominators, LineTable, Liveness, loop_depths};

use crate::kernel;

/// Block 0 enters a loop of blocks 1 to 3, in which 2 is optional; block 4 returns.
fn looping() -> Function {
    kernel(
        "mov.u32 %r1, 0; mov.u32 %r2, 7;
         top: for_debugger: @%p1 bra join;
         add.u32 %r3, %r2, 1;
         join: add.u32 %r1, %r1, 1; @%p2 bra top;
         st.u32 [%rd1], %r1; ret;",
    )
}

#[test]
fn graph_dominators_and_loops() {
    let cfg = Cfg::new(&looping());
    let numbers = |blocks: &[Block]| blocks.iter().map(|block| block.0).collect::<Vec<_>>();
    let successors: Vec<_> = cfg.blocks().map(|block| numbers(&cfg[block].successors)).collect();
    assert_eq!(successors, [vec![1], vec![2, 3], vec![3], vec![1, 4], vec![]]);
    let parents = |tree: &Dominators| {
        cfg.blocks().map(|block| Some(tree.immediate(block)?.0)).collect::<Vec<_>>()
    };
    assert_eq!(parents(&Dominators::new(&cfg)), [None, Some(0), Some(1), Some(1), Some(3)]);
    assert_eq!(parents(&Dominators::post(&cfg)), [Some(1), Some(3), Some(3), Some(4), None]);
    assert_eq!(loop_depths(&cfg, &Dominators::new(&cfg)), [0, 1, 1, 1, 0]);
}

#[test]
fn definitions_uses_and_liveness() {
    let function = looping();
    let cfg = Cfg::new(&function);
    let liveness = Liveness::new(&function, &cfg);
    let live = |block| {
        liveness
            .live_in(Block(block))
            .iter()
            .map(|&r| function[r].name.as_str())
            .collect::<Vec<_>>()
    };
    assert_eq!(live(0), ["%p1", "%p2", "%rd1"]);
    assert_eq!(live(3), ["%r1", "%r2", "%p1", "%p2", "%rd1"]);
    assert_eq!(live(4), ["%r1", "%rd1"]);

    let (def_use, counter) = (DefUse::new(&function), liveness.live_in(Block(4))[0]);
    let blocks = |positions: &[usize]| {
        positions.iter().map(|&position| cfg.block_at(position).0).collect::<Vec<_>>()
    };
    assert_eq!(
        (blocks(def_use.definitions(counter)), blocks(def_use.uses(counter))),
        (vec![0, 3], vec![3, 4])
    );
}

#[test]
fn lines_follow_nested_inlining() {
    let function = kernel(
        ".loc 1 30 2
         .loc 1 20 4, function_name f, inlined_at 1 30 2
         .loc 2 5 1, function_name g+8, inlined_at 1 20 4
         mov.u32 %r1, 0;
         .loc 1 31 0
         mov.u32 %r1, 1;
         .loc 1 0 0
         ret;",
    );
    let table = LineTable::new(&function);
    let lines = |(position, _)| {
        table.lines_at(position).map(|line| (line.file, line.line)).collect::<Vec<_>>()
    };
    let expected = [vec![(2, 5), (1, 20), (1, 30)], vec![(1, 31)], vec![(1, 31)]];
    assert_eq!(function.instructions().map(lines).collect::<Vec<_>>(), expected);
}
