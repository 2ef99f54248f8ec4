//! The agent prints nothing, so `WARPLENS_DEBUG` is where the causes of its failures go.

use crate::{Sandbox, assert_has};

fn with_caller() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("cc", "binding/driver.c", "-shared -fPIC -o libcuda.so.1");
    sandbox.compile("cc", "binding/caller.c", "-o caller -L. -l:libcuda.so.1 -Wl,-rpath,$ORIGIN");
    sandbox
}

/// Runs a shell script under warplens. The program in it must behave as it does bare.
fn run_script(sandbox: &Sandbox, script: &str, log: &str) {
    std::fs::write(sandbox.path("script"), script).unwrap();
    let mut command = sandbox.command("warplens run -q -o out --force sh script");
    let output = command.env("WARPLENS_DEBUG", sandbox.path(log)).output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout[..]),
        (Some(0), &b"total 7, same address 1\n"[..])
    );
}

fn log_of(script: &str) -> String {
    let sandbox = with_caller();
    run_script(&sandbox, script, "log");
    std::fs::read_to_string(sandbox.path("log")).unwrap()
}

#[test]
fn the_log_tells_what_was_hooked_and_where_it_was_recorded() {
    let log = log_of("./caller");
    for part in ["hooked 1 functions of", "libcuda.so.1", "recording into /", "is complete"] {
        assert_has(&log, part);
    }
    assert!(!log.contains("cannot"), "{log}");
}

#[test]
fn the_log_tells_why_a_process_was_not_recorded() {
    assert_has(&log_of("WARPLENS_SETTINGS=nonsense ./caller"), "it has no readable settings");
    let settings = r#"{"directory":"/no/such","exact":false,"probes":[],"kernels":[],"cupti":[]}"#;
    let log = log_of(&format!("WARPLENS_SETTINGS='{settings}' ./caller"));
    assert_has(&log, "cannot record into /no/such: ");
    assert_has(&log, "not found");
}

#[test]
fn a_log_that_cannot_be_written_harms_nothing() {
    let sandbox = with_caller();
    run_script(&sandbox, "./caller", "no/such/log");
    assert_eq!(sandbox.rows("out", "select count(*) from calls"), ["3"]);
}
