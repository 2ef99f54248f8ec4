//! One probed launch: constants in, the twin, counters out, all in the program's stream.

use std::sync::Arc;

use parking_lot::MutexGuard;
use warplens_probe::LaunchParameter;
use warplens_record::CallId;

use super::Prober;
use super::load::Twin;
use super::pool::LastUse;
use super::sampling::Feedback;
use super::{Counters, Reason};
use crate::cuda::Context;
use crate::cuda::Kernel;
use crate::cuda::{Grid, Launch};
use crate::driver::{self, Attribute, Stream, StreamSerial};

/// What a program can set on a function.
const INHERITED: [Attribute; 8] = [
    Attribute::SharedMode,
    Attribute::MaxDynamicSharedBytes,
    Attribute::SharedCarveout,
    Attribute::NonPortableClusterSize,
    Attribute::ClusterWidth,
    Attribute::ClusterHeight,
    Attribute::ClusterDepth,
    Attribute::ClusterScheduling,
];

/// One twin in one launch; that of a graph has many.
#[derive(Clone)]
pub struct Part {
    /// The id that its counts are recorded under.
    pub id: CallId,
    pub twin: Arc<Twin>,
    pub blocks: u64,
    /// The share of its blocks to probe; absent if it is all.
    pub sample: Option<u32>,
    /// Present if its counts decide which launches are probed next.
    pub feedback: Option<Feedback>,
}

pub fn failed(failure: driver::Failure) -> Reason {
    format!("the probed build does not launch: {failure}")
}

/// The program sees this only if the driver takes the launch after all.
const SEEMS_INVALID: &str = "its launch goes past the limits that the driver gives for it";

/// A launch that the original would refuse must fail as usual, not succeed through a twin.
pub fn check(kernel: &Kernel, Grid { shape, shared_mode, .. }: Grid) -> Result<(), Reason> {
    /// From this `CUsharedMemoryMode` on, the device's limit holds in place of the function's. A twin
    /// has the same mode, and no less static shared memory, so the driver judges both alike.
    const NON_PORTABLE: u32 = 2;
    let within = |attribute, wanted| {
        kernel.function.get(attribute).is_ok_and(|most| wanted <= u64::from(most))
    };
    let mode = || match shared_mode {
        0 => kernel.function.get(Attribute::SharedMode).unwrap_or(0),
        mode => mode,
    };
    let is_valid = shape.blocks() > 0
        && shape.threads_per_block() > 0
        && within(Attribute::MaxThreadsPerBlock, shape.threads_per_block())
        && (within(Attribute::MaxDynamicSharedBytes, shape.dynamic_shared_bytes.into())
            || mode() >= NON_PORTABLE);
    if is_valid { Ok(()) } else { Err(SEEMS_INVALID.into()) }
}

/// Gives the twin the original's attributes, and checks that enough of its blocks fit at once.
pub fn fit(
    context: &Context,
    kernel: &Kernel,
    twin: &Twin,
    grid: Grid,
    stream: Stream,
) -> Result<(), Reason> {
    for attribute in INHERITED {
        if let Ok(value) = kernel.function.get(attribute)
            && twin.function.get(attribute).ok() != Some(value)
        {
            twin.function.set(attribute, value).map_err(failed)?;
        }
    }
    // Blocks that may wait for each other must be resident as in the original.
    if grid.is_cooperative || twin.may_poll {
        let (original, probed) = (
            kernel.resident_blocks(&grid.shape),
            twin.function.resident_blocks(&grid.shape).map_err(failed)?,
        );
        let available = stream.multiprocessors().unwrap_or(context.device.multiprocessors);
        let fits = |blocks: u32| grid.shape.blocks() <= u64::from(blocks * available);
        if grid.is_cooperative && !original.is_some_and(fits) {
            return Err(SEEMS_INVALID.into());
        }
        if original.is_none_or(|original| probed < original) && !fits(probed) {
            return Err(
                "its blocks may wait for each other, and with probes fewer of them fit at once"
                    .into(),
            );
        }
    }
    Ok(())
}

pub fn start(
    prober: &Prober,
    context: &Context,
    part: Part,
    launch: &Launch,
) -> Result<(), Reason> {
    let mut parameters = (launch.parameters(&part.twin.parameters))
        .ok_or("its launch does not give the parameters that its PTX declares")?;
    let function = part.twin.function;
    run(prober, context, launch.stream, &[part], |added| {
        parameters.push(added.as_ptr().cast());
        // SAFETY: a twin takes the original's parameters, and then this one.
        unsafe { launch.start(function, &parameters) }.map_err(failed)
    })
}

/// Does all that comes before and after `start`, which gets each part's added parameter.
pub fn run(
    prober: &Prober,
    context: &Context,
    stream: Stream,
    parts: &[Part],
    start: impl FnOnce(&[LaunchParameter]) -> Result<(), Reason>,
) -> Result<(), Reason> {
    let id = stream.serial().map_err(failed)?;
    let mut readers: Vec<_> =
        parts.iter().map(|part| &*part.twin).filter(|twin| !twin.constants.is_empty()).collect();
    readers.sort_by_key(|twin| twin.function.0);
    readers.dedup_by_key(|twin| twin.function.0);
    let claims = readers.iter().map(|twin| claim_constants(prober, context, twin, id));
    let claims = claims.collect::<Result<Vec<_>, _>>()?;

    let lease = Counters::of(context).lease(prober, parts, stream, id)?;
    for constant in readers.iter().flat_map(|twin| &twin.constants) {
        driver::copy_on_device(constant.copy, constant.original, constant.bytes, stream)
            .map_err(failed)?;
    }
    start(&lease.parameters)?;
    let used = lease.collect();
    claims.into_iter().for_each(|mut last| *last = Some(used.clone()));
    Ok(())
}

fn claim_constants<'a>(
    prober: &Prober,
    context: &Context,
    twin: &'a Twin,
    stream: StreamSerial,
) -> Result<MutexGuard<'a, Option<LastUse>>, Reason> {
    let is_free =
        |last: &Option<LastUse>| last.as_ref().is_none_or(|last| last.is_over_for(stream));
    let claim = twin.constants_use.try_lock().filter(|last| {
        is_free(last) || {
            Counters::of(context).harvest(prober);
            is_free(last)
        }
    });
    claim.ok_or_else(|| {
        "it has `__constant__` variables, and launches overlapped in different streams".into()
    })
}
