//! Fatbins, cubins and host binaries give their PTX, or errors.

#![no_main]

use warplens_ptx::extract::{self, cubin, fatbin};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for error in extract::all(bytes).into_iter().filter_map(Result::err) {
        assert!(error.offset <= bytes.len(), "{error} lies outside the file");
    }
    let _ = extract::matching(bytes, 90, 90);
    std::hint::black_box((fatbin::size(bytes), cubin::size(bytes), cubin::may_hold_ptx(bytes)));
    cubin::machine_code(bytes);
});
