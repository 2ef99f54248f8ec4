//! Real programs on a real GPU of compute capability 9.0: `cargo test --test gpu -- --ignored`.

mod counts;
mod identity;
mod profiled;
mod timeline;
