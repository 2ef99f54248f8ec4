//! `libaccnvtx.so` under an NVTX tool that shares no code with it.

use warplens_testkit::cuda_home;

use crate::Bench;

fn attach(bench: &mut Bench) {
    bench.write_files();
    let include = format!("-I{}", cuda_home().join("include").display());
    let collector = bench.library("collector.c", "collector.so", &[&include]);
    let library = bench.path("files/libaccnvtx.so");
    bench.environment = vec![("NVTX_INJECTION64_PATH", collector), ("ACC_PROFLIB", library)];
}

/// Each range's depth, colour and label. They must balance.
fn ranges(output: &str) -> Vec<&str> {
    let pushes: Vec<_> = output.lines().filter_map(|line| line.strip_prefix("push ")).collect();
    assert_eq!(output.matches("pop ").count(), pushes.len(), "{output}");
    assert!(!output.contains("pop -") && !output.contains("malformed"), "{output}");
    pushes
}

#[test]
fn gcc_s_constructs_get_lines_and_waits_show_when_preloaded() {
    let mut bench = Bench::offloaded("kinds.c", &[]);
    attach(&mut bench);
    let mut expected = bench.with_lines(&[
        "0 ffff0000 main:{region}",
        "1 ff00ff00 main:{kernels}",
        "1 ffff00ff main:{wait}",
        "1 ffff0000 main:{update}",
        "0 ff00ff00 main:{parallel}",
        "0 ffff0000 main:{unpaired}",
        "0 ffff0000 main:{last}",
    ]);
    bench.environment.push(("LD_PRELOAD", bench.path("files/libaccnvtx.so")));
    assert_eq!(ranges(&bench.bare()), expected);
    bench.environment.pop();
    expected.remove(2);
    assert_eq!(ranges(&bench.bare()), expected);
}

#[test]
fn another_runtime_s_labels_are_its_own() {
    let mut bench = Bench::runtime("runtime.c");
    attach(&mut bench);
    let output = bench.bare();
    let expected = [
        "0 ffff0000 solve:10",
        "1 ffffff00 solve:10",
        "0 ff00ff00 solve:10",
        "0 ffff00ff solve:14",
        "0 ffff0000 solve:15",
    ];
    assert_eq!(ranges(&output)[..5], expected);
}
