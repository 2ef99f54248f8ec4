//! `--counters` without a GPU: the emulator is the driver, and a stand-in for CUPTI gives the samples.

use crate::{Finished, Sandbox, assert_has, marked};

const COUNTERS: &str = "select kernel, samples, main_stall, main_stall_share, achieved_occupancy, \
                        l1_hit_rate, l2_hit_rate from kernel_counters";

struct Machine {
    sandbox: Sandbox,
    emulator: String,
}

impl Machine {
    fn new() -> Self {
        Self::with_cupti("-DVERSION=130001")
    }

    fn with_cupti(definition: &str) -> Self {
        let sandbox = Sandbox::new();
        let search =
            sandbox.run("warplens run -q -o none --emulate printenv LD_LIBRARY_PATH").stdout;
        let emulator = search.trim().split(':').next().unwrap().to_string();
        sandbox.compile("cc", "devices/cupti.c", &format!("-c -fPIC {definition}"));
        sandbox.compile("c++", "counters/samplers.cpp", "cupti.o -shared -fPIC -o libcupti.so.13");
        let flags =
            format!("-o launches -L. -L{emulator} -lcuda -l:libcupti.so.13 -Wl,-rpath,$ORIGIN");
        sandbox.compile("cc", "counters/launches.c", &flags);
        sandbox.nvcc("counters/work.cu", "work.cubin", &["-cubin"]);
        Self { sandbox, emulator }
    }

    /// Also checks that the program's output and status are as usual.
    fn run(&self, arguments: &str, variables: &[(&str, &str)]) -> Finished {
        let line = format!("warplens run -o out --force --counters {arguments}");
        let mut command = self.sandbox.command(&line);
        command.env("LD_LIBRARY_PATH", &self.emulator).env("TMPDIR", self.sandbox.path(""));
        command.env("WARPLENS_CUPTI", self.sandbox.path("libcupti.so.13"));
        let run = Finished::from(command.envs(variables.iter().copied()).output().unwrap());
        assert_eq!((run.code, &*run.stdout), (Some(3), "done\n"));
        run
    }

    fn rows(&self, query: &str) -> Vec<String> {
        self.sandbox.rows("out", query)
    }

    fn assert_all_timed(&self) {
        assert_eq!(self.rows("select count(end_ns) from kernels"), ["13"]);
    }
}

#[test]
fn the_samplers_take_turns_and_their_figures_reach_the_report() {
    let machine = Machine::new();
    let run = machine.run("--no-probes ./launches", &[]);
    let rows = ["work,600,long_scoreboard,0.8,0.75,0.25,0.5", "once,100,long_scoreboard,0.8,,,"];
    assert_eq!(machine.rows(COUNTERS), rows);
    let line = marked("counters/work.cu", "work");
    assert_eq!(
        machine.rows("select pc, line, reason, samples from stalls where file like '%/work.cu'"),
        [format!("0,{line},long_scoreboard,480"), format!("0,{line},selected,120")]
    );
    let words = run.stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(
        &words,
        &format!("work 75% 25% 50% 80% global memory work.cu:{line} once - - - 80%"),
    );
    assert_has(&words, "The GPU dropped 7 samples");

    machine.run("--no-probes ./launches twice", &[]);
    assert_eq!(machine.rows("select samples from kernel_counters where kernel = 'once'"), ["200"]);
}

#[test]
fn a_kernels_first_launch_runs_its_own_code() {
    let machine = Machine::new();
    let run = machine.run("./launches", &[]);
    let first = "select name, probed from kernels where call_id in \
                 (select min(call_id) from kernels group by name) order by name";
    assert_eq!(machine.rows(first), ["once,0", "work,0"]);
    assert_eq!(machine.rows("select distinct kernel from kernel_metrics"), ["work"]);
    assert_has(&run.stderr, "Not probed: once: the only launch went to the hardware counters");
}

#[test]
fn a_refusal_is_explained_and_the_rest_goes_on() {
    let machine = Machine::new();
    for (function, status, notice) in [
        (
            "cuptiProfilerInitialize",
            "35",
            "No hardware counters, as the driver keeps them for admin",
        ),
        ("cuptiPCSamplingEnable", "43", "as `cuptiPCSamplingEnable` does not support this GPU"),
        (
            "cuptiPmSamplingSetConfig",
            "26",
            "No hardware counters, as another process is using them",
        ),
        ("cuptiPCSamplingStart", "26", "No hardware counters, as another process is using them"),
    ] {
        let run = machine.run("--no-probes ./launches", &[("FAIL", function), ("STATUS", status)]);
        assert_has(&run.stderr, notice);
        assert_eq!(machine.rows(COUNTERS), [""; 0]);
        machine.assert_all_timed();
    }
    let failure = [("FAIL", "cuptiPmSamplingSetConfig"), ("STATUS", "27")];
    let run = machine.run("--no-probes ./launches", &failure);
    assert_has(&run.stderr, "No hit rates or achieved occupancy, as");
    assert_eq!(machine.rows(COUNTERS)[0], "work,1200,long_scoreboard,0.8,,,");
}

#[test]
fn a_cupti_that_never_answers_does_not_hang_the_program() {
    let machine = Machine::new();
    let run = machine.run("--no-probes ./launches", &[("FAIL", "cuptiPCSamplingStop")]);
    assert_has(&run.stderr, "No more hardware counters, as CUPTI did not answer");
    machine.assert_all_timed();
}

#[test]
fn an_old_cupti_one_that_cannot_start_and_the_emulator_each_get_a_notice() {
    let machine = Machine::with_cupti("-DVERSION=26");
    assert_has(&machine.run("--no-probes ./launches", &[]).stderr, "need the CUPTI of CUDA 13");
    machine.assert_all_timed();

    assert_has(&machine.run("--emulate ./launches", &[]).stderr, "as the emulator has none");
    assert_eq!(
        machine.rows("select distinct kernel from kernel_metrics order by 1"),
        ["once", "work"]
    );

    let machine = Machine::with_cupti("-DcuptiGetStreamIdEx=missing");
    assert_has(
        &machine.run("--no-probes ./launches", &[]).stderr,
        "need CUPTI, which is not running",
    );
    assert_eq!(machine.rows("select count(*) from kernels"), ["13"]);
}
