//! Provides the file that `src/embedded.rs` includes as the agent.

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    let agent = PathBuf::from(env::var_os("OUT_DIR").expect("set by Cargo")).join("agent.so");
    fs::write(&agent, []).expect("OUT_DIR is writable");
    println!("cargo::rustc-env=WARPLENS_AGENT={}", agent.display());
    println!("cargo::rerun-if-changed=build.rs");
}
