//! The framework in whose words a finding gives its advice.

use warplens_record::StackFrame;

use crate::graph::Graph;
use crate::trace::Trace;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// C, C++ or Fortran.
    Cuda,
    PyTorch,
    Jax,
    /// CuPy, Numba and the like.
    Python,
}

impl Dialect {
    /// Whether a kernel without a source line is the framework's own.
    pub fn makes_kernels(self) -> bool {
        matches!(self, Self::PyTorch | Self::Jax)
    }

    pub fn of(graph: &Graph) -> Self {
        Self::of_trace(graph.trace)
    }

    pub fn of_trace(trace: &Trace) -> Self {
        let is_jax = |frame: &StackFrame| matches!(*frame, StackFrame::Source { file: Some(it), .. } if trace.names.text(it).contains("/jax/_src/"));
        match () {
            _ if !trace.is_python() => Self::Cuda,
            _ if trace.uses_pytorch() => Self::PyTorch,
            _ if trace.stacks.stacks.values().any(|stack| is_jax(&stack.frame)) => Self::Jax,
            _ => Self::Python,
        }
    }
}
