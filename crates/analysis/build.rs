//! Counts the files of rules, so that a rule that is not listed fails to compile.

use std::path::Path;

const RULES: &str = "src/findings/rules";

fn main() -> std::io::Result<()> {
    let mut count = 0;
    for entry in std::fs::read_dir(RULES)? {
        let name = entry?.file_name();
        let name = name.to_string_lossy();
        count += usize::from(name.ends_with(".rs") && !name.starts_with('.') && name != "mod.rs");
    }
    let output = std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    println!("cargo::rerun-if-changed={RULES}");
    std::fs::write(Path::new(&output).join("rule_files.rs"), count.to_string())
}
