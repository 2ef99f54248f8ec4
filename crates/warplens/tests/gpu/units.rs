//! The counts of each unit's work, and a kernel's counts by origin and range.

use crate::profiled::{Program, line_of};

const FILE: &str = "emulated/units.cu";

#[test]
fn units_have_their_known_counts_and_metrics_divide_by_origin_and_range() {
    let run = Program::build(FILE, &["-cudart", "shared", "-g"]).profile(&["--emulate"]);
    let operations =
        ["fp32_operations", "fp64_operations", "widening_conversions", "narrowing_conversions"];
    assert_eq!(run.metrics("arithmetic", operations), [256, 128, 4, 0]);
    let global =
        ["global_atomic_operations", "global_atomic_float_operations", "global_atomic_collisions"];
    assert_eq!(run.metrics("collisions", global), [128, 128, 4 * 28]);
    let shared =
        ["shared_atomic_operations", "shared_atomic_float_operations", "shared_atomic_collisions"];
    assert_eq!(run.metrics("collisions", shared), [128, 0, 4 * 24]);
    assert_eq!(run.metrics("chase", ["global_load_requests", "global_load_round_trips"]), [12, 8]);

    let sectors = |columns: &str, view: &str| {
        let wanted = "kernel = 'strided' and metric = 'global_store_sectors'";
        run.rows(&format!(
            "select {columns}, launches, value from {view} where {wanted} order by 1"
        ))
    };
    let [dense, sparse] = ["// dense", "// sparse"].map(|mark| line_of(FILE, mark));
    assert_eq!(
        sectors("line", "origin_metrics"),
        [format!("{dense},50,800"), format!("{sparse},50,6400")]
    );
    assert_eq!(sectors("name", "range_metrics"), ["inner,50,6400", "step,100,7200"]);
}
