//! CUPTI's buffers. Full ones wait for the agent's thread, as CUPTI's own is woken by the program's
//! launches and may be taking turns with them on one core.
//!
//! CUPTI keeps a buffer until all the work in it has finished, so one kernel that hangs would take
//! the times of thousands of earlier ones with it. Asking for the buffer by force would cost the
//! time of every kernel that is merely long. But a flush completes records in place, up to the
//! first unfinished one, and the memory is ours: so those are read while CUPTI still has the buffer.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_record::{CallId, Event, now_ns};

use super::lent::Lent;
use super::steadiness::Steadiness;
use super::{API, Api, records};
use crate::guest;
use crate::interpose::{as_agent, calls_so_far};
use crate::session::Session;

const BUFFER_BYTES: usize = 1 << 20;
const MAX_QUEUED: usize = 8;
/// More calls than a program can be ahead of its device.
const MAX_CALLS_AHEAD: u64 = 4096;

static LENT: Mutex<Lent> = Mutex::new(Lent::new());
/// Each returned buffer's address, and how many of its bytes hold records.
static QUEUE: Mutex<VecDeque<(usize, usize)>> = Mutex::new(VecDeque::new());
/// Held while a buffer is read, and while one is freed.
static READING: Mutex<Option<Reading>> = Mutex::new(None);
static IS_QUEUEING: AtomicBool = AtomicBool::new(true);
static ARE_KERNELS_STEADY: AtomicBool = AtomicBool::new(false);
static HAS_DROPPED: AtomicBool = AtomicBool::new(false);
/// How many calls had been made when CUPTI last gave a buffer back.
static CALLS_AT_RETURN: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Reading {
    steadiness: Steadiness,
    /// By the address of a buffer that CUPTI still had when it was last looked at.
    cursors: FxHashMap<usize, Cursor>,
}

/// The addresses of two records of a buffer; 0 stands before the first.
#[derive(Clone, Copy, Default)]
struct Cursor {
    last_read: usize,
    last_seen: usize,
}

/// One kernel that never ends has all later buffers of its thread pile up.
pub fn are_piling_up() -> bool {
    LENT.lock().is_piling_up()
        && calls_so_far() > CALLS_AT_RETURN.load(Ordering::Relaxed) + MAX_CALLS_AHEAD
}

/// By the buffers read so far.
#[inline]
pub fn are_kernels_steady() -> bool {
    ARE_KERNELS_STEADY.load(Ordering::Relaxed)
}

pub fn has_dropped() -> bool {
    HAS_DROPPED.load(Ordering::Relaxed)
}

/// CUPTI calls back on its own thread, inside the program's calls, and inside the agent's.
fn inside(work: impl FnOnce()) {
    guest::outside(|| guest::enter(|| as_agent(work)));
}

pub unsafe extern "C" fn give(buffer: *mut *mut u8, bytes: *mut usize, max_records: *mut usize) {
    // SAFETY: CUPTI passes three places to fill, and drops records if the buffer is null. It takes
    // zeros for the end of the records.
    let address = unsafe {
        (*buffer, *bytes, *max_records) = (libc::calloc(1, BUFFER_BYTES).cast(), BUFFER_BYTES, 0);
        *buffer as usize
    };
    if address != 0 {
        inside(|| LENT.lock().add(address, warplens_record::tid()));
    }
}

pub unsafe extern "C" fn take(context: usize, stream: u32, buffer: *mut u8, _: usize, used: usize) {
    inside(|| {
        LENT.lock().remove(buffer as usize);
        let calls_before = CALLS_AT_RETURN.swap(calls_so_far(), Ordering::Relaxed);
        let Some((session, api)) = Session::running().zip(API.get()) else { return };
        let mut count = 0;
        // SAFETY: writes one integer.
        if unsafe { (api.dropped)(context, stream, &mut count) } == 0 && count > 0 {
            HAS_DROPPED.store(true, Ordering::Relaxed);
            session.contain(|| {
                let what = warplens_record::DROPPED.into();
                session.record(Event::Lost { what, count: count as u64 });
                let after = CallId(calls_before.saturating_sub(MAX_CALLS_AHEAD));
                session.record(Event::Dropped { after });
            });
        }
        QUEUE.lock().push_back((buffer as usize, used));
        if QUEUE.lock().len() > MAX_QUEUED || !IS_QUEUEING.load(Ordering::Relaxed) {
            read_queued();
        }
    });
}

/// Nobody will come for later ones.
pub fn stop_queueing() {
    IS_QUEUEING.store(false, Ordering::Relaxed);
}

/// The records after `last`.
///
/// # Safety
/// The buffer is not freed meanwhile, and `last` is 0 or one of its records.
unsafe fn records_after(
    api: &Api,
    (buffer, bytes): (usize, usize),
    last: usize,
) -> impl Iterator<Item = *const u32> {
    let mut record = last as *const u32;
    std::iter::from_fn(move || {
        // SAFETY: CUPTI walks its own records.
        (unsafe { (api.next_record)(buffer as *mut u8, bytes, &mut record) } == 0).then_some(record)
    })
}

/// Also waits for any that another thread is reading.
pub fn read_queued() {
    let Some((session, api)) = Session::running().zip(API.get()) else { return };
    let mut alone = READING.lock();
    let Reading { steadiness, cursors } = alone.get_or_insert_default();
    let next = || QUEUE.lock().pop_front();
    for (buffer, used) in std::iter::from_fn(next).take(2 * MAX_QUEUED) {
        let cursor = cursors.remove(&buffer).unwrap_or_default();
        let mut reader = records::Reader::new(session, steadiness);
        // SAFETY: the records stay valid until the buffer is freed.
        session.contain(|| unsafe {
            records_after(api, (buffer, used), cursor.last_read).for_each(|it| reader.read(it));
        });
        ARE_KERNELS_STEADY.store(steadiness.is_steady(), Ordering::Relaxed);
        // SAFETY: every client of CUPTI gets its buffers from the C allocator.
        unsafe { libc::free(buffer as *mut _) };
    }
}

/// Reads the finished work in the buffers that CUPTI keeps. CUPTI may be writing the latest record
/// at this moment, so only those that were there at the previous look are taken.
pub fn read_lent(session: &Session, api: &Api) {
    let mut alone = READING.lock();
    let Reading { steadiness, cursors } = alone.get_or_insert_default();
    let (lent, now_ns) = (LENT.lock().buffers(), now_ns());
    for buffer in lent {
        let cursor = cursors.entry(buffer).or_default();
        let mut reader = records::Reader::new(session, steadiness);
        let settled = cursor.last_seen;
        // SAFETY: a buffer is freed only under the lock that is held here.
        unsafe {
            let all = records_after(api, (buffer, BUFFER_BYTES), cursor.last_read);
            for record in all.take_while(|&record| records::is_complete(record, now_ns)) {
                cursor.last_seen = record.addr();
                if record.addr() <= settled {
                    cursor.last_read = record.addr();
                    reader.read(record);
                }
            }
        }
    }
}
