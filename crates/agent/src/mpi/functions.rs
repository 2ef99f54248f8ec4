//! The blocking functions, and a wrapper for each of their names.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::range::Range;

/// In every MPI these functions take at most twelve integers or pointers, and return an `int`.
/// Passing on more than one declares is harmless. An error handler may throw through them.
type Function = unsafe extern "C-unwind" fn(
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
) -> u32;

/// `MPI_X` and `PMPI_X`, and both with the `_c` of large counts.
const SPELLINGS: usize = 4;

macro_rules! functions {
    ($($name:ident)*) => {
        #[allow(non_camel_case_types)]
        enum Index { $($name,)* }

        pub const NAMES: &[&str] = &[$(concat!("MPI_", stringify!($name)),)*];

        static WRAPPERS: [[Function; SPELLINGS]; NAMES.len()] = [$([
            wrapper::<{ Index::$name as usize }, 0>,
            wrapper::<{ Index::$name as usize }, 1>,
            wrapper::<{ Index::$name as usize }, 2>,
            wrapper::<{ Index::$name as usize }, 3>,
        ],)*];
    };
}

functions! {
    Init Init_thread Finalize
    Send Bsend Rsend Ssend Recv Mrecv Sendrecv Sendrecv_replace Probe Mprobe
    Wait Waitall Waitany Waitsome
    Barrier Bcast Gather Gatherv Scatter Scatterv Allgather Allgatherv
    Alltoall Alltoallv Alltoallw Reduce Allreduce Reduce_scatter Reduce_scatter_block Scan Exscan
    Neighbor_allgather Neighbor_allgatherv Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw
    Comm_create Comm_create_group Comm_dup Comm_split Comm_split_type Intercomm_create
    Intercomm_merge Cart_create Cart_sub Dist_graph_create Dist_graph_create_adjacent
    Win_create Win_allocate Win_allocate_shared Win_free Win_fence Win_start Win_complete Win_wait
    Win_lock Win_lock_all Win_unlock Win_unlock_all Win_flush Win_flush_all
    File_open File_close File_sync File_read File_read_at File_read_all File_read_at_all
    File_write File_write_at File_write_all File_write_at_all
}

static TARGETS: [AtomicUsize; Symbol::COUNT] = [const { AtomicUsize::new(0) }; _];

#[derive(Clone, Copy)]
pub struct Symbol {
    /// An index into [`NAMES`].
    function: usize,
    spelling: usize,
}

impl Symbol {
    pub const COUNT: usize = NAMES.len() * SPELLINGS;

    pub fn named(symbol: &CStr) -> Option<Self> {
        let symbol = symbol.to_bytes();
        let (plain, is_profiling) = symbol.strip_prefix(b"P").map_or((symbol, 0), |rest| (rest, 1));
        if !plain.starts_with(b"MPI_") {
            return None;
        }
        let (name, is_large) = plain.strip_suffix(b"_c").map_or((plain, 0), |rest| (rest, 1));
        let function = NAMES.iter().position(|known| known.as_bytes() == name)?;
        Some(Self { function, spelling: 2 * is_large + is_profiling })
    }

    pub fn index(self) -> usize {
        self.function * SPELLINGS + self.spelling
    }

    /// The address of a function that records a call and passes it on to `target`.
    pub fn wrapper_for(self, target: usize) -> usize {
        TARGETS[self.index()].store(target, Ordering::Release);
        WRAPPERS[self.function][self.spelling] as usize
    }
}

unsafe extern "C-unwind" fn wrapper<const FUNCTION: usize, const SPELLING: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    h: usize,
    i: usize,
    j: usize,
    k: usize,
    l: usize,
) -> u32 {
    let symbol = Symbol { function: FUNCTION, spelling: SPELLING };
    // SAFETY: these are the program's arguments for this very function.
    unsafe { forward(symbol, [a, b, c, d, e, f, g, h, i, j, k, l]) }
}

/// # Safety
/// The symbol has a target, and the arguments are as its caller would give them.
#[inline(never)]
unsafe fn forward(symbol: Symbol, [a, b, c, d, e, f, g, h, i, j, k, l]: [usize; 12]) -> u32 {
    let target = TARGETS[symbol.index()].load(Ordering::Acquire);
    let _range = Range::open(symbol.function);
    // SAFETY: see above, and [`Function`].
    unsafe { std::mem::transmute::<usize, Function>(target)(a, b, c, d, e, f, g, h, i, j, k, l) }
}
