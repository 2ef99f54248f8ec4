use crate::{Sandbox, assert_has};

const CALLS: &str = "select name, count(end_ns) from ranges where domain = 'MPI' group by name";
const OF_TWO_RANKS: [&str; 4] =
    ["MPI_Allreduce,20", "MPI_Finalize,2", "MPI_Init,2", "MPI_Sendrecv,20"];

fn profile(sandbox: &Sandbox, program: &str) -> (String, Vec<String>) {
    let run = sandbox.run(&format!("mpirun -n 2 warplens run -o out --force {program}"));
    assert_eq!(run.code, Some(0));
    assert_has(&run.stdout, "sum 1\n");
    (run.stdout, sandbox.rows("out", CALLS))
}

#[test]
fn calls_from_c_are_ranges_however_they_are_bound() {
    let sandbox = Sandbox::new();
    for flags in ["-Wl,-z,lazy", "-fno-plt -Wl,-z,now,-z,relro", "-no-pie -Wl,--hash-style=sysv"] {
        sandbox.compile("mpicc", "steps.c", &format!("-o steps {flags}"));
        assert_eq!(profile(&sandbox, "./steps").1, OF_TWO_RANKS, "{flags}");
    }
}

#[test]
fn calls_from_each_fortran_binding_count_once() {
    let sandbox = Sandbox::new();
    for binding in [77, 90, 2008] {
        sandbox.compile("mpifort", "sum.F90", &format!("-o sum -DBINDING={binding}"));
        let expected = ["MPI_Allreduce,6", "MPI_Barrier,2", "MPI_Finalize,2", "MPI_Init,2"];
        assert_eq!(profile(&sandbox, "./sum").1, expected, "{binding}");
    }
}

#[test]
fn a_pmpi_tool_still_sees_every_call() {
    let sandbox = Sandbox::with_steps();
    sandbox.compile("mpicc", "tool.c", "-c -fPIC -o tool.o");
    sandbox.compile("mpicc", "tool.c", "-shared -fPIC -o tool.so");
    sandbox.compile("mpicc", "steps.c", "-o linked tool.o");
    sandbox.compile("mpicc", "steps.c", "-o shared ./tool.so");
    for program in ["./linked", "./shared"] {
        let (stdout, calls) = profile(&sandbox, program);
        assert_eq!(stdout.matches("tool saw 10\n").count(), 2);
        assert_eq!(calls, OF_TWO_RANKS);
    }
    let preloaded = sandbox.run("mpirun -n 2 -x LD_PRELOAD=./tool.so warplens run ./steps");
    assert_eq!(preloaded.stdout.matches("tool saw 10\n").count(), 2);
    assert_eq!(sandbox.rows("steps.warplens", CALLS), OF_TWO_RANKS);
}

#[test]
fn mpi_is_found_in_a_private_scope_and_never_seems_to_be_where_it_is_not() {
    let sandbox = Sandbox::new();
    sandbox.compile("cc", "optional.c", "-o optional");
    let alone = sandbox.run("mpirun -n 2 warplens run ./optional");
    assert_eq!((alone.code, alone.stdout.as_str()), (Some(0), ""));
    sandbox.compile("mpicc", "steps.c", "-shared -fPIC -Wl,-z,lazy -o steps.so");
    for binding in ["now", "lazy"] {
        assert_eq!(profile(&sandbox, &format!("./optional ./steps.so {binding}")).1, OF_TWO_RANKS);
    }
}
