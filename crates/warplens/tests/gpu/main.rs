//! Real programs on a real GPU of compute capability 9.0: `cargo test --test gpu -- --ignored`.
//! Those in `emulated`, and most in `annotations`, need none.

mod annotations;
mod callers;
mod collectives;
mod cost;
mod counters;
mod counts;
mod emulated;
mod facts;
mod graphs;
mod hazards;
mod identity;
mod mistakes;
mod openacc;
mod own_profilers;
mod probes;
mod profiled;
mod pytorch;
mod stacks;
mod steps;
mod storms;
mod timeline;
mod units;
mod walkthroughs;
mod windows;
