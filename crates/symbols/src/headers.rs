//! Tells the user's source from the headers of the system and of libraries.

const SYSTEM_PREFIXES: [&str; 3] = ["/usr/include/", "/usr/lib/gcc/", "/usr/local/cuda"];

/// `library_parts` mark the headers of libraries that may be installed anywhere.
pub fn is_system_header(path: &str, library_parts: &[&str]) -> bool {
    SYSTEM_PREFIXES.iter().any(|prefix| path.starts_with(prefix))
        || library_parts.iter().any(|part| path.contains(part))
}
