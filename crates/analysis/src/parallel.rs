//! Work on several cores. Where no thread can be started, the caller does it all.

use std::panic::resume_unwind;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};
use std::thread;

/// Each thread has a stack and buffers, which count against a limit on memory.
const MAX_THREADS: usize = 8;

/// How many threads are running besides those that called, so that nested work does not multiply them.
static HELPERS: AtomicIsize = AtomicIsize::new(0);

/// The right to run one more thread.
struct Helper;

impl Helper {
    fn claim() -> Option<Self> {
        static CORES: std::sync::LazyLock<usize> =
            std::sync::LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
        let (running, helper) = (HELPERS.fetch_add(1, Relaxed) + 1, Self);
        (running < CORES.min(MAX_THREADS) as isize).then_some(helper)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        HELPERS.fetch_sub(1, Relaxed);
    }
}

/// Runs work that starts a thread of its own, if a core is free for that.
pub fn with_spare_core<T>(work: impl FnOnce() -> T) -> Option<T> {
    Helper::claim().map(|_helper| work())
}

/// Has up to that many other threads run `work` too, and waits for them.
fn share(wanted: usize, work: impl Fn() + Sync) {
    thread::scope(|scope| {
        let start = |_| {
            let (helper, work) = (Helper::claim()?, &work);
            let help = move || {
                let _helper = helper;
                work();
            };
            thread::Builder::new().spawn_scoped(scope, help).ok()
        };
        let helpers: Vec<_> = (0..wanted).map_while(start).collect();
        work();
        helpers.into_iter().for_each(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)));
    });
}

/// The results are in the order of the items.
pub fn map<'a, Item: Sync, T: Send>(
    items: &'a [Item],
    work: impl Fn(&'a Item) -> T + Sync,
) -> Vec<T> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    share(items.len().saturating_sub(1), || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let done: Vec<_> = indices.map_while(|at| Some((at, work(items.get(at)?)))).collect();
        results.lock().expect("nothing fails while it is locked").extend(done);
    });
    let mut results = results.into_inner().expect("nothing fails while it is locked");
    results.sort_unstable_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut a, mut b) = (None, None);
    let jobs: [Box<dyn FnOnce() + Send>; 2] =
        [Box::new(|| a = Some(first())), Box::new(|| b = Some(second()))];
    let jobs = Mutex::new(jobs.into_iter());
    let take = || jobs.lock().expect("nothing fails while it is locked").next();
    share(1, || std::iter::from_fn(take).for_each(|job| job()));
    drop(jobs);
    a.zip(b).expect("both jobs have run")
}

/// As [`join`], but with room for one thread more, for a first job that shares out its own work.
pub fn beside<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    HELPERS.fetch_sub(1, Relaxed);
    let results = join(first, second);
    HELPERS.fetch_add(1, Relaxed);
    results
}
