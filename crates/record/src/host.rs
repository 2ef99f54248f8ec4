//! The name by which a recording knows this machine.

use std::ffi::CStr;

pub fn host_name() -> String {
    let mut host = [0u8; 256];
    // SAFETY: the buffer is writable, and its last byte stays zero.
    unsafe { libc::gethostname(host.as_mut_ptr().cast(), host.len() - 1) };
    CStr::from_bytes_until_nul(&host).unwrap_or_default().to_string_lossy().into()
}
