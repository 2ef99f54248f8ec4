//! The driver's calls are seen however a program is bound to them, and never seem to be there when
//! they are not.

use crate::Sandbox;

const CALLS: &str = "select count(*) from calls where name = 'cuCtxSetLimit'";
const LINKED: &str = "-L. -l:libcuda.so.1 -Wl,-rpath,$ORIGIN";

fn with_driver(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let flags = format!("-shared -fPIC -o libcuda.so.1 -Wl,-soname,libcuda.so.1 {flags}");
    sandbox.compile("cc", "binding/driver.c", flags.trim());
    sandbox.compile("cc", "binding/loader.c", "-o loader");
    sandbox
}

fn build_library(sandbox: &Sandbox, flags: &str) {
    let flags = format!("-shared -fPIC -o caller.so {LINKED} {flags}");
    sandbox.compile("cc", "binding/caller.c", flags.trim());
}

/// The program prints what it does bare, and that many of its calls are recorded.
#[track_caller]
fn assert_calls(sandbox: &Sandbox, program: &str, calls: u32) {
    let bare = sandbox.run(program);
    let run = sandbox.run(&format!("warplens run -q -o out --force -- {program}"));
    assert_eq!((bare.code, run.code, run.stdout), (Some(0), Some(0), bare.stdout), "{program}");
    assert_eq!(sandbox.rows("out", CALLS), [calls.to_string()], "{program}");
}

#[test]
fn a_program_that_looks_for_cuda_or_cupti_finds_only_what_is_there() {
    let sandbox = Sandbox::new();
    sandbox.compile("cc", "binding/weak.c", "-o weak");
    assert_eq!(sandbox.run("warplens run -q ./weak").stdout, "no CUDA\nno CUPTI\n");

    let agent = sandbox.run("warplens run -q printenv LD_PRELOAD").stdout;
    let exports = sandbox.run(&format!("nm -D --defined-only -j {}", agent.trim())).stdout;
    assert!(exports.lines().any(|name| name == "InitializeInjectionNvtx2"));
    let is_foreign = |name: &&str| {
        ["cu", "MPI", "PMPI", "GOACC", "GOMP", "acc_copy", "acc_wait"]
            .iter()
            .any(|it| name.starts_with(it))
    };
    assert_eq!(exports.lines().find(is_foreign), None);
}

#[test]
fn a_program_may_be_linked_with_the_driver_in_any_way() {
    let sandbox = with_driver("");
    for flags in [
        "-Wl,-z,lazy",
        "-Wl,-z,now,-z,relro",
        "-fno-plt",
        "-fno-pic -no-pie -Wl,--hash-style=sysv",
        "-fno-pic -no-pie -Wl,-z,now",
        "-pg -rdynamic -Wl,-z,now",
    ] {
        sandbox.compile("cc", "binding/caller.c", &format!("-o caller {LINKED} {flags}"));
        assert_calls(&sandbox, "./caller", 3);
    }
}

#[test]
fn a_library_may_be_opened_in_any_scope_before_or_after_the_driver() {
    let sandbox = with_driver("");
    sandbox.compile("cc", "binding/loader.c", "-o gprof -pg -rdynamic");
    for flags in ["-Wl,-z,lazy", "-nostartfiles -fno-plt"] {
        build_library(&sandbox, flags);
        for how in ["", "now ", "deep ", "./libcuda.so.1 ", "./libcuda.so.1 now deep "] {
            assert_calls(&sandbox, &format!("./loader {how}./caller.so main"), 3);
        }
        assert_calls(&sandbox, "./gprof now ./caller.so main", 3);
    }
}

#[test]
fn a_driver_without_start_up_code_is_found_by_its_first_lookup() {
    assert_calls(&with_driver("-nostartfiles"), "./loader ./libcuda.so.1 dlsym", 1);
}

#[test]
fn the_driver_may_be_closed_and_opened_again() {
    let steps = " ./libcuda.so.1 close".repeat(5000);
    assert_calls(&with_driver(""), &format!("./loader{steps} ./libcuda.so.1 dlsym"), 1);
}

#[test]
fn the_drivers_symbols_may_share_a_page_with_code_that_must_not_be_writable() {
    let sandbox = with_driver("-Wl,-z,noseparate-code");
    assert_calls(&sandbox, "./loader ./libcuda.so.1 dlsym", 1);
    assert_calls(&sandbox, "./loader hardened ./libcuda.so.1 dlsym", 1);
}

#[test]
fn another_interposer_still_sees_every_call() {
    let sandbox = with_driver("");
    sandbox.compile("cc", "binding/caller.c", &format!("-o caller {LINKED}"));
    sandbox.compile("cc", "binding/interposer.c", "-shared -fPIC -o other.so");
    for order in ["./other.so:$LD_PRELOAD", "$LD_PRELOAD:./other.so"] {
        std::fs::write(sandbox.path("script"), format!("LD_PRELOAD={order} exec ./caller"))
            .unwrap();
        assert_eq!(sandbox.run("sh script").stdout.matches("the other tool").count(), 3);
        assert_calls(&sandbox, "sh script", 3);
    }
}
