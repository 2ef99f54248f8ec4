//! Only a sample of a storm is timed, and nothing else suffers for it.

use crate::profiled::{Profiled, Program};

const COUNTS: &str = "select name, count(*), count(call_id), count(end_ns) + count(estimated_ns)
    from kernels group by 1";

fn storm(kind: &str) -> Program {
    let mut program = Program::build("storms.cu", &[]);
    program.arguments.push(kind.into());
    program
}

fn report(run: &Profiled) -> String {
    String::from_utf8_lossy(&run.output.stderr).into()
}

/// Of the timed launches of `common`, the share that is long where it should be short, or the reverse.
fn misplaced(run: &Profiled) -> f64 {
    run.number(
        "select avg((ns > 5000) != (position % 3 = 1)) from (
             select end_ns - start_ns as ns, row_number() over (order by call_id) as position
             from kernels where name = 'common')",
    )
}

fn estimated_kernels(run: &Profiled) -> Vec<String> {
    run.rows("select distinct name from kernels where estimated_ns is not null")
}

#[test]
#[ignore = "needs a GPU"]
fn common_launches_are_estimated_and_all_others_are_timed() {
    let program = storm("mixed");
    let modes = [&[][..], &["--no-probes"], &["--time-all"]];
    let [sampled, unprobed, whole] = modes.map(|flags| program.profile_unharmed(flags));
    for run in [&sampled, &unprobed, &whole] {
        assert_eq!(
            run.rows(COUNTS),
            ["common,150000,150000,150000", "late,1,1,1", "rare,10,10,10", "replayed,27,27,27"]
        );
        assert!(misplaced(run) < 0.01);
    }
    assert_eq!(estimated_kernels(&sampled), ["common"]);
    // Without probes to build, no stall ends the storm before these come.
    assert_eq!(estimated_kernels(&unprobed), ["common"]);
    let amid_untimed = "select distinct name from (
            select name, lag(estimated_ns) over (order by call_id) as before from kernels)
        where name in ('rare', 'replayed') and before is not null order by 1";
    assert_eq!(unprobed.rows(amid_untimed), ["rare", "replayed"]);
    assert_eq!(estimated_kernels(&whole), [""; 0]);
    let ratio = |query| sampled.number(query) / whole.number(query);
    assert!((0.95..1.05).contains(&ratio("select gpu_ns from ranges")));
    assert!(report(&sampled).contains("GPU busy ~") && !report(&sampled).contains("too low"));
    assert_eq!(unprobed.rows("select * from storm_stalls"), [""; 0]);
    assert!(!report(&whole).contains("storm,"));
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_that_outlasts_the_storm_holds_nothing_up_and_keeps_its_time() {
    let run = storm("beside").profile_unharmed(&["--no-probes"]);
    assert_eq!(run.rows(COUNTS), ["common,150000,150000,150000", "waiting,1,1,1"]);
    let switched_beside_it = "select count(estimated_ns) > 0 from kernels
        where call_id > (select call_id from kernels where name = 'waiting')";
    assert_eq!(run.rows(switched_beside_it), ["1"]);
    let outlasts = "select k.end_ns > r.end_ns from kernels k, ranges r where k.name = 'waiting'";
    assert_eq!(run.rows(outlasts), ["1"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_that_never_ends_is_given_up_so_that_records_do_not_pile_up() {
    let run = storm("endless").profile_unharmed(&["--no-probes", "--time-all"]);
    let timed = "select name, count(*), count(end_ns) > 0.99 * count(*) from kernels group by 1";
    assert_eq!(run.rows(timed), ["common,300000,1", "waiting,1,0"]);
    assert!(misplaced(&run) < 0.01);
    assert!(report(&run).contains("No GPU time for a kernel that outlasted"));
}

#[test]
#[ignore = "needs a GPU"]
fn another_threads_graphs_are_timed() {
    let run = storm("threads").profile_unharmed(&[]);
    let all = "select name, count(*), count(call_id) from kernels group by 1";
    assert_eq!(run.rows(all), ["common,150000,150000", "replayed,300,300"]);
    assert_eq!(run.rows("select count(end_ns) from kernels where name = 'replayed'"), ["300"]);
    assert_eq!(estimated_kernels(&run), ["common"]);
    assert!(misplaced(&run) < 0.01);
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_whose_times_change_are_all_timed() {
    let run = storm("ramps").profile_unharmed(&[]);
    assert_eq!(run.rows("select count(*), count(end_ns) from kernels"), ["300000,300000"]);
}

#[test]
#[ignore = "needs a GPU"]
fn totals_hold_whether_or_not_the_kernels_change_in_the_hush() {
    for kind in ["steady", "slower"] {
        let program = storm(kind);
        let [run, whole] = [&[][..], &["--time-all"]].map(|flags| program.profile_unharmed(flags));
        assert_eq!(estimated_kernels(&run), ["changing"]);
        let total = "select total(coalesce(end_ns - start_ns, estimated_ns)) from kernels";
        let ratio = run.number(total) / whole.number(total);
        assert!((0.9..1.1).contains(&ratio), "{kind}: {ratio}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_slow_launch_is_timed_or_else_shown_as_a_stall() {
    let run = storm("hidden").profile_unharmed(&[]);
    let is_timed = run.number("select max(end_ns - start_ns) from kernels") > 1e8;
    assert_ne!(is_timed, report(&run).contains("The GPU stalled for an estimated"));
    assert_eq!(run.rows("select kind from findings where kind = 'gpu_idle'"), [""; 0]);
}

#[test]
#[ignore = "needs a GPU"]
fn each_of_three_launches_of_5_ms_is_timed_or_else_shown_as_a_stall() {
    let run = storm("stalls").profile_unharmed(&["--no-probes"]);
    assert!(run.number("select count(estimated_ns) from kernels") > 1e5, "{}", report(&run));
    let slow = "select call_id - (select min(call_id) from kernels) as launch from kernels
            where end_ns - start_ns > 4e6
        union all select first_call_id - (select min(call_id) from kernels) from storm_stalls";
    let nearest = format!("select cast(round(launch / 20000.0) as int) from ({slow}) order by 1");
    assert_eq!(run.rows(&nearest), ["9", "11", "13"], "{}", report(&run));
    assert_eq!(run.rows("select * from storm_stalls where min_estimated_ns > 8e6"), [""; 0]);
}
