//! Programs built by the real compilers, under `warplens run --emulate`.

use std::process::Command;

use tempfile::TempDir;
use warplens_testkit::{cuda_home, cuda_tool, openacc, repository, succeed};

use crate::counts::check_patterns;
use crate::profiled::{Profiled, Program, line_of, source};

const EXACT: [&str; 2] = ["--emulate", "--exact"];

fn build(name: &str, flags: &[&str]) -> Program {
    Program::build(name, &[&["-cudart", "shared"], flags].concat())
}

fn offloaded(name: &str, flags: &[&str]) -> Program {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("program");
    openacc("gcc", &source(name), &path, flags);
    Program::new(directory, path, Vec::new())
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

/// The program checks its own results: bare, with every block probed, and with a sample.
fn passes_its_checks(name: &str, flags: &[&str], output: &str) -> Profiled {
    let program = build(&format!("emulated/{name}"), flags);
    let runs = [&["--emulate", "--no-probes"][..], &["--emulate"], &EXACT]
        .map(|flags| program.profile(flags));
    runs.iter().for_each(|run| assert_eq!(text(&run.output.stdout), output));
    let [.., exact] = runs;
    exact
}

#[test]
fn patterns_give_the_checksums_and_counts_of_a_gpu_and_no_times() {
    let run = build("patterns.cu", &[]).profile(&EXACT);
    check_patterns(&run);

    let report = text(&run.output.stderr);
    assert!(report.starts_with("program   emulated   12 launches"));
    assert!(!report.contains("\nProbes"), "a default metric is shown as a probe's");
    assert!(report.contains("1. Uncoalesced load in stride32"));
    assert!(![" ns", " µs", " ms", " s ", "regs", "busy"].iter().any(|time| report.contains(time)));
    let figures = "count(start_ns), count(end_ns), count(registers), count(resident_blocks)";
    assert_eq!(run.rows(&format!("select {figures} from kernels")), ["0,0,0,0"]);
    assert_eq!(run.rows("select count(saving_ns) from findings"), ["0"]);
}

#[test]
fn openacc_offloads_through_gcc_s_plugin() {
    let run = Program { arguments: vec!["2".into()], ..offloaded("heat.c", &[]) }.profile(&EXACT);
    // The hot edge holds 204800; two steps spread 43.75 from each of its 2046 inner cells, less
    // 6.25 at either end.
    assert!(text(&run.output.stdout).starts_with("heat 294300.000000 after 2 steps"));
    // Two steps of two loops, each of which copies two grids.
    let grids = "select direction, count(*) from copies where bytes >= 2048 * 2048 * 8 group by 1";
    assert_eq!(run.rows(grids), ["to_device,8", "to_host,8"]);
    let stores =
        "select line from line_metrics where metric = 'global_store_requests' and value > 0";
    let lines =
        ["0.25 * (grid", "grid[y][x] = next"].map(|text| line_of("heat.c", text).to_string());
    assert_eq!(run.rows(&format!("{stores} order by line")), lines);
}

#[test]
fn gcc_s_linked_device_runtime_works() {
    // GCC offloads one model at a time; the other's loop runs on the host.
    for flags in [&[][..], &["-fno-openacc", "-fopenmp"]] {
        let run = offloaded("emulated/offload.c", flags).profile(&EXACT);
        assert_eq!(text(&run.output.stdout), "OpenACC 4498500\nOpenMP 4498500\n");
        assert_eq!(run.rows("select count(*) from kernels"), ["1"]);
    }
}

#[test]
fn the_runtime_api() {
    let output = "thread 0  1.50 10000000000 x%\nthread 1  1.50 10000000000 x%\nok\n";
    for flags in [&[][..], &["-G"], &["-rdc=true", "--default-stream=per-thread"]] {
        let run = passes_its_checks("runtime.cu", flags, output);
        assert_eq!(run.metrics("reverse(int*)", ["shared_load_wavefronts"]), [8 * 4]);
    }
}

/// The emulator stands in for `-lcuda`, which a machine without a GPU lacks.
const LINK_DRIVER: [&str; 2] = ["-Xlinker", env!("WARPLENS_EMULATOR")];

#[test]
fn pools_and_virtual_memory() {
    let run = passes_its_checks("allocators.cu", &LINK_DRIVER, "ok\n");
    assert_eq!(run.metrics("count(int*)", ["global_store_requests"]), [4]);
}

#[test]
fn several_devices_are_kept_apart_and_can_be_hidden() {
    let mut program = build("emulated/devices.cu", &LINK_DRIVER);
    assert_eq!(text(&program.profile(&EXACT).output.stdout), "cudaSuccess, 1: 0\n");

    let four = [&EXACT[..], &["--emulated-devices", "4"]].concat();
    let run = program.profile(&four);
    assert_eq!(text(&run.output.stdout), "cudaSuccess, 4: 0 1 2 3\n");
    assert_eq!(run.metrics("add(int*, int)", ["global_store_requests"]), [3]);
    assert_eq!(run.rows("select bytes from copies where direction = 'peer'"), ["128"]);

    for (visible, output) in [
        ("3,1,7,0", "cudaSuccess, 2: 3 1\n"),
        ("GPU-02", "cudaSuccess, 1: 2\n"),
        ("", "cudaErrorNoDevice, 0:\n"),
    ] {
        program.variables = vec![("CUDA_VISIBLE_DEVICES", visible.into())];
        let run = program.profile(&four);
        assert_eq!(text(&run.output.stdout), output);
        assert_eq!(text(&run.output.stderr).contains("hides every emulated"), visible.is_empty());
    }
}

#[test]
fn threads_that_work_together() {
    for flags in [&[][..], &["-G"]] {
        passes_its_checks("threads.cu", flags, "ok\n");
    }
}

#[test]
fn mathematical_functions_and_half_precision() {
    for flags in [&[][..], &["-G"]] {
        passes_its_checks("numbers.cu", flags, "ok\n");
    }
}

#[test]
fn thrust_and_cub() {
    assert_eq!(passes_its_checks("libraries.cu", &[], "ok\n").unprobed_kernels(), [""; 0]);
}

#[test]
fn a_faulty_kernel_gives_a_cuda_error_and_its_line() {
    let mut program = build("emulated/faults.cu", &[]);
    for (kernel, error, message, code) in [
        ("overrun", "IllegalAddress", "4 bytes of global memory", "data[threadIdx.x] = 1"),
        ("overrun_shared", "IllegalAddress", "4 bytes of shared memory", "tile[threadIdx.x] ="),
        ("misaligned", "MisalignedAddress", "misaligned access", "(data) + 2"),
        ("deadlock", "LaunchTimeout", "a barrier can never complete", "bar.sync"),
        ("texture", "NotSupported", "does not support `tex.1d.v4.s32.s32`", "tex1Dfetch"),
        ("asserts", "Assert", "`threadIdx.x < 63` failed", "assert(threadIdx"),
    ] {
        program.arguments = vec![kernel.into()];
        let output = program.profile(&EXACT).output;
        assert_eq!(text(&output.stdout), format!("cudaError{error}\n"));
        let place = format!("faults.cu:{}\n", line_of("emulated/faults.cu", code));
        assert!(
            [message, &place].iter().all(|part| text(&output.stderr).contains(part)),
            "{kernel}"
        );
    }
    program.arguments = vec!["array".into()];
    let output = program.profile(&EXACT).output;
    assert_eq!(text(&output.stdout), "cudaErrorNotSupported\n");
    assert!(text(&output.stderr).contains("`cudaFreeArray`"));
}

#[test]
fn a_build_that_cannot_be_emulated_is_told_the_flag() {
    for (flags, fix) in [
        (&[][..], "`nvcc -cudart shared`"),
        (&["-cudart=shared", "-gencode=arch=compute_90,code=sm_90"], "code=compute_90`"),
    ] {
        let output = Program::build("patterns.cu", flags).profile(&EXACT).output;
        assert!(text(&output.stderr).contains(fix), "{fix}");
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
fn the_demo_finds_each_flaw_on_its_line() {
    let directory = TempDir::new().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_warplens"));
    command.arg("demo").current_dir(&directory).env("XDG_CACHE_HOME", directory.path());
    let output = succeed(command.env("PATH", "/usr/bin:/bin"));
    let report = text(&output.stderr);
    for part in [
        "Uncoalesced store in transpose_naive",
        "kernels.cu:8  out[x * side + y]",
        "in transpose_tiled",
        "kernels.cu:17  out[(left + ty)",
        "in collatz",
    ] {
        assert!(report.contains(part), "no `{part}` in:\n{report}");
    }
    assert!(!report.contains("in transpose_padded"));
    let checksums: Vec<_> = text(&output.stdout).split_whitespace().skip(1).step_by(2).collect();
    assert!(checksums[0] == checksums[1] && checksums[0] == checksums[3], "the transposes differ");
}

#[test]
fn the_demo_s_ptx_is_current_and_assembles() {
    let demo = repository("crates/warplens/demo");
    let path = format!("{}:{}", cuda_home().join("bin").display(), env!("PATH"));
    let printed = succeed(Command::new(demo.join("print-ptx")).env("PATH", path)).stdout;
    let is_current = printed == std::fs::read(demo.join("kernels.ptx")).unwrap();
    assert!(is_current, "run `./print-ptx > kernels.ptx` in {}", demo.display());
    succeed(
        cuda_tool("ptxas").args(["-arch=sm_90", "-o", "/dev/null"]).arg(demo.join("kernels.ptx")),
    );
}
