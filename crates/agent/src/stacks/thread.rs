//! Puts the stack of a thread's current call together.
//!
//! From the outside in, it has Python's frames, the native ones, and the open operators. On a thread
//! that runs a backward pass for another, it starts with that thread's stack:
//!
//! ```text
//! train.py:40 > _tensor.py:630 > (backward of model.py:8) > AddmmBackward0 > aten::mm > cublasGemmEx
//! ```

use std::cell::{RefCell, RefMut};
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::{FxBuildHasher, FxHashMap};
use warplens_record::{OperatorId, StackFrame, StackId};

use super::native::NativeStacks;
use super::operators::{Link, OpenOperators};
use super::{Stacks, Table, make_room, mix, python};

/// Calls from one place have the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallSite {
    /// An address in the hooked call's frame.
    pub depth: usize,
    /// Stands for the function that was called, or the kernel that it launches.
    pub callee: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It gives the device work, for which this is a hash of the kernel and its shape.
    Work(u64),
    Other,
}

/// A backward pass that a thread takes part in.
#[derive(Clone, Copy)]
pub struct Backward {
    /// The thread that waits for it and that thread's stack, if that is another.
    pub caller: Option<(u32, Option<StackId>)>,
    /// The thread's current gradient began while operators were being observed.
    pub is_seen_whole: bool,
}

#[derive(Clone, Copy, Default)]
pub struct FrameworkState {
    /// The current stretch of observing operators; absent between two.
    pub epoch: Option<u32>,
    /// No launch would begin another.
    pub is_suspended: bool,
    pub backward: Option<Backward>,
}

/// How much of its operators a stack has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observation {
    Whole,
    Missed,
    /// They were observed, but their forward pass was not.
    MissedForward,
}

static IS_FRAMEWORK_LOADED: AtomicBool = AtomicBool::new(false);

/// A framework's library may be loaded before any session has started.
pub fn note_framework_library() {
    IS_FRAMEWORK_LOADED.store(true, Ordering::Relaxed);
}

#[inline(always)]
fn is_framework_loaded() -> bool {
    IS_FRAMEWORK_LOADED.load(Ordering::Relaxed)
}

/// The source that observes a framework's operators.
pub trait Framework: Sync {
    /// For this thread. It is asked only once the framework has been loaded.
    fn state(&self) -> FrameworkState;

    /// The thread gives the device work. Like work from the same line has the same key.
    fn note_work(&self, key: u64, stack: Option<StackId>, observation: Observation);

    /// The thread is running a function of this Python file for the first time.
    fn note_python_file(&self, file: &str);
}

#[derive(Default)]
struct ThreadStacks {
    /// The address of the [`Stacks`] whose ids these are. A forked child has another.
    owner: usize,
    python: python::Walker,
    native: NativeStacks,
    operators: OpenOperators,
    pushed: Pushed,
    /// The stacks below the operators, by a hash of all that they are made from. None has native
    /// frames, so a hit needs no look at those.
    bases: FxHashMap<u64, Option<StackId>>,
}

struct Layered {
    stack: Option<StackId>,
    place: u64,
    /// For work, its key and how it was observed.
    work: Option<(u64, Observation)>,
}

/// Spares a thread the table's lock.
#[derive(Default)]
struct Pushed {
    frames: FxHashMap<(Option<StackId>, StackFrame), StackId>,
    /// Most launches look these up, and their small keys take fewer cache lines.
    operators: FxHashMap<(Option<StackId>, OperatorId, bool), StackId>,
}

impl Pushed {
    fn push(
        &mut self,
        table: &Table,
        caller: Option<StackId>,
        frame: StackFrame,
    ) -> Option<StackId> {
        let known = make_room(&mut self.frames).entry((caller, frame));
        Some(*known.or_insert_with_key(|(_, frame)| table.push(caller, frame.clone())))
    }

    #[inline]
    fn push_operator(
        &mut self,
        table: &Table,
        caller: Option<StackId>,
        (id, is_first_work): (OperatorId, bool),
    ) -> Option<StackId> {
        let known = make_room(&mut self.operators).entry((caller, id, is_first_work));
        Some(
            *known
                .or_insert_with(|| table.push(caller, StackFrame::Operator { id, is_first_work })),
        )
    }
}

thread_local! {
    static THREAD: RefCell<ThreadStacks> = RefCell::default();
}

impl Stacks {
    /// Absent once the thread's variables are gone, as in its exit handlers.
    #[inline(always)]
    fn this_thread(&self) -> Option<RefMut<'static, ThreadStacks>> {
        let thread = THREAD.try_with(std::ptr::from_ref).ok()?;
        // SAFETY: the borrow cannot leave the thread, and ends within the call that took it.
        let mut thread = unsafe { &*thread }.try_borrow_mut().ok()?;
        if thread.owner != std::ptr::from_ref(self).addr() {
            self.adopt(&mut thread);
        }
        Some(thread)
    }

    #[cold]
    fn adopt(&self, thread: &mut ThreadStacks) {
        *thread = ThreadStacks { owner: std::ptr::from_ref(self).addr(), ..Default::default() };
        self.new_threads.lock().push(warplens_record::tid());
    }

    #[inline]
    pub fn with_operators<T>(&self, work: impl FnOnce(&mut OpenOperators) -> T) -> Option<T> {
        Some(work(&mut self.this_thread()?.operators))
    }

    /// The stack of this thread's current call. Without a site, it has no native frames.
    #[inline(always)]
    pub fn of_call(&self, site: Option<CallSite>, purpose: Purpose) -> Option<StackId> {
        self.placed(site, purpose).0
    }

    /// Gives what [`Self::of_call`] does, and a hash of the Python lines that led here. That is the same
    /// whether or not operators are observed, and 0 in a program without Python or a framework.
    #[inline(always)]
    pub fn placed(&self, site: Option<CallSite>, purpose: Purpose) -> (Option<StackId>, u64) {
        if self.python.find(self.table.sink).is_none()
            && !is_framework_loaded()
            && let Some(mut thread) =
                self.this_thread().filter(|thread| thread.operators.depth() == 0)
        {
            return (thread.add_native(self, site, None, &(0..0), false).0, 0);
        }
        self.of_layered_call(site, purpose)
    }

    #[inline(never)]
    fn of_layered_call(&self, site: Option<CallSite>, purpose: Purpose) -> (Option<StackId>, u64) {
        let framework =
            self.framework.get().filter(|_| is_framework_loaded()).map(|&it| (it, it.state()));
        let Some(mut thread) = self.this_thread() else { return (site.map(|_| self.current()), 0) };
        let Layered { stack, place, work } =
            thread.layered_stack(self, site, purpose, framework.map(|it| it.1));
        if let Some(((framework, state), (key, observation))) = framework.zip(work)
            && !state.is_suspended
        {
            framework.note_work(key, stack, observation);
        }
        (stack, place)
    }

    /// The program is about to make launches that will not be made again.
    pub fn expect_new_work(&self) {
        if let Some(framework) = self.framework.get().filter(|_| is_framework_loaded()) {
            framework.state();
            framework.note_work(warplens_record::now_ns(), None, Observation::Missed);
        }
    }
}

impl ThreadStacks {
    fn layered_stack(
        &mut self,
        stacks: &Stacks,
        site: Option<CallSite>,
        purpose: Purpose,
        framework: Option<FrameworkState>,
    ) -> Layered {
        let (table, FrameworkState { epoch, backward, .. }) =
            (&stacks.table, framework.unwrap_or_default());
        let interpreter = stacks.python.find(table.sink);
        let link = self.operators.iter().rev().find_map(|operator| operator.link);
        let is_current =
            self.operators.iter().all(|it| it.library.is_some() || Some(it.epoch) == epoch);
        let observation = match () {
            _ if epoch.is_none() || !is_current || backward.is_some_and(|it| !it.is_seen_whole) => {
                Observation::Missed
            }
            _ if link == Some(Link::Unobserved) => Observation::MissedForward,
            _ => Observation::Whole,
        };
        let forward = match link {
            Some(Link::Forward(forward)) if observation == Observation::Whole => Some(forward),
            _ => None,
        };

        let caller = backward.and_then(|backward| backward.caller);
        let python = interpreter.and_then(|it| self.python.walk_own(it, table));
        let place =
            mix(python.unwrap_or(0), caller.and_then(|it| it.1).map_or(0, |it| it.0.into()));
        let base = FxBuildHasher.hash_one((place, site, backward.map(|it| it.caller), forward));
        let mut stack = self.bases.get(&base).copied().unwrap_or_else(|| {
            let mut stack = caller.and_then(|(tid, stack)| {
                self.pushed.push(
                    table,
                    stack,
                    StackFrame::Backward { forward, caller_tid: Some(tid) },
                )
            });
            let on_new_file = |file: &str| {
                stacks.framework.get().into_iter().for_each(|it| it.note_python_file(file))
            };
            let own = interpreter.zip(python);
            let own = own.and_then(|(it, hash)| {
                self.python.record_own(it, table, (hash, stack), on_new_file)
            });
            stack = own.or(stack);
            if backward.is_some() && caller.is_none() {
                stack = self.pushed.push(
                    table,
                    stack,
                    StackFrame::Backward { forward, caller_tid: None },
                );
            }
            let boundary = interpreter.filter(|_| own.is_some()).map_or(0..0, |it| it.code.clone());
            let is_layered = own.is_some() || framework.is_some() || self.operators.depth() > 0;
            let (whole, is_known) = self.add_native(stacks, site, stack, &boundary, is_layered);
            if is_known && whole == stack && (own.is_some() || backward.is_some()) {
                make_room(&mut self.bases).insert(base, whole);
            }
            whole
        });
        let mut key = place;

        // Work counts for the innermost of the framework's operators, and for a library's call.
        let own = self.operators.iter().rev().position(|it| it.library.is_none());
        let own = own.map(|from_end| self.operators.depth() - 1 - from_end);
        for position in 0..self.operators.depth() {
            let is_library =
                self.operators.iter().nth(position).is_some_and(|it| it.library.is_some());
            let is_work = purpose != Purpose::Other && (is_library || own == Some(position));
            if is_library || observation == Observation::Whole {
                let operator @ (id, _) = self.operators.identify(position, is_work, table);
                stack = self.pushed.push_operator(table, stack, operator);
                key = if is_library { mix(key, id.0.into()) } else { key };
            }
        }
        let work = match purpose {
            Purpose::Work(work) => Some((mix(key, work), observation)),
            Purpose::Other => None,
        };
        Layered { stack, place, work }
    }

    /// With `is_layered`, other frames say what those of runtimes would, so these are left out.
    /// Also returns whether the native frames could be had.
    #[inline(always)]
    fn add_native(
        &mut self,
        stacks: &Stacks,
        site: Option<CallSite>,
        caller: Option<StackId>,
        boundary: &Range<usize>,
        is_layered: bool,
    ) -> (Option<StackId>, bool) {
        let Some(site) = site else { return (caller, true) };
        let Some(known) = self.native.current(stacks, site, boundary) else {
            return (caller, false);
        };
        if let Some((.., stack)) = known.latest.filter(|it| (it.0, it.1) == (caller, is_layered)) {
            return (stack, true);
        }
        let frames = known.frames.iter().filter(|it| !(is_layered && it.is_runtime));
        let stack = frames
            .fold(caller, |stack, it| self.pushed.push(&stacks.table, stack, it.frame.clone()));
        known.latest = Some((caller, is_layered, stack));
        (stack, true)
    }
}
