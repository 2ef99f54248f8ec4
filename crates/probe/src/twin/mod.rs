//! Makes a small module that computes exactly what one kernel of a program does.
//!
//! The steps, in order: [`Program::isolate`], [`rounding`], [`crate::weave`], [`bind_variables`].

mod caching;
mod inlining;
mod isolate;
pub mod rounding;
mod variables;

pub use caching::apply_cache_choices;
pub use isolate::Program;
use rustc_hash::FxHashMap;
pub use variables::{ADDRESS_TABLE, Bindings, bind_variables};
use warplens_ptx::analysis::{Cfg, Dominators, loop_depths};
use warplens_ptx::{
    AccessKind, Function, Instruction, Item, Linkage, Module, Opcode, Parameter, Space, Type,
};

/// Whether a kernel may wait for another block, another kernel or the host: it reads memory that
/// others can change, from within a loop or a call.
pub fn may_poll(module: &Module) -> bool {
    let sees_others = |instruction: &Instruction| {
        instruction.access().is_some_and(|access| {
            let is_fresh = ["volatile", "acquire", "relaxed", "cv", "cg", "mmio"]
                .iter()
                .any(|m| instruction.has(m));
            let reads =
                access.kind == AccessKind::Load && is_fresh && instruction.opcode == Opcode::Ld;
            (reads || instruction.opcode == Opcode::Atom)
                && matches!(access.space, None | Some(Space::Global))
        }) || matches!(instruction.opcode, Opcode::Membar | Opcode::Fence)
    };
    module.functions().any(|function| {
        if function.is_kernel {
            instructions_in_loops(function).any(sees_others)
        } else {
            function.instructions().any(|(_, instruction)| sees_others(instruction))
        }
    })
}

/// Whether any function accesses memory from within a loop.
pub fn has_access_in_loop(module: &Module) -> bool {
    module.functions().flat_map(instructions_in_loops).any(|it| it.access().is_some())
}

fn instructions_in_loops(function: &Function) -> impl Iterator<Item = &Instruction> {
    let cfg = Cfg::new(function);
    let depths = loop_depths(&cfg, &Dominators::new(&cfg));
    let is_in_loop = move |position| depths[cfg.block_at(position).index()] > 0;
    function.instructions().filter_map(move |(position, it)| is_in_loop(position).then_some(it))
}

/// Whether a function can call itself. The driver cannot size such a kernel's stack, so the larger
/// frames of probed functions could overflow it.
pub fn is_recursive(module: &Module) -> bool {
    let defined = module.functions().filter(|function| function.body.is_some());
    let mut callers: FxHashMap<_, Vec<_>> = defined
        .map(|function| {
            (
                &function.name,
                function.instructions().filter_map(|(_, call)| call.callee()?.symbol()).collect(),
            )
        })
        .collect();
    // Peel off the functions that call none of those left; a cycle never goes.
    loop {
        let is_leaf = |callees: &Vec<_>| !callees.iter().any(|callee| callers.contains_key(callee));
        let leaves: Vec<_> =
            callers.iter().filter(|(_, callees)| is_leaf(callees)).map(|(&name, _)| name).collect();
        if leaves.is_empty() {
            return !callers.is_empty();
        }
        leaves.iter().for_each(|leaf| drop(callers.remove(leaf)));
    }
}

/// Whether warps trade registers at run time, which works only with the original's allotment.
pub fn trades_registers(module: &Module) -> bool {
    let mut instructions = module.functions().flat_map(Function::instructions);
    instructions.any(|(_, instruction)| instruction.name() == "setmaxnreg")
}

/// Whether a running block may take over the work of blocks that have not started. A sample of such
/// blocks does more than its share.
pub fn steals_work(module: &Module) -> bool {
    let mut instructions = module.functions().flat_map(Function::instructions);
    instructions.any(|(_, instruction)| instruction.name() == "clusterlaunchcontrol")
}

/// The shape that `__block_size__` fixes. A launch of such a kernel counts clusters, not blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FixedShape {
    pub block: [u32; 3],
    pub blocks_per_cluster: [u32; 3],
}

pub fn fixed_shape(kernel: &Function) -> Option<FixedShape> {
    let extent = |name| {
        let mut sides = kernel.directive(name)?.arguments.split(',');
        Some([(); 3].map(|()| sides.next().and_then(|side| side.trim().parse().ok()).unwrap_or(1)))
    };
    kernel.directive("blocksareclusters")?;
    Some(FixedShape { block: extent("reqntid")?, blocks_per_cluster: extent("reqnctapercluster")? })
}

/// The bytes of each parameter when a launch passes them all in one buffer.
pub fn parameter_ranges(kernel: &Function) -> Vec<std::ops::Range<usize>> {
    let mut end = 0usize;
    let range = |parameter: &Parameter| {
        let (bytes, alignment) = match *parameter {
            Parameter::Variable(local) => {
                (kernel[local].bytes().unwrap_or(0), kernel[local].effective_alignment())
            }
            Parameter::Register(register) => {
                (kernel[register].element.bytes().into(), kernel[register].element.bytes())
            }
        };
        let start = end.next_multiple_of(alignment.max(1) as usize);
        end = start.saturating_add(bytes as usize);
        start..end
    };
    kernel.parameters.iter().map(range).collect()
}

/// For each parameter, the type that it is declared with; absent for a structure.
pub fn parameter_types(kernel: &Function) -> Vec<Option<Type>> {
    let element = |parameter: &Parameter| match *parameter {
        Parameter::Variable(local) if !kernel[local].dimensions.is_empty() => None,
        Parameter::Variable(local) => kernel[local].element,
        Parameter::Register(register) => Some(kernel[register].element),
    };
    kernel.parameters.iter().map(element).collect()
}

/// A twin is linked, so `ptxas` knows no more of where its shared arrays lie than they declare, and
/// would not merge neighbouring loads as it did in the original. Nothing changes if that takes room.
pub fn align_shared_arrays(module: &mut Module) {
    const WIDEST_LOAD: u32 = 16;
    let all = module.items.iter_mut().flat_map(|item| match item {
        Item::Variable(variable) => std::slice::from_mut(variable),
        Item::Function(function) => &mut function.locals[..],
        _ => &mut [],
    });
    let mut shared: Vec<_> = all.filter(|variable| variable.space == Space::Shared).collect();
    shared.retain(|variable| variable.linkage != Some(Linkage::Extern));
    if shared
        .iter()
        .all(|variable| variable.bytes().is_some_and(|bytes| bytes % u64::from(WIDEST_LOAD) == 0))
    {
        for variable in shared {
            if let Some(old) = variable.alignment.filter(|&old| old < WIDEST_LOAD) {
                variable.qualifiers = variable
                    .qualifiers
                    .replace(&format!(".align {old}"), &format!(".align {WIDEST_LOAD}"))
                    .into();
                variable.alignment = Some(WIDEST_LOAD);
            }
        }
    }
}

/// Caps the registers of the module's kernels, unless their author capped them lower.
pub fn limit_registers(module: &mut Module, limit: u32) {
    for kernel in
        module.functions_mut().filter(|function| function.is_kernel && function.body.is_some())
    {
        let own =
            kernel.directive("maxnreg").and_then(|directive| directive.arguments.parse().ok());
        kernel.directives.retain(|directive| directive.name != "maxnreg");
        let arguments = limit.min(own.unwrap_or(limit)).to_string().into();
        kernel
            .directives
            .push(warplens_ptx::FunctionDirective { name: "maxnreg".into(), arguments });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(directives: &str, body: &str) -> Module {
        let text = format!(
            ".version 9.0\n.target sm_100a\n.address_size 64\n.entry k()\n{directives}\n{{ .reg .b32 %r<2>; {body} ret; }}"
        );
        warplens_ptx::parse(&text).unwrap().module
    }

    #[test]
    fn only_an_access_within_a_loop_counts_as_one() {
        let (load, back) = ("ld.shared.b32 %r0, [%r1];", ".reg .pred %p; @%p bra again;");
        let has_one = |body: String| has_access_in_loop(&module("", &body));
        assert!(has_one(format!("again: {load} {back}")));
        assert!(!has_one(format!("{load} again: {back}")));
    }

    #[test]
    fn a_kernel_that_cancels_other_blocks_steals_work() {
        let cancel =
            "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128";
        assert!(steals_work(&module("", &format!("{cancel} [%r0], [%r1];"))));
        assert!(!steals_work(&module("", "")));
    }

    #[test]
    fn only_a_kernel_that_is_launched_by_clusters_has_a_fixed_shape() {
        let required = ".reqntid 128, 2\n.reqnctapercluster 2, 3, 4";
        let shape =
            |directives: &str| module(directives, "").kernels().next().and_then(fixed_shape);
        let fixed = FixedShape { block: [128, 2, 1], blocks_per_cluster: [2, 3, 4] };
        assert_eq!(shape(&format!(".blocksareclusters\n{required}")), Some(fixed));
        assert_eq!(shape(required), None);
    }
}
