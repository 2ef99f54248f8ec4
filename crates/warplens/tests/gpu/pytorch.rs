//! Lines, operators and memory of PyTorch jobs, against PyTorch's own profiler; and cuBLAS from C++.

use std::collections::BTreeMap;

use crate::profiled::{Profiled, Program, line_of};
use crate::stacks::python;

const REFERENCE: &str = "pytorch/reference.py";
const FEATURES: &str = "pytorch/features.py";

/// A kernel's own name, which both profilers spell alike. PyTorch leaves the longest ones mangled.
fn own_name(kernel: &str) -> &str {
    let kernel = kernel.trim_start_matches("void ");
    let is_anonymous = |at: usize| kernel[at..].starts_with("(anonymous");
    let end = kernel.match_indices(['<', '(']).map(|it| it.0).find(|&at| !is_anonymous(at));
    match kernel[..end.unwrap_or(kernel.len())].rsplit("::").next().unwrap() {
        name if name.starts_with("_Z") && name.contains("6KernelI") => "Kernel",
        name => name,
    }
}

/// The profiler gives no sizes for single numbers, and other ones for lists.
fn plain_shapes(shapes: &str) -> String {
    let outside_lists = shapes.split(['(', ')']).step_by(2).flat_map(str::split_whitespace);
    outside_lists.filter(|&it| it != "[]").collect::<Vec<_>>().join(" ")
}

/// Sums the first field of each line by the others: an operator, its shapes, and perhaps a kernel.
fn totals<'a>(lines: impl Iterator<Item = &'a str>) -> BTreeMap<(String, String, String), u64> {
    let mut totals = BTreeMap::new();
    for line in lines {
        let fields: Vec<_> = line.trim_matches('"').split('\t').collect();
        let key = (
            fields[1].into(),
            plain_shapes(fields[2]),
            fields.get(3).map_or("", |it| own_name(it)).into(),
        );
        *totals.entry(key).or_default() += fields[0].parse::<u64>().unwrap();
    }
    totals
}

fn assert_agrees_with_pytorch(job: &str) {
    let reference =
        String::from_utf8(python(REFERENCE, &[job, "4", "profile"]).bare().stdout).unwrap();
    let run = python(REFERENCE, &[job, "4"]).profile(&[]);
    let printed = String::from_utf8_lossy(&run.output.stdout);
    let field = |text: &str, name| {
        text.lines().find_map(|line| line.strip_prefix(name)).unwrap().to_string()
    };
    assert_eq!(field(&printed, "result "), field(&reference, "result "));
    assert_eq!(run.rows("select max(total_bytes) from memory_holders"), [field(&printed, "peak ")]);

    let attributed =
        "select sum((end_ns - start_ns) * (file like '%.py' and operator like 'aten::%'))
                             >= 0.99 * sum(end_ns - start_ns) as holds from kernel_sources";
    assert_eq!(run.rows(attributed), ["1"]);
    let theirs = |kind| totals(reference.lines().filter_map(|line| line.strip_prefix(kind)));
    let ours = |query| totals(run.rows(query).iter().map(String::as_str));
    assert_eq!(
        ours("select concat_ws(char(9), 1, operator, shapes, kernel) from kernel_sources"),
        theirs("kernel\t")
    );
    let operations =
        ours("select concat_ws(char(9), flops, name, shapes) from operators where flops");
    for ((name, shapes, kernel), expected) in theirs("operations\t") {
        let name = name.replace("conv2d", "cudnn_convolution");
        assert_eq!(
            operations.get(&(name.clone(), shapes.clone(), kernel)),
            Some(&expected),
            "{name} {shapes}"
        );
    }
}

macro_rules! agrees {
    ($($job:ident)*) => {$(
        #[test]
        #[ignore = "needs a GPU and PyTorch"]
        fn $job() {
            assert_agrees_with_pytorch(stringify!($job));
        }
    )*};
}
agrees!(fp32 ragged layout unfused sync loader churn strided gpt2 resnet);

fn lines_of(run: &Profiled, condition: &str) -> Vec<String> {
    run.rows(&format!(
        "select distinct line from kernel_sources where file like '%features.py' and {condition}"
    ))
}

fn line(mark: &str) -> [String; 1] {
    [line_of(FEATURES, &format!("# {mark}")).to_string()]
}

#[test]
#[ignore = "needs a GPU and PyTorch"]
fn compiled_kernels_lead_to_the_lines_that_they_were_made_from() {
    let run = python(FEATURES, &["compiled"]).profile(&[]);
    for backward in [0, 1] {
        assert_eq!(
            lines_of(&run, &format!("kernel like 'triton%' and backward = {backward}")),
            line("activation")
        );
        assert_eq!(
            lines_of(&run, &format!("operator = 'aten::mm' and backward = {backward}")),
            line("product")
        );
    }
}

#[test]
#[ignore = "needs a GPU and PyTorch"]
fn replayed_kernels_keep_their_lines_and_operators() {
    let run = python(FEATURES, &["graph"]).profile(&[]);
    let query = "select line, count from operators where name = 'aten::mm'";
    assert_eq!(run.rows(query), [format!("{},21", line("product")[0])]);
}

#[test]
#[ignore = "needs a GPU and PyTorch"]
fn a_backward_kernel_has_its_forward_line_and_counts_in_the_callers_range() {
    let run = python(FEATURES, &["ranges"]).profile(&[]);
    assert_eq!(lines_of(&run, "operator = 'aten::tanh_backward'"), line("activation"));
    // The caller itself launches one kernel each time, to make the first gradient.
    let query = "select sum(launches) - (select sum(backward) from kernel_sources) from ranges where name = 'backward'";
    assert_eq!(run.rows(query), ["5"]);
}

#[test]
#[ignore = "needs a GPU and PyTorch"]
fn running_out_of_memory_names_the_request_and_the_holders() {
    let run = python(FEATURES, &["overflow"]).profile(&[]);
    let query =
        "select occasion, line from memory_holders where bytes >= 16 << 30 and occasion != 'peak'";
    assert_eq!(
        run.rows(query),
        ["out_of_memory", "refused"].map(|it| format!("{it},{}", line("kept")[0]))
    );
}

#[test]
#[ignore = "needs a GPU and cuBLAS"]
fn cublas_calls_from_cpp_have_their_sizes() {
    let run =
        Program::build("libraries.cu", &["-g", "-lcublas", "-lcublasLt"]).profile_unharmed(&[]);
    assert_eq!(
        run.rows(
            "select name, shapes, count, flops / count, bound_by from operators order by line"
        ),
        [("cublasSgemm", 10), ("cublasLtMatmul", 1)].map(|(name, count)| format!(
            "{name},\"[4096,1024] [1024,2048] [4096,2048]\",{count},17179869184,arithmetic"
        ))
    );
}
