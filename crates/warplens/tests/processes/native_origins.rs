//! Native stacks, library calls and the driver's memory, on the emulator.

use std::process::Command;

use warplens_testkit::{cuda_home, succeed};

use crate::{Sandbox, assert_has, marked, source};

const NATIVE: &str = "origins/native.cu";

#[test]
fn each_call_and_each_kernel_of_a_graph_has_its_line_through_inlined_frames() {
    for optimisation in ["-O2", "-O0"] {
        let sandbox = Sandbox::new();
        sandbox.nvcc(NATIVE, "native", &["-g", optimisation]);
        let run = sandbox.run("warplens run --emulate -o out ./native");
        assert_eq!(run.stdout, "cudaErrorMemoryAllocation\n");
        // The lines are saved with the recording.
        std::fs::remove_file(sandbox.path("native")).unwrap();
        let counted = |marks: &[(&str, u32)]| {
            Vec::from_iter(
                marks.iter().map(|(mark, count)| format!("{},{count}", marked(NATIVE, mark))),
            )
        };

        let kernels = sandbox.rows("out", "select line, count(*) from kernel_sources group by 1");
        assert_eq!(
            kernels,
            counted(&[
                ("inlined", 100),
                ("template", 50),
                ("captured first", 3),
                ("captured second", 3)
            ])
        );
        let callers =
            "select f.line, count(*) from origins o join frames f using (process, stack_id)
                       where f.function = 'twice' group by 1";
        assert_eq!(
            sandbox.rows("out", callers),
            counted(&[("first", 50), ("second", 50), ("template", 50), ("wait", 50)])
        );

        let asleep = format!(
            "select sum(weight_ns) between 2e8 and 6e8 from samples join frames using (process, stack_id)
             where not running and function = 'nap' and line = {}",
            marked(NATIVE, "asleep")
        );
        assert_eq!(sandbox.rows("out", &asleep), ["1"]);
        assert_has(&run.stderr, "Out of memory");
        assert_has(
            &run.stderr,
            &format!("32.0 TiB  native.cu:{}  puts(", marked(NATIVE, "refused")),
        );
        assert_has(
            &run.stderr,
            &format!("100 MiB  native.cu:{}  cudaMalloc(", marked(NATIVE, "held")),
        );
    }
}

#[test]
fn fortran_and_rust_have_their_lines() {
    let library = cuda_home().join("lib");
    for (compiler, name) in [("gfortran", "origins/copies.f90"), ("rustc", "origins/allocates.rs")]
    {
        let sandbox = Sandbox::new();
        let mut command = Command::new(compiler);
        command.arg(source(name)).args(["-g", "-O", "-o"]).arg(sandbox.path("program"));
        succeed(command.arg("-L").arg(&library).arg("-lcudart"));
        assert_eq!(sandbox.run("warplens run --emulate -o out ./program").code, Some(0));
        let query = "select o.line, count(*) from origins o join frames using (process, stack_id) where function like '%prepare'";
        assert_eq!(sandbox.rows("out", query), [format!("{},1", marked(name, "allocated"))]);
    }
}

#[test]
fn the_outermost_call_of_a_library_has_its_sizes_and_operations() {
    let sandbox = Sandbox::new();
    for library in ["libcublas.so", "libcudnn.so"] {
        let define = if library == "libcublas.so" { "-DCUBLAS" } else { "-DCUDNN" };
        sandbox.nvcc("origins/cublas.cu", library, &["-shared", "-Xcompiler=-fPIC", define]);
    }
    let flags = format!(
        "-g -o program -L. -lcublas -lcudnn -Wl,-rpath,$ORIGIN -Wl,-rpath-link,{}",
        cuda_home().join("lib").display()
    );
    sandbox.compile("cc", "origins/libraries.c", &flags);
    let run = sandbox.run("warplens run --emulate -o out ./program");
    assert_eq!(
        sandbox.rows(
            "out",
            "select name, shapes, types, count, flops, bytes from operators order by line"
        ),
        [
            "cublasSgemm,\"[10,30] [30,20] [10,20]\",fp32 fp32 fp32,3,36000,13200",
            "cublasGemmStridedBatchedEx,\"[5,2,4] [4,3] [5,2,3]\",bf16 bf16 bf16,1,240,164",
            "cudnnBackendExecute,\"[2,3,8,8] [4,3,3,3] [2,4,6,6]\",fp16 fp16 fp16,1,15552,1560",
        ]
    );
    assert_has(&run.stderr, &format!("libraries.c:{}", marked("origins/libraries.c", "gemm")));
}
