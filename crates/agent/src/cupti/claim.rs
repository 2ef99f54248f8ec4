//! CUPTI's activity records go to one client. A program that claims them, as `torch.profiler` does,
//! gets them.

use std::ffi::CStr;
use std::sync::Once;

use warplens_arch::Outcome;
use warplens_record::{Event, Timed, now_ns};

use super::Cupti;
use crate::cuda::Tracer;
use crate::guest::{self, as_agent};
use crate::interpose::{Hook, Intercepted, find_hook, hooks};
use crate::session::Session;

pub const NOTICE: &str = "No GPU times from the moment that the program began to collect its own, as \
    `torch.profiler` does: turn that off for a whole timeline";

/// It belongs to no session, as the claim may come before one has started.
static HAND_OVER: Once = Once::new();

#[inline]
pub fn is_the_programs() -> bool {
    HAND_OVER.is_completed()
}

/// What a program takes for itself by calling a function of CUPTI.
#[derive(PartialEq)]
enum Claim {
    /// A process has only one subscription, which the agent holds under an old CUPTI.
    Subscription,
    Records,
}

hooks! {
    static HOOKS: Claim, enter = enter, words = 3;

    Claim::Subscription => cuptiSubscribe;
    Claim::Records => cuptiActivityRegisterCallbacks cuptiActivityRegisterTimestampCallback;
}

/// The hook for one of CUPTI's exports.
pub fn hook_for(symbol: &CStr) -> Option<&'static Hook> {
    find_hook(HOOKS, symbol.to_bytes())
}

fn enter(call: Intercepted, claim: &Claim) -> Outcome {
    let cupti = Session::running_source::<Cupti>().filter(|cupti| cupti.is_tracing());
    let conflicts = *claim == Claim::Records || cupti.is_some_and(|it| it.tags.is_subscribed());
    if conflicts && !guest::is_agents_call() {
        let give_up = |cupti: &Cupti| {
            cupti.sink.contain(|| cupti.stop());
            cupti.sink.record(Timed::HandOver { is_the_programs: true }.at(now_ns()));
            cupti.sink.record(Event::NoDeviceTimes);
        };
        HAND_OVER.call_once(|| {
            guest::uncancellable(|| guest::enter(|| as_agent(|| cupti.map(give_up))));
        });
    }
    call.pass_through()
}
