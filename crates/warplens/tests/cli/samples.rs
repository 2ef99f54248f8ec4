//! A recording of each format version, made on a GPU. If this fails, old recordings no longer open.

use warplens_testkit::repository;

use crate::{Sandbox, assert_has};

/// Of a CUDA program under four probes, an OpenACC program and an NVTX one.
#[test]
fn version_1_opens_whole() {
    let sandbox = Sandbox::new();
    // A copy, as a reader may add to a recording.
    for file in std::fs::read_dir(repository("crates/warplens/tests/cli/samples/version-1"))
        .unwrap()
        .flatten()
    {
        std::fs::copy(file.path(), sandbox.path(file.file_name())).unwrap();
    }
    for (view, rows) in [
        ("processes", 3),
        ("calls", 52),
        ("kernels", 5),
        ("copies", 14),
        ("memsets", 1),
        ("constructs", 8),
        ("data_motion", 8),
        ("kernel_metrics", 18),
        ("line_metrics", 18),
        ("ranges", 4),
        ("marks", 1),
        ("probe_values", 34),
        ("probe_records", 1),
    ] {
        let counted =
            sandbox.warplens(&["sql", ".", "--csv", &format!("select count(*) as n from {view}")]);
        assert_eq!(
            (counted.stdout, counted.stderr),
            (format!("n\n{rows}\n"), String::new()),
            "{view}"
        );
    }
    let report = sandbox.warplens(&["report", "."]).stdout;
    for part in [
        "heat.c:18  grid      implicit",
        "the first at fault.cu:9 in block 4, thread 210",
        "registered@storm",
        "24.9 µs",
    ] {
        assert_has(&report, part);
    }
}
