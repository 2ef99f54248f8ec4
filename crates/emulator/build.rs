fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
    // `cuGetProcAddress` must hand out our own functions, even if another library wraps them.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
}
