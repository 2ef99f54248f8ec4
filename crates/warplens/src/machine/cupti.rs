//! Finds CUPTI, which gives kernels and copies their times.

use std::collections::HashSet;
use std::env;
use std::ffi::c_int;
use std::path::{Path, PathBuf};

use libloading::Library;

const SONAMES: [&str; 2] = ["libcupti.so.13", "libcupti.so.12"];
const IN_TOOLKIT: [&str; 4] = ["lib64", "extras/CUPTI/lib64", "targets/*/lib", "lib"];
const IN_PYTHON: [&str; 2] =
    ["lib*/python3*/*-packages/nvidia/cu13/lib", "lib*/python3*/*-packages/nvidia/cuda_cupti/lib"];

/// Libraries to try, best first. The last are bare names, for the dynamic loader to find.
pub fn candidates() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).and_then(|path| std::path::absolute(path).ok());
    let prefix = |program: PathBuf| Some(program.parent()?.parent()?.to_path_buf());
    let (mut libraries, mut directories) = (Vec::new(), Vec::new());
    match variable("WARPLENS_CUPTI") {
        Some(directory) if directory.is_dir() => directories.push(directory),
        file => libraries.extend(file),
    }

    let nvcc = which::which("nvcc").ok().and_then(|nvcc| prefix(nvcc.canonicalize().ok()?));
    let toolkits = [variable("CUDA_HOME"), variable("CUDA_PATH"), nvcc].into_iter().flatten();
    for toolkit in toolkits.chain(below(Path::new("/usr/local"), &["cuda*"])) {
        directories.extend(below(&toolkit, &IN_TOOLKIT));
    }
    // Links are not followed: a virtual environment's `python` is one. If pip installed warplens,
    // it lies in a `bin` of its own environment, which need not be the active one.
    let pythons = ["python3", "python"].map(|name| which::which(name).ok());
    for program in pythons.into_iter().chain([env::current_exe().ok()]).flatten() {
        directories.extend(prefix(program).iter().flat_map(|root| below(root, &IN_PYTHON)));
    }
    directories.extend(variable("CONDA_PREFIX").iter().flat_map(|conda| below(conda, &IN_TOOLKIT)));

    let files = directories.iter().flat_map(|directory| SONAMES.map(|name| directory.join(name)));
    let mut seen = HashSet::new();
    libraries.extend(files.filter(|file| file.canonicalize().is_ok_and(|real| seen.insert(real))));
    libraries.extend(SONAMES.map(PathBuf::from));
    // The settings travel as JSON, which holds only UTF-8.
    libraries.retain(|library| library.to_str().is_some());
    libraries
}

fn below(root: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(&root.to_string_lossy());
    let matches =
        patterns.iter().filter_map(|pattern| glob::glob(&format!("{root}/{pattern}")).ok());
    matches.flatten().flatten().collect()
}

/// The major version of CUDA that the library belongs to, if it loads.
pub fn cuda_major(path: &Path) -> Option<u32> {
    let mut version = 0;
    // SAFETY: the agent would load the same library; the signature is that of `cupti_version.h`.
    let status = unsafe {
        let library = std::mem::ManuallyDrop::new(Library::new(path).ok()?);
        library.get::<unsafe extern "C" fn(*mut u32) -> c_int>(b"cuptiGetVersion").ok()?(
            &mut version,
        )
    };
    // Versions count up from 18 through CUDA 12, and from CUDA 13 on read as 130000.
    (status == 0 && version >= 18).then_some((version / 10_000).max(12))
}
