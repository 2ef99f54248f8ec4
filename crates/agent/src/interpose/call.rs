//! One call on its way to the driver. It is forwarded whatever becomes of the agent's own work.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};

use warplens_record::{CallId, Event, KernelId, OpenCall};

use super::{Hook, Role, Via};
use crate::clock::Clock;
use crate::cupti::Arrival;
use crate::guest;
use crate::session::Session;
use crate::window::OUTSIDE;

/// Every wrapped function takes at most eleven integers or pointers, each in a register or a stack
/// word of its own. Passing on more than it declares is harmless, so one signature serves all.
pub type Function = unsafe extern "C" fn(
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

/// The upper half of a 32-bit argument is arbitrary, as is any word past the last.
#[derive(Clone, Copy)]
pub struct Arguments(pub [usize; 11]);

const ERROR_NOT_INITIALIZED: u32 = 3;

static LAST_ID: AtomicU64 = AtomicU64::new(CallId::AGENT.0);

thread_local! {
    static IN_AGENT: Cell<bool> = const { Cell::new(false) };
    /// Used only while `IN_AGENT` keeps other calls out.
    static CLOCK: RefCell<Clock> = const { RefCell::new(Clock::new()) };
}

/// Calls made meanwhile, by the agent or by the driver itself, go straight through.
pub fn as_agent<T>(work: impl FnOnce() -> T) -> T {
    let outer = IN_AGENT.replace(true);
    let result = work();
    IN_AGENT.set(outer);
    result
}

pub fn calls_so_far() -> u64 {
    LAST_ID.load(Ordering::Relaxed)
}

pub struct Call {
    pub session: &'static Session,
    pub hook: &'static Hook,
    pub id: CallId,
    pub arguments: Arguments,
    target: usize,
    /// The last attempt's status, start and end.
    outcome: Cell<Option<(u32, u64, u64)>>,
    is_recorded: Cell<bool>,
    /// Absent for a call that is not recorded.
    open: Option<&'static OpenCall>,
    /// The one that it launches, once that is known.
    pub kernel: Cell<Option<KernelId>>,
}

/// # Safety
/// `target` is a wrapped driver function, and the arguments are as its caller would give them.
unsafe fn invoke(target: usize, Arguments([a, b, c, d, e, f, g, h, i, j, k]): Arguments) -> u32 {
    // SAFETY: see above, and [`Function`].
    unsafe { std::mem::transmute::<usize, Function>(target)(a, b, c, d, e, f, g, h, i, j, k) }
}

impl Call {
    /// # Safety
    /// The arguments are those of a call to the hook's function.
    pub unsafe fn dispatch(hook: &'static Hook, via: Via, arguments: Arguments) -> u32 {
        let Some(target) = hook.target(via) else { return ERROR_NOT_INITIALIZED };
        // SAFETY: the caller's promise.
        let unwatched = || unsafe { invoke(target, arguments) };
        if IN_AGENT.get() {
            return unwatched();
        }
        let watch = || Some(Self::watch(Session::get()?, hook, target, arguments));
        match guest::uncancellable(|| guest::enter(watch)) {
            Some(status) => status.unwrap_or_else(unwatched),
            None => {
                Session::turn_away();
                unwatched()
            }
        }
    }

    #[inline(always)]
    fn watch(
        session: &'static Session,
        hook: &'static Hook,
        target: usize,
        arguments: Arguments,
    ) -> u32 {
        let id =
            if hook.role == Role::Quiet { 0 } else { LAST_ID.fetch_add(1, Ordering::Relaxed) + 1 };
        let id = if session.window.is_open() { CallId(id) } else { OUTSIDE };
        let (outcome, is_recorded) =
            (Cell::new(None), Cell::new(hook.role == Role::Quiet || id == OUTSIDE));
        let open = if is_recorded.get() { None } else { session.writer.open_call() };
        let call = Self {
            session,
            hook,
            id,
            arguments,
            target,
            outcome,
            is_recorded,
            open,
            kernel: None.into(),
        };
        as_agent(|| {
            session.contain(|| (hook.handler)(&call));
            let (status, ..) = call.outcome.get().unwrap_or_else(|| call.attempt(arguments, false));
            session.contain(|| {
                call.record_by(|own| {
                    session.writer.record(&Event::Call(*own));
                    true
                });
            });
            open.inspect(|open| open.end());
            status
        })
    }

    /// Offers the record of a call that has been made to `write`, unless there is to be no other.
    /// True if that took it.
    #[inline(always)]
    pub fn record_by(&self, write: impl FnOnce(&warplens_record::Call) -> bool) -> bool {
        let Some((status, start_ns, end_ns)) =
            self.outcome.get().filter(|_| !self.is_recorded.get())
        else {
            return false;
        };
        let (name, duration_ns) =
            (self.session.cuda.call_name(self.session, self.hook), end_ns - start_ns);
        self.is_recorded.set(write(&warplens_record::Call {
            id: self.id,
            name,
            start_ns,
            duration_ns,
            status,
        }));
        self.is_recorded.get()
    }

    /// Makes the call as the program asked; true if it succeeded.
    pub fn forward(&self) -> bool {
        self.attempt(self.arguments, false).0 == 0
    }

    /// The same for a launch, which in a storm may go untimed if it is routine.
    pub fn forward_launch(&self, is_routine: bool) -> bool {
        self.attempt(self.arguments, is_routine).0 == 0
    }

    /// Makes the call with other arguments. A failure leaves no trace, and the program's own call
    /// is still to be made.
    ///
    /// # Safety
    /// The arguments are valid for the hook's function.
    pub unsafe fn substitute(&self, arguments: Arguments) -> u32 {
        // The agent's own tag is in force, and would be seen if launches came to be tagged meanwhile.
        let _tag = self.session.cuda.tag_work(self.id);
        let (status, ..) = self.attempt(arguments, false);
        if status != 0 {
            self.outcome.set(None);
        }
        status
    }

    /// From now on, a kill finds the thread in this call.
    #[inline(always)]
    pub fn show_as_open(&self, start_ns: u64) {
        if let Some(open) = self.open {
            let name = self.session.cuda.call_name(self.session, self.hook);
            open.begin(self.id, name, self.kernel.get(), start_ns);
        }
    }

    pub fn status(&self) -> Option<u32> {
        self.outcome.get().map(|(status, ..)| status)
    }

    #[inline]
    fn attempt(&self, arguments: Arguments, is_routine: bool) -> (u32, u64, u64) {
        let (cuda, role) = (&self.session.cuda, self.hook.role);
        let now_ns = || CLOCK.with_borrow_mut(Clock::now_ns);
        let arrival = Arrival { call: self.id, time_ns: now_ns(), is_routine };
        let place = if role == Role::Launch { cuda.follow_launch(arrival) } else { None };
        let needs_tag = matches!(role, Role::Device | Role::Launch) && place.is_none();
        let tag = if needs_tag { cuda.tag_work(self.id) } else { None };
        let start_ns = if tag.is_some() { now_ns() } else { arrival.time_ns };
        self.show_as_open(start_ns);
        // SAFETY: promised by the caller of `dispatch` or `substitute`.
        let status = guest::outside(|| unsafe { invoke(self.target, arguments) });
        let outcome = (status, start_ns, now_ns());
        self.outcome.set(Some(outcome));
        if status != 0 {
            cuda.note_failure(status);
        }
        outcome
    }

    pub fn word(&self, index: usize) -> usize {
        self.arguments.0[index]
    }

    pub fn int(&self, index: usize) -> u32 {
        self.word(index) as u32
    }

    /// What an argument points to, unless it is null.
    ///
    /// # Safety
    /// The function declares that argument as a pointer to a `T`.
    pub unsafe fn read<T: Copy>(&self, index: usize) -> Option<T> {
        // SAFETY: see above.
        unsafe { (self.word(index) as *const T).as_ref().copied() }
    }

    /// # Safety
    /// The function declares that argument as a C string.
    pub unsafe fn text(&self, index: usize) -> Option<&CStr> {
        // SAFETY: see above.
        (self.word(index) != 0).then(|| unsafe { CStr::from_ptr(self.word(index) as *const _) })
    }

    /// Forwards a call whose first argument receives a handle, and returns that on success.
    pub fn forward_for_handle(&self) -> Option<usize> {
        // SAFETY: only handlers of such functions call this, and the driver has just written there.
        self.forward().then(|| unsafe { self.read(0) })?
    }
}
