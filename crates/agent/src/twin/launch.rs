//! One probed launch: constants in, the twin, counters out, all in the program's stream.

use std::sync::Arc;

use super::build::Twin;
use super::{Reason, registers};
use crate::cuda::context::Context;
use crate::cuda::driver::{self, Attribute};
use crate::cuda::kernel::Kernel;
use crate::cuda::launch::Launch;

/// What a program can set on a function.
const INHERITED: [Attribute; 7] = [
    Attribute::MaxDynamicSharedBytes,
    Attribute::SharedCarveout,
    Attribute::NonPortableClusterSize,
    Attribute::ClusterWidth,
    Attribute::ClusterHeight,
    Attribute::ClusterDepth,
    Attribute::ClusterScheduling,
];

/// A launch that the original would refuse must fail as usual, not succeed through a twin.
pub fn is_valid(kernel: &Kernel, launch: &Launch) -> bool {
    let within = |attribute, wanted| {
        kernel.function.get(attribute).is_ok_and(|most| wanted <= u64::from(most))
    };
    let shape = &launch.shape;
    shape.blocks() > 0
        && shape.threads_per_block() > 0
        && within(Attribute::MaxThreadsPerBlock, shape.threads_per_block())
        && within(Attribute::MaxDynamicSharedBytes, shape.dynamic_shared_bytes.into())
}

/// `sample` is the share of blocks to probe. False if the launch is for the driver to refuse.
pub fn start(
    context: &Context,
    kernel: &Kernel,
    twin: &Arc<Twin>,
    launch: &Launch,
    sample: Option<u32>,
) -> Result<bool, Reason> {
    let failed = |failure: driver::Failure| format!("the probed build does not launch: {failure}");
    let Some(mut parameters) = launch.parameters(&twin.parameters) else { return Ok(false) };
    for attribute in INHERITED {
        if let Ok(value) = kernel.function.get(attribute)
            && twin.function.get(attribute).ok() != Some(value)
        {
            twin.function.set(attribute, value).map_err(failed)?;
        }
    }
    if registers::needs_residency(twin.may_poll, launch) {
        let (original, probed) = (
            kernel.resident_blocks(&launch.shape),
            twin.function.resident_blocks(&launch.shape).map_err(failed)?,
        );
        let fits = |blocks: u32| {
            launch.shape.blocks() <= u64::from(blocks * context.device.multiprocessors)
        };
        if launch.is_cooperative && !original.is_some_and(fits) {
            return Ok(false);
        }
        if Some(probed) < original && !fits(probed) {
            return Err(
                "its blocks may wait for each other, and with probes fewer of them fit at once"
                    .into(),
            );
        }
    }

    let stream = launch.stream.id().map_err(failed)?;
    let mut constants_use = None;
    if !twin.constants.is_empty() {
        let is_free = |last: &Option<super::pool::Use>| {
            last.as_ref().is_none_or(|last| last.is_over_for(stream))
        };
        constants_use = twin.constants_use.try_lock().filter(|last| {
            is_free(last) || {
                context.counters.harvest(launch.call.session);
                is_free(last)
            }
        });
        constants_use.as_ref().ok_or(
            "it has `__constant__` variables, and launches overlapped in different streams",
        )?;
    }
    let lease = context.counters.lease(twin, launch, stream, sample)?;
    for constant in &twin.constants {
        driver::copy_on_device(constant.copy, constant.original, constant.bytes, launch.stream)
            .map_err(failed)?;
    }
    parameters.push((&raw const lease.parameter).cast());
    // SAFETY: a twin takes the original's parameters, and then this one.
    unsafe { launch.start(twin.function, &parameters) }.map_err(failed)?;
    let used = lease.collect(sample.is_some());
    if let Some(last) = &mut constants_use {
        **last = Some(used);
    }
    Ok(true)
}
