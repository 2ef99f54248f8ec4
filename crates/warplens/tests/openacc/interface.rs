//! The Profiling Interface, from the side of a runtime and from that of a tool.

use crate::{Bench, EMULATED, HOST};

fn tool(bench: &Bench, name: &str) -> std::path::PathBuf {
    bench.library("tool.c", &format!("{name}.so"), &[&format!("-DNAME=\"{name}\"")])
}

/// The numbers of the events that a tool printed with this text.
fn events(output: &str, text: &str) -> Vec<u32> {
    let lines = output.lines().filter(|line| line.contains(text));
    lines.map(|line| line.split(' ').nth(1).unwrap().parse().unwrap()).collect()
}

#[test]
fn dispatch_follows_the_specification() {
    assert_eq!(Bench::runtime("dispatch.c").bare(), "ok\n");
}

#[test]
fn a_runtime_loads_each_library_that_it_can() {
    let mut bench = Bench::runtime("runtime.c");
    let list = "missing.so;;files/libaccprof.so; files/libaccnvtx.so";
    bench.environment.push(("ACC_PROFLIB", list.into()));
    assert_eq!(bench.bare(), "2 failed\n");
}

#[test]
fn a_runtime_s_own_source_information_is_used_and_its_bad_events_survived() {
    let bench = Bench::runtime("runtime.c");
    let (_, report) = bench.run(HOST, &[]);
    let constructs = [
        "enter_data,1,10,solve,",
        "wait,1,10,solve,",
        "compute,0,10,solve,7",
        "wait,0,14,solve,",
        "update,0,15,solve,",
    ];
    let given = "select kind, implicit, line, function, queue from constructs \
                 where file = '/src/solver.f90'";
    bench.expect(given, &constructs);
    bench.expect("select kind, function from constructs where file like '%.c'", &["compute,send"]);
    let motion = ["a(:n),to_device,800,1,10", ",to_host,64,0,15", ",to_host,,0,15"];
    bench.expect("select variable, direction, bytes, implicit, line from data_motion", &motion);
    assert!(report.contains("Lost 1 OpenACC constructs whose start or end"), "{report}");
}

#[test]
fn a_tool_gets_what_gcc_leaves_out_beside_the_user_s_own() {
    let mut bench = Bench::offloaded("kinds.c", &[]);
    tool(&bench, "completed");
    bench.environment.push(("ACC_PROFLIB", tool(&bench, "own")));
    let (output, _) = bench.run(&[EMULATED, &["--acc-tool", "completed.so"]].concat(), &[]);
    let at = |mark| {
        let line = &bench.with_lines(&[mark])[0];
        let mut events = events(&output, &format!(" kinds.c:{line} main "));
        // GCC frees on a schedule of its own.
        events.retain(|event| ![8, 9].contains(event));
        events
    };
    assert_eq!(at("{region}"), [1, 2, 10, 6, 20, 21, 11, 12, 22, 23, 7, 13]);
    assert_eq!(at("{kernels}"), [16, 10, 11, 18, 19, 12, 13, 17]);
    assert_eq!(at("{wait}"), [24, 25]);
    assert_eq!(at("{update}"), [14, 22, 23, 15]);
    assert_eq!(at("{parallel}"), [16, 10, 6, 11, 18, 19, 24, 25, 12, 22, 23, 7, 13, 17]);
    assert_eq!(events(&output, " data 20"), [22, 23]);
    assert_eq!(events(&output, "main implicit=0 async=4"), [16, 17]);
    assert_eq!(events(&output, "main implicit=1 async=4 main$_omp_fn$0"), [18, 19]);
    assert_eq!(events(&output, "main implicit=1 async=-2 main$_omp_fn$1 gangs=3"), [18, 19]);

    let own = |output: &str| events(output, "own ");
    assert_eq!(own(&bench.run(HOST, &[]).0), own(&bench.bare()));
    assert!(own(&output).contains(&16));
}

#[test]
fn the_device_starts_once_implicitly_or_not() {
    let bench = Bench::offloaded("kinds.c", &[]);
    tool(&bench, "tool");
    for (arguments, implicit) in [(&[][..], "implicit=1"), (&["init"], "implicit=0")] {
        let (output, _) = bench.run(&["--acc-tool", "tool.so"], arguments);
        assert_eq!(events(&output, implicit)[..2], [1, 2]);
        assert_eq!(output.matches("tool 1 ").count(), 1);
    }
}

#[test]
fn a_tool_that_does_not_load_gets_a_message() {
    let bench = Bench::offloaded("steps.c", &[]);
    std::fs::write(bench.path("text.so"), "no library").unwrap();
    let (output, report) = bench.run(&["--acc-tool", "text.so", "--acc-tool", "./none.so"], &[]);
    assert_eq!(output, bench.bare());
    assert_eq!(report.matches("cannot load the OpenACC tool").count(), 2, "{report}");
    bench.expect("select count(*) from constructs", &["12"]);
}
