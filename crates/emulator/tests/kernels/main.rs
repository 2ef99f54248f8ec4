//! The interpreter on PTX. The driver and runtime APIs are tested through `warplens run --emulate`.

mod generator;
mod instructions;
mod walks;
mod weaving;
