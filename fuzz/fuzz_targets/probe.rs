//! Any text is a probe, a Lynx configuration or a mistake, and a probe weaves into PTX that parses.

#![no_main]

use std::sync::LazyLock;

use warplens_probe::{Configuration, Options, Probe, weave};
use warplens_ptx::{Module, parse};

/// Has one site of each common kind.
const KERNEL: &str = r#".version 8.0
.target sm_90
.address_size 64
.entry k(.param .u64 data) {
  .reg .b32 %r<3>; .reg .b64 %rd<2>; .reg .f32 %f<2>; .reg .pred %p;
  .shared .b32 tile[32];
  ld.param.u64 %rd1, [data];
again:
  .loc 1 2 0
  ld.global.f32 %f1, [%rd1];
  mul.f32 %f1, %f1, %f1;
  st.shared.f32 [tile], %f1;
  bar.sync 0;
  atom.add.u32 %r1, [%rd1], 1;
  setp.lt.u32 %p, %r1, 4;
  @%p bra again;
  ret;
}
.file 1 "k.cu"
"#;

static MODULE: LazyLock<Module> = LazyLock::new(|| parse(KERNEL).unwrap().module);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let source = String::from_utf8_lossy(bytes);
    let _ = Configuration::parse("configure.lynx", &source);
    let Ok(probe) = Probe::compile("fuzz.probe", &source) else { return };
    let mut module = MODULE.clone();
    let options = Options { unoptimised: bytes.len() % 2 == 1, ..Options::default() };
    if weave(&mut module, &[probe], options).is_ok() {
        assert_eq!(parse(&module.to_string()).unwrap().errors, []);
    }
});
