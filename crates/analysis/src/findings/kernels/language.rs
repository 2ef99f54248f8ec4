//! The language in whose words a finding about a kernel gives its advice.

use crate::findings::Evidence;
use crate::kernel::Kernel;
use crate::source::is_library;

/// How the kernels of `torch.compile` are named.
const INDUCTOR_PREFIXES: [&str; 5] =
    ["triton_poi_", "triton_red_", "triton_per_", "triton_tem_", "triton_for_"];

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Cuda,
    OpenAcc,
    Numba,
    Triton,
    /// A framework's compiler made the kernel, or it is a library's, so that nobody can edit it.
    Generated,
}

impl Language {
    pub fn of(kernel: &Kernel, evidence: &Evidence) -> Self {
        let files =
            || kernel.metrics.iter().flat_map(|it| it.lines.keys().flatten()).map(|it| &*it.file);
        let is_generated = match files().next() {
            Some(_) => files().all(is_library),
            None => evidence.dialect(kernel.process).makes_kernels(),
        };
        // Triton leaves its kernels' names as they are, and Numba mangles them.
        let is_mangled = kernel.name.contains("::");
        match () {
            _ if kernel.directive.is_some() => Self::OpenAcc,
            _ if is_generated || INDUCTOR_PREFIXES.iter().any(|it| kernel.name.starts_with(it)) => {
                Self::Generated
            }
            _ if files().any(|file| file.ends_with(".py")) && !is_mangled => Self::Triton,
            _ if files().any(|file| file.ends_with(".py")) => Self::Numba,
            _ => Self::Cuda,
        }
    }
}
