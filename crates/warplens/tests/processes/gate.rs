//! The gate, and the word that all is well, on real recordings that measured less than they might.

use crate::{Finished, Sandbox, assert_has};

fn record(sandbox: &Sandbox, name: &str, arguments: &str) -> String {
    sandbox.run(&format!("warplens run --emulate --force -o {name} {arguments}")).stderr
}

fn gate(sandbox: &Sandbox, old: &str, new: &str) -> Finished {
    sandbox.run(&format!("warplens diff {old} {new} --fail-above 5"))
}

#[test]
fn the_gate_has_its_own_status_where_it_cannot_compare() {
    let sandbox = Sandbox::with_cuda("gated.cu", &[]);
    sandbox.nvcc("gated.cu", "no_ptx", &["-gencode=arch=compute_90,code=sm_90", "-O3"]);
    record(&sandbox, "good", "./gated 256 256 1");
    record(&sandbox, "strided", "./gated 256 256 8");
    assert_eq!(gate(&sandbox, "good", "good").code, Some(0));
    assert_eq!(gate(&sandbox, "good", "strided").code, Some(1));
    assert_eq!(gate(&sandbox, "good", "nowhere").code, Some(2));

    for arguments in [
        "--no-probes ./gated 256 256 8",
        "--kernels nothing ./gated 256 256 8",
        "--probe nan ./gated 256 256 8",
        "./no_ptx 256 256 8",
        "./gated 256 9999 8",
    ] {
        record(&sandbox, "blind", arguments);
        for old in ["good", "strided", "blind"] {
            let diff = gate(&sandbox, old, "blind");
            assert_eq!(diff.code, Some(2), "{old}, then {arguments}");
            assert!(!diff.stdout.contains("fixed"));
        }
    }
}

#[test]
fn the_same_work_on_far_fewer_threads_is_no_gain() {
    let sandbox = Sandbox::with_cuda("gated.cu", &[]);
    record(&sandbox, "parallel", "./gated 256 256 1");
    for serial in ["./gated 1 32 1", "./gated 1 1024 1"] {
        record(&sandbox, "serial", serial);
        let diff = gate(&sandbox, "parallel", "serial");
        assert_eq!(diff.code, Some(1));
        assert_has(&diff.stdout, "serial_instructions");
        assert_has(&diff.stdout, "\n0 better");
        assert_eq!(gate(&sandbox, "serial", "parallel").code, Some(0));
    }
    // These threads still fill the device.
    record(&sandbox, "coarse", "./gated 64 256 1");
    assert_eq!(gate(&sandbox, "parallel", "coarse").code, Some(0));
}

#[test]
fn a_report_without_findings_says_what_was_checked() {
    let sandbox = Sandbox::with_cuda("gated.cu", &[]);
    let report = record(&sandbox, "out", "./gated 256 256 1");
    assert_has(&report, "Checked, and found nothing: coalescing, bank conflicts, divergence");
    assert_has(&report, "Not checked, as there are no GPU times: idle time");
    for (flags, line) in [
        (
            "--probe nan",
            "the chosen probes do not count that: coalescing, bank conflicts, divergence,",
        ),
        (
            "--probe control",
            "the chosen probes do not count that: coalescing, bank conflicts, idle lanes,",
        ),
        ("--no-probes", "no kernel was probed: coalescing, bank conflicts, divergence,"),
    ] {
        let report = record(&sandbox, "out", &format!("{flags} ./gated 256 256 8"));
        assert_has(&report, &format!("Not checked, as {line}"));
        assert!(!report.contains("No findings"));
    }
}
