//! What makes Python's GPU stacks hand the driver their PTX. The user's own settings win.

use std::env;
use std::process::Command;

const XLA_LINES: &str = "--xla_gpu_generate_line_info";

pub fn keep_cupy_ptx(command: &mut Command) {
    if env::var_os("CUPY_COMPILE_WITH_PTX").is_none() {
        command.env("CUPY_COMPILE_WITH_PTX", "1");
    }
}

/// This is not for a default run. A program that gives `XLA_FLAGS` a default of its own would find it
/// taken, and every kernel that XLA's autotuner tries would have to be compiled again.
pub fn keep_jax_ptx(command: &mut Command) {
    let mut flags = env::var_os("XLA_FLAGS").unwrap_or_default();
    if !flags.to_string_lossy().contains(XLA_LINES) {
        flags.push(format!(" {XLA_LINES}=true"));
        command.env("XLA_FLAGS", flags);
    }
}
