//! Constructs and data motion. What the host device predicts is what GCC's plugin really copies.

use warplens_testkit::succeed;

use crate::{Bench, EMULATED, HOST, source};

const CONSTRUCTS: &str = "select line, kind, queue from constructs where not implicit";
/// Scalars that the compiler adds are left out.
const MOTION: &str = "select line, variable, direction, sum(bytes), implicit from data_motion \
                      where bytes > 8 group by 1, 2, 3 order by 1, 2, 3";

fn on_both_devices(bench: &Bench, check: impl Fn()) {
    for (device, labels) in [(HOST, "1,1"), (EMULATED, "0,0")] {
        let (output, report) = bench.run(device, &[]);
        assert_eq!(output, bench.bare());
        assert_eq!(report.contains("what a GPU would copy"), device == HOST, "{report}");
        bench.expect("select distinct predicted, time_ns is null from data_motion", &[labels]);
        check();
    }
}

#[test]
fn c_regions_sections_and_routines() {
    let bench = Bench::offloaded("regions.c", &[]);
    on_both_devices(&bench, || {
        let motion = [
            "{implicit},table,to_device,80000,1",
            "{implicit},table,to_host,80000,1",
            "{outer},heap,to_device,40000,0",
            "{outer},other,to_device,80,0",
            "{outer},table,to_device,80000,0",
            "{outer},table,to_host,80000,0",
            "{update},heap,to_device,32,0",
            "{update},table,to_host,400,0",
            "{first enter},heap,to_device,40000,0",
            "{async},other,to_host,40000,0",
            "{second exit},heap,to_host,40000,0",
            "{routine in},other,to_device,400,0",
            "{routine out},other,to_host,400,0",
            "{member},mesh,to_device,16,0",
            "{member},mesh->points,to_device,100,0",
        ];
        bench.expect(MOTION, &motion);
        let constructs = [
            "{implicit},compute,",
            "{outer},enter_data,",
            "{inner},enter_data,",
            "{present},compute,",
            "{inner},exit_data,",
            "{update},update,",
            "{outer},exit_data,",
            "{first enter},enter_data,",
            "{second enter},enter_data,",
            "{async},compute,3",
            "{wait},wait,",
            "{first exit},exit_data,",
            "{second exit},exit_data,",
        ];
        bench.expect(&format!("{CONSTRUCTS} limit 13"), &constructs);
        let places = "select distinct function, file like '%/regions.c' from constructs";
        bench.expect(places, &["work,1"]);
    });
    let phases = "select kind from constructs where implicit limit 3";
    bench.expect(phases, &["enter_data", "wait", "exit_data"]);
    let unmatched = "select count(*) from data_motion m join copies c using (call_id) \
                     where m.bytes != c.bytes or m.direction != c.direction";
    bench.expect(unmatched, &["0"]);
}

#[test]
fn fortran_allocatables_sections_and_dummies() {
    let bench = Bench::offloaded("arrays.f90", &[]);
    on_both_devices(&bench, || {
        let motion = [
            "{dummy},values,to_device,240000,1",
            "{dummy},values,to_host,240000,1",
            "{enter},shared,to_device,1200,0",
            "{region},fixed,to_device,400,0",
            "{region},matrix,to_device,160000,0",
            "{region},matrix,to_host,160000,0",
            "{update},matrix,to_host,800,0",
            "{exit},shared,to_host,1200,0",
            "{routine},fixed,to_device,80000,0",
        ];
        bench.expect(MOTION, &motion);
        let constructs =
            ["{enter},enter_data,", "{region},enter_data,", "{compute},compute,2", "{wait},wait,"];
        bench.expect(&format!("{CONSTRUCTS} limit 4"), &constructs);
        bench.expect("select distinct function from constructs", &["arrays", "double"]);
        let advice = "select variable, advice like '%!$acc data%' from findings where position = 1";
        bench.expect(advice, &["values,1"]);
    });
}

#[test]
fn names_follow_gcc_s_order_of_slots() {
    for level in ["-O0", "-O2"] {
        let bench = Bench::offloaded("order.cpp", &[level, "-foffload=disable"]);
        bench.run(HOST, &[]);
        let sizes = "select function, variable, bytes / 4, count(*) from data_motion \
                     where not implicit group by 1, 2, 3";
        let members = ["Pair::enter,a,1,1", "Pair::enter,b,2,1"];
        let others = ["main,p,4,3", "main,pair,1,1", "main,pair,2,1", "main,q,5,3"];
        bench.expect(sizes, &[&members[..], &others].concat());
    }
}

#[test]
fn threads_keep_their_own_regions_and_queues() {
    let bench = Bench::offloaded("threads.c", &["-pthread"]);
    on_both_devices(&bench, || {
        let by_thread = "select count(*), count(distinct queue) from constructs \
                         where not implicit group by tid";
        bench.expect(by_thread, &["8,1"; 6]);
        let moved =
            "select count(*), sum(bytes) from data_motion where variable = 'counts' group by tid";
        bench.expect(moved, &["2,80000"; 6]);
    });
}

#[test]
fn lines_outlast_the_binary_and_a_stripped_one_gets_addresses() {
    let bench = Bench::offloaded("kinds.c", &[]);
    bench.run(HOST, &[]);
    succeed(bench.command("strip").arg("program"));
    bench.expect("select line, variable from data_motion limit 1", &["{region},data"]);

    let (_, report) = bench.run(HOST, &[]);
    assert!(report.contains("No source lines for calls in program: build with `-g`"), "{report}");
    let first = "select line, variable, bytes, address like 'program+0x%' from data_motion limit 1";
    bench.expect(first, &[",,80000,1"]);
}

#[test]
fn a_program_with_libgomp_but_no_openacc_is_left_alone() {
    let bench = Bench::offloaded("steps.c", &["-fno-openacc", "-Wl,--no-as-needed", "-lgomp"]);
    assert_eq!(bench.run(HOST, &[]).0, bench.bare());
    bench.expect("select count(*) from processes", &["0"]);
}

#[test]
fn a_plug_in_with_its_own_runtime_is_followed() {
    let bench = Bench::new("steps.c");
    bench.library("steps.c", "steps.so", &["-g", "-fopenacc", "-foffload=disable", "-Dmain=entry"]);
    succeed(bench.command("gcc").arg(source("loader.c")).args(["-o", "program"]));
    assert_eq!(bench.run(HOST, &[]).0, bench.bare());
    bench.expect(
        "select line, count(*) from constructs group by 1",
        &["{diffuse},6", "{advance},6"],
    );
}
