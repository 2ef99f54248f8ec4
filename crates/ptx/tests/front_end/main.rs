//! The front end on small texts. `warplens`'s corpus tests have real compilers' output.

mod analysis;
mod extract;
mod parse;
mod properties;
mod triton;

use warplens_ptx::{Function, Module};

const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

fn module(text: &str) -> Module {
    let parsed = warplens_ptx::parse(text).unwrap();
    assert_eq!(parsed.errors, []);
    parsed.module
}

/// A module with one kernel, whose body starts on line 6.
fn with_body(body: &str) -> String {
    format!(
        "{HEADER}.entry k() {{\n.reg .b32 %r<9>; .reg .b64 %rd<9>; .reg .pred %p<9>;\n{body}\n}}"
    )
}

fn kernel(body: &str) -> Function {
    module(&with_body(body)).kernels().next().unwrap().clone()
}
