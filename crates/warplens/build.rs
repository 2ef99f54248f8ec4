//! Builds the libraries that `src/embedded.rs` includes. Cargo cannot yet depend on a `cdylib`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each package, and the variable that receives its library's path.
const LIBRARIES: &[(&str, &str)] = &[
    ("warplens-accnvtx", "WARPLENS_ACCNVTX"),
    ("warplens-accprof", "WARPLENS_ACCPROF"),
    ("warplens-agent", "WARPLENS_AGENT"),
    ("warplens-emulator", "WARPLENS_EMULATOR"),
];
const RUNTIMES: [&str; 2] = ["libcudart.so.12", "libcudart.so.13"];

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}")).into()
}

fn main() {
    let (out, target) = (variable("OUT_DIR"), variable("TARGET"));
    // Beside the profiles' directories, so that every profile, and clippy, share one build.
    let build = out.ancestors().nth(4).unwrap_or(&out).join("embedded");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--release", "--lib", "--target"])
        .arg(&target)
        .arg("--target-dir")
        .arg(&build)
        .args(LIBRARIES.iter().flat_map(|(package, _)| ["--package", package]))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("Cargo can be started");
    assert!(status.success(), "the embedded libraries did not build");

    for (package, variable) in LIBRARIES {
        let library = build
            .join(&target)
            .join("release")
            .join(format!("lib{}.so", package.replace('-', "_")));
        println!("cargo::rustc-env={variable}={}", library.display());
        watch_sources(&library.with_extension("d"));
    }
    let emulator = build.join(&target).join("release/libwarplens_emulator.so");
    RUNTIMES.iter().for_each(|name| link_runtime(&out, name, &emulator));
    println!("cargo::rerun-if-changed=../../Cargo.lock");
}

/// An empty library that depends on the emulator, and defines the symbol version that programs ask
/// of this runtime. A Rust library cannot define one.
fn link_runtime(out: &Path, name: &str, emulator: &Path) {
    std::fs::write(out.join("version.map"), format!("{name} {{}};")).expect("OUT_DIR is writable");
    let status = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-nostdlib", "-o", name])
        .arg(format!("-Wl,-soname,{name},--version-script=version.map,--no-as-needed"))
        .arg(emulator)
        .current_dir(out)
        .status()
        .expect("the linker can be started");
    assert!(status.success(), "{name} did not link");
}

/// The file is a Makefile rule that lists every source of a library.
fn watch_sources(rule: &Path) {
    let rule = std::fs::read_to_string(rule).expect("Cargo writes a library's dependencies");
    for source in rule.replace("\\ ", "\0").split_whitespace().skip(1) {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
}
