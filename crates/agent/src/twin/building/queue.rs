//! The builds that have been ordered, and the threads that fill them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use warplens_record::{Assembler, Device};

use super::compiler::Backend;
use super::order::Order;
use super::recipe::Recipe;
use super::{Builder, MAX_QUICK_SIZE};
use crate::driver::ContextHandle;
use crate::guest::{self, OrLog};

/// All waits of a process take no longer than this together. With what loading the twins takes,
/// that keeps building below a second and a half.
const MAX_WAITING: Duration = Duration::from_millis(1200);
/// This much woven PTX is compiled in about the time that CUDA takes to start.
const MAX_BRIEF_BYTES: usize = 40 << 10;
/// More than this would not be compiled within a wait.
const MAX_FEASIBLE_BYTES: usize = 500 << 10;
const MAX_WORKERS: usize = 16;

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    for_assembler: Vec<Arc<Order>>,
    for_driver: Vec<Arc<Order>>,
    /// The orders that the assembler has yet to finish, begun or not.
    assembling: Vec<Arc<Order>>,
    assembler_workers: usize,
    driver_workers: usize,
    /// The threads that are looking for more to order.
    surveys: usize,
    waited: Duration,
}

/// The builds that a wait is for.
#[derive(Clone)]
pub enum Awaited {
    /// Those that will end soon, as most of the kernels may never be launched, and those of kernels
    /// that an earlier run launched.
    Brief,
    /// All that can end in time.
    Feasible,
    Of(Arc<Recipe>),
}

impl Awaited {
    fn includes(&self, order: &Order) -> bool {
        let woven_bytes = order.woven_bytes.load(Relaxed);
        let is_feasible = order.size <= MAX_QUICK_SIZE && woven_bytes <= MAX_FEASIBLE_BYTES;
        match self {
            _ if order.is_guess() => false,
            Self::Brief => {
                is_feasible
                    && (woven_bytes <= MAX_BRIEF_BYTES || order.recipe.is_launched.load(Relaxed))
            }
            Self::Feasible => is_feasible,
            Self::Of(recipe) => {
                Arc::ptr_eq(recipe, &order.recipe) && woven_bytes <= MAX_FEASIBLE_BYTES
            }
        }
    }
}

/// One core is left to the program. With fewer than two, one long build would hold up all others.
pub fn worker_count() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (cores - 1).clamp(2, MAX_WORKERS)
}

/// Kernels that have been launched come first, and then small ones. Guesses come last.
fn take_best(orders: &mut Vec<Arc<Order>>, fits: impl Fn(&Order) -> bool) -> Option<Arc<Order>> {
    let rank =
        |order: &Order| (order.is_guess(), !order.recipe.is_launched.load(Relaxed), order.size);
    let fitting = orders.iter().enumerate().filter(|(_, order)| fits(order));
    let (best, _) = fitting.min_by_key(|(_, order)| rank(order))?;
    Some(orders.swap_remove(best))
}

impl Builder {
    pub(super) fn place(&'static self, order: Order) {
        let (order, mut state) = (Arc::new(order), self.queue.state.lock());
        let Some(assembler) = self.assembler() else { return state.for_driver.push(order) };
        state.assembling.push(order.clone());
        state.for_assembler.push(order);
        if state.assembler_workers < self.workers() && self.spawn(|| self.assemble_all(assembler)) {
            state.assembler_workers += 1;
        }
    }

    /// Waits take it that the work is going to order builds.
    pub(super) fn survey_apart(&'static self, work: impl FnOnce() + Send + 'static) {
        let mut state = self.queue.state.lock();
        state.surveys += usize::from(self.spawn(move || {
            self.sink.contain(work);
            self.queue.state.lock().surveys -= 1;
            self.queue.changed.notify_all();
        }));
    }

    /// The thread may open files, which the program must neither see nor close. So it cannot use the
    /// driver. Returns whether it started.
    fn spawn(&self, work: impl FnOnce() + Send + 'static) -> bool {
        let life = |isolation: std::io::Result<()>| {
            isolation.or_log("give a building thread its own descriptors");
            guest::enter(|| guest::as_agent(work));
        };
        warplens_record::spawn_isolated(life).or_log("start a building thread").is_some()
    }

    fn assemble_all(&'static self, assembler: &Assembler) {
        let mut state = self.queue.state.lock();
        while let Some(order) = take_best(&mut state.for_assembler, |_| true) {
            let backend = Backend::Assembler(assembler, order.recipe.architecture);
            if !MutexGuard::unlocked(&mut state, || self.fill(&order, backend)) && !order.is_guess()
            {
                state.for_driver.push(order.clone());
            }
            state.assembling.retain(|other| !Arc::ptr_eq(other, &order));
            self.queue.changed.notify_all();
        }
        state.assembler_workers -= 1;
    }

    /// Whether one of its builds can be made only while the program waits.
    pub(super) fn needs_driver(&self, recipe: &Recipe) -> bool {
        self.queue.state.lock().for_driver.iter().any(|it| std::ptr::eq(&*it.recipe, recipe))
    }

    /// An order has learnt something that a wait may go by.
    pub(super) fn note_progress(&self) {
        let _no_waiter_is_deciding = self.queue.state.lock();
        self.queue.changed.notify_all();
    }

    /// Holds this thread until those builds are done, or until the process has waited enough.
    pub fn wait(&'static self, context: ContextHandle, device: &Device, awaited: Awaited) {
        let is_awaited = move |order: &Order| awaited.includes(order);
        let (start, mut state) = (Instant::now(), self.queue.state.lock());
        let deadline = start + MAX_WAITING.saturating_sub(state.waited);
        let is_assembling = |state: &mut State| {
            state.surveys > 0 || state.assembling.iter().any(|order| is_awaited(order))
        };
        self.queue.changed.wait_while_until(&mut state, is_assembling, deadline);

        let architecture = device.architecture;
        let fits =
            move |order: &Order| order.recipe.architecture == architecture && is_awaited(order);
        let waiting = state.for_driver.iter().filter(|order| fits(order)).count();
        for _ in (0..waiting.min(self.workers())).filter(|_| Instant::now() < deadline) {
            let (device, fits) = (device.clone(), fits.clone());
            let work = move || self.compile_all(context, &device, deadline, fits);
            state.driver_workers += usize::from(guest::spawn(work).is_some());
        }
        // The program must not end the context, or exit, while the driver is compiling.
        self.queue.changed.wait_while(&mut state, |state| state.driver_workers > 0);
        state.waited += start.elapsed();
    }

    /// An order that does not fit in the time is dropped, as less is left each time.
    fn compile_all(
        &'static self,
        context: ContextHandle,
        device: &Device,
        deadline: Instant,
        fits: impl Fn(&Order) -> bool,
    ) {
        let next = || take_best(&mut self.queue.state.lock().for_driver, &fits);
        let compile = || {
            while let Some(order) = (Instant::now() < deadline).then(next).flatten() {
                self.fill(&order, Backend::Driver(device, Some(deadline)));
            }
        };
        context.while_current(|| guest::with_room(compile)).or_log("compile in a context");
        self.queue.state.lock().driver_workers -= 1;
        self.queue.changed.notify_all();
    }

    pub(super) fn may_still_wait(&self) -> bool {
        self.queue.state.lock().waited < MAX_WAITING
    }

    /// Whether anything has been built, or may be about to be.
    pub fn has_started(&self) -> bool {
        let state = self.queue.state.lock();
        state.surveys + state.assembling.len() + state.for_driver.len() > 0
            || !self.collectors.lock().is_empty()
    }
}
