//! Tells the user's source from the headers of the system and of libraries.

const SYSTEM_PREFIXES: [&str; 4] = ["/usr/include/", "/usr/lib/gcc/", "/usr/local/cuda", "/rustc/"];
const HOST_LIBRARY_PARTS: [&str; 11] = [
    "/bin/../",
    "/include/cuda_",
    "/include/thrust/",
    "/include/cub/",
    "/include/cccl/",
    "/include/c++/",
    "/site-packages/",
    "/dist-packages/",
    "/.cargo/registry/",
    "/rustlib/src/",
    ".cudafe1.",
];

/// Whether a source file of host code is one that the user does not edit.
pub fn is_library_source(path: &str) -> bool {
    SYSTEM_PREFIXES.iter().any(|prefix| path.starts_with(prefix))
        || HOST_LIBRARY_PARTS.iter().any(|part| path.contains(part))
}
