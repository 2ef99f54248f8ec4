//! The lists of sources and of hooked libraries. Nothing else knows them all.

use warplens_record::Settings;

use crate::cuda::{self, Cuda, Peers};
use crate::interpose::HookedLibrary;
use crate::session::{Options, Plan, Sources};
use crate::{cupti, lynx, motion, mpi, nvtx, openacc, stacks, twin};

pub const LIBRARIES: &[HookedLibrary] = &[
    HookedLibrary { name: "libcuda.so", hook_for: cuda::hook_for },
    HookedLibrary { name: "libcupti", hook_for: cupti::hook_for },
    HookedLibrary { name: "libgomp", hook_for: openacc::hook_for },
    HookedLibrary { name: "libmpi", hook_for: mpi::hook_for },
];

pub const PLAN: Plan = Plan { configure, start_sources };

fn configure() -> Option<(Settings, Options)> {
    let from_command = Settings::from_environment().map(|settings| (settings, Options::default()));
    from_command.or_else(lynx::configure)
}

/// Sources are polled and flushed in this order.
fn start_sources(sources: &mut Sources) {
    let cuda = sources.start::<Cuda>();
    sources.start::<stacks::Stacks>();
    let prober = sources.start::<twin::Prober>();
    let cupti = sources.start::<cupti::Cupti>();
    let motion = sources.start::<motion::Motion>();
    let openacc = sources.start::<openacc::OpenAcc>();
    sources.start::<mpi::Mpi>();
    sources.start::<nvtx::Nvtx>();
    // The first observer is outermost, so hashing stays out of the times that OpenACC's tools see,
    // and CUPTI is not held up while probes wait for their counters.
    let observers = vec![motion as _, openacc as _, prober as _, cupti as _];
    cuda.connect(Peers { observers, tracer: cupti, instrumenter: prober });
}
