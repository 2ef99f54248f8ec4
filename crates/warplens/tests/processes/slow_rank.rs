use crate::{Sandbox, assert_has};

#[test]
fn a_slow_rank_is_found_wherever_it_is_planted() {
    let sandbox = Sandbox::with_steps();
    for (rank, fault) in [(0, "slow"), (1, "slow"), (2, "slow"), (3, "slow"), (2, "late")] {
        let run =
            sandbox.run(&format!("mpirun -n 4 warplens run -o out --force ./steps {rank} {fault}"));
        assert_has(&run.stderr, &format!("1. The others wait for rank {rank}: "));
        let query = "select kind, rank, advice like '%`solve`%' from findings join processes using (process)";
        let is_in_range = u8::from(fault == "slow");
        assert_eq!(sandbox.rows("out", query), [format!("slow_rank,{rank},{is_in_range}")]);
    }
}
