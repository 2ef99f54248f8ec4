//! CUPTI's buffers. Full ones wait for the agent's thread, as CUPTI's own is woken by the program's
//! launches and may be taking turns with them on one core.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;
use warplens_record::Event;

use super::steadiness::Steadiness;
use super::{API, records};
use crate::interpose::{as_agent, calls_so_far};
use crate::session::Session;

const BUFFER_BYTES: usize = 1 << 20;
const MAX_QUEUED: usize = 8;
const MAX_LENT: usize = 32;
/// More calls than a program can be ahead of its device.
const MAX_CALLS_AHEAD: u64 = 4096;

/// Each one's address, and how many of its bytes hold records.
static QUEUE: Mutex<VecDeque<(usize, usize)>> = Mutex::new(VecDeque::new());
static IS_QUEUEING: AtomicBool = AtomicBool::new(true);
static ARE_KERNELS_STEADY: AtomicBool = AtomicBool::new(false);
/// How many CUPTI has, and how many calls had been made when it last gave one back.
static LENT: AtomicUsize = AtomicUsize::new(0);
static CALLS_AT_RETURN: AtomicU64 = AtomicU64::new(0);

/// CUPTI returns them in order, so one kernel that never ends has all later ones pile up.
pub fn are_piling_up() -> bool {
    LENT.load(Ordering::Relaxed) > MAX_LENT
        && calls_so_far() > CALLS_AT_RETURN.load(Ordering::Relaxed) + MAX_CALLS_AHEAD
}

/// By the buffers read so far.
#[inline]
pub fn are_kernels_steady() -> bool {
    ARE_KERNELS_STEADY.load(Ordering::Relaxed)
}

pub unsafe extern "C" fn give(buffer: *mut *mut u8, bytes: *mut usize, max_records: *mut usize) {
    LENT.fetch_add(1, Ordering::Relaxed);
    // SAFETY: CUPTI passes three places to fill, and drops records if the buffer is null.
    unsafe {
        (*buffer, *bytes, *max_records) = (libc::malloc(BUFFER_BYTES).cast(), BUFFER_BYTES, 0)
    };
}

pub unsafe extern "C" fn take(context: usize, stream: u32, buffer: *mut u8, _: usize, used: usize) {
    let _ = LENT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |lent| lent.checked_sub(1));
    CALLS_AT_RETURN.store(calls_so_far(), Ordering::Relaxed);
    let Some((session, api)) = Session::running().zip(API.get()) else { return };
    let mut count = 0;
    // SAFETY: writes one integer.
    if unsafe { (api.dropped)(context, stream, &mut count) } == 0 && count > 0 {
        let what = "device records that CUPTI dropped".into();
        session.contain(|| session.record(Event::Lost { what, count: count as u64 }));
    }
    QUEUE.lock().push_back((buffer as usize, used));
    if QUEUE.lock().len() > MAX_QUEUED || !IS_QUEUEING.load(Ordering::Relaxed) {
        read_queued();
    }
}

/// Nobody will come for later ones.
pub fn stop_queueing() {
    IS_QUEUEING.store(false, Ordering::Relaxed);
}

/// Also waits for any that another thread is reading.
pub fn read_queued() {
    static READING: Mutex<Option<Steadiness>> = Mutex::new(None);
    let Some((session, api)) = Session::running().zip(API.get()) else { return };
    let mut alone = READING.lock();
    let steadiness = alone.get_or_insert_default();
    let next = || QUEUE.lock().pop_front();
    for (buffer, used) in std::iter::from_fn(next).take(2 * MAX_QUEUED) {
        // SAFETY: CUPTI walks its own records, which stay valid until the buffer is freed.
        let read = || unsafe {
            let mut reader = records::Reader::new(session, steadiness);
            let mut record = std::ptr::null();
            while (api.next_record)(buffer as *mut u8, used, &mut record) == 0 {
                reader.read(record);
            }
        };
        as_agent(|| session.contain(read));
        ARE_KERNELS_STEADY.store(steadiness.is_steady(), Ordering::Relaxed);
        // SAFETY: every client of CUPTI gets its buffers from the C allocator.
        unsafe { libc::free(buffer as *mut _) };
    }
}
