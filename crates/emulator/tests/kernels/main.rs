//! The interpreter on PTX. The driver and runtime APIs are tested through `warplens run --emulate`.

mod generator;
mod instructions;
mod weaving;
mod toolchain {
    pub fn find(name: &str) -> Option<String> {
        Some(name.into())
    }
}
