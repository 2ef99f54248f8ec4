//! A kernel's PTX, cut out of its module and made ready for weaving.

use std::sync::Arc;

use warplens_probe::twin::{self, rounding};
use warplens_ptx::Module;
use warplens_ptx::extract::cubin::machine_code;
use warplens_record::Event;

use super::Prober;
use super::{Reason, cache};
use crate::cuda::Context;
use crate::cuda::{CodeFacts, Kernel, Scalars};
use crate::driver::Attribute;

/// Nobody reads more than this beside their source.
const MAX_RECORDED_PTX: usize = 1 << 20;

pub struct Blueprint {
    pub module: Module,
    pub optimisation_level: Option<u32>,
    pub scalars: Arc<Scalars>,
    pub may_poll: bool,
    pub trades_registers: bool,
    pub steals_work: bool,
}

impl Blueprint {
    pub fn new(prober: &Prober, context: &Context, kernel: &Kernel) -> Result<Self, Reason> {
        let name = kernel.name.to_string_lossy();
        let image =
            kernel.image().ok_or("its module was loaded in a way that warplens does not see")?;
        let architecture = kernel
            .function
            .get(Attribute::VirtualArchitecture)
            .map_err(|failure| failure.to_string())?;
        let source = image.source(architecture, context.device.architecture)?;
        let mut module = source.program.isolate(&name).map_err(|unsupported| {
            let is_needed = |function: &str| function == name || unsupported.0.contains(&format!("`{function}`"));
            match source.errors.iter().find(|error| error.function.as_deref().is_none_or(is_needed)) {
                Some(error) => format!("its PTX cannot be read at {error}"),
                None if source.is_empty => {
                    format!("no PTX: add `-gencode arch=compute_{architecture},code=compute_{architecture}`")
                }
                None => unsupported.0,
            }
        })?;

        if let Some(option) = source.options.irreproducible {
            return Err(format!(
                "it was built with `-Xptxas -{option}`, which a probed build would lack"
            ));
        }
        if twin::is_recursive(&module) {
            return Err("it is recursive, and probes could overflow its stack".into());
        }

        let debug_level = source.program.is_debug(&name).then_some(0);
        let optimisation_level =
            debug_level.or(image.optimisation_level).or(source.options.optimisation_level);
        let original = module.to_string();
        if source.options.never_fuses {
            rounding::pin_all(&mut module);
        } else if rounding::pin_across_segments(&mut module) {
            let compile = |ptx: &str| cache::compile(prober, context, ptx, optimisation_level);
            if machine_code(&compile(&original)?) != machine_code(&compile(&module.to_string())?) {
                return Err(FUSES_ACROSS_BRANCHES.into());
            }
        }
        if original.len() <= MAX_RECORDED_PTX {
            prober.sink.record(Event::Ptx { kernel: kernel.id, text: original });
        }
        twin::align_shared_arrays(&mut module);
        let parameters = module.kernels().next().map(twin::parameter_ranges).unwrap_or_default();
        let types = module.kernels().next().map(twin::parameter_types).unwrap_or_default();
        let fixed_shape = module.kernels().next().and_then(twin::fixed_shape);
        let may_poll = twin::may_poll(&module);
        kernel.code.get_or_init(|| CodeFacts { may_poll, fixed_shape });
        Ok(Self {
            scalars: Arc::new(Scalars::new(&parameters, &types)),
            may_poll,
            trades_registers: twin::trades_registers(&module),
            steals_work: twin::steals_work(&module),
            optimisation_level,
            module,
        })
    }
}

const FUSES_ACROSS_BRANCHES: &str = "probes could change its results, as the compiler fuses a multiply and an \
    add across a branch or call: write that as `fma`, or build with `-fmad=false`";
