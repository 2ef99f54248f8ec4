//! `warplens-annotate`. The test runs its own binary again, as the annotated program.

use tracing_subscriber::layer::SubscriberExt;
use warplens_annotate::*;

use super::existing;
use super::header::{TASK_QUERY, TASK_STATES};

fn annotated_program() {
    name_thread("worker");
    mark!("before");
    start_capture();
    let step = 4;
    let outer = range!(color = palette(8), payload = -2, "step {step}");
    let sent = start_range!("sent");
    std::thread::spawn(move || drop(sent)).join().unwrap();
    mark!(payload = 0.5, "nul \0");
    drop(outer);

    let task = Task::new("stage", 3);
    drop((
        task.initializing(),
        task.waiting(5),
        task.executing(),
        task.waiting_for_memory(),
        task.shutting_down(),
    ));
    task.released_memory();

    tracing::subscriber::with_default(tracing_subscriber::registry().with(NvtxLayer), || {
        let (first, _second) =
            (tracing::info_span!("first").entered(), tracing::info_span!("second").entered());
        tracing::info!("event {step}");
        drop(first);
    });
    stop_capture();
    mark!("after");
}

#[test]
fn the_crate_emits_nvtx_only_when_a_tool_listens() {
    if is_attached() {
        return annotated_program();
    }
    let mut evaluations = 0;
    drop(range!("{}", {
        evaluations += 1;
        evaluations
    }));
    assert_eq!(evaluations, 0);

    let test = std::thread::current().name().unwrap().to_owned();
    let run = existing(std::env::current_exe().unwrap(), &["--exact", &test])
        .profile(&["--capture", "api"]);
    assert_eq!(
        run.rows("select name, color, payload from ranges where domain is null and end_ns order by end_ns"),
        ["sent,,", "step 4,4278190335,-2", "first,,", "second,,"]
    );
    assert_eq!(
        run.rows("select name, payload from marks order by time_ns"),
        ["nul \u{fffd},0.5", "3:Release,", "event 4,"]
    );
    assert_eq!(run.rows(TASK_QUERY), TASK_STATES);
    assert_eq!(run.rows("select name from threads"), ["worker"]);
}
