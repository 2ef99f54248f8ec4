//! Redirects the imports of each binary as it is loaded.

use std::sync::atomic::{AtomicU64, Ordering};

use super::binary::{self, Binary};
use crate::guest;

/// Gets all loaded binaries, and the new ones among them.
type Redirect = fn(&[Binary], &[Binary]);

/// Each applies once a library whose name starts so is loaded.
const LIBRARIES: [(&[u8], Redirect); 2] = [
    (b"libmpi", crate::mpi::redirect_calls),
    (b"libcuda.so", crate::cuda::unknown::redirect_calls),
];

/// The start-up code of every binary calls this, if anything defines it, once the binary is
/// relocated and before its constructors run. Wrapping `dlopen` would change where that searches.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let loads = binary::loads();
    let new = loads.saturating_sub(SEEN.swap(loads, Ordering::Relaxed)) as usize;
    if new == 0 {
        return;
    }
    crate::motion::sharing::look_for_networks();
    for (library, redirect) in LIBRARIES {
        if binary::any_is_named(|name| name.starts_with(library)) {
            let redirect = || {
                let all = binary::loaded();
                redirect(&all, &all[all.len().saturating_sub(new)..]);
            };
            // The agent itself may be loading a library, and is then inside already.
            guest::outside(|| guest::enter(|| _ = std::panic::catch_unwind(redirect)));
        }
    }
}
