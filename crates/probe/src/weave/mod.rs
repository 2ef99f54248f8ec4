//! Inserts probes into a module's kernels and into copies of the functions they call.
//!
//! Probe code names only registers of its own, which start with `%wl_`. It acts on the lanes that
//! are active, and branches only where all of them agree, so it neither splits nor joins warps.

mod body;
mod capture;
mod counters;
mod global;
mod kernel;
mod measure;
mod shared;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use warplens_ptx::{
    Architecture, Function, Instruction, Item, Module, Name, Opcode, Space, Statement,
};

use crate::plan::{Sites, plan};
use crate::{Layout, Probe, Unsupported};

/// Appends formatted lines of PTX to a `String`.
macro_rules! emit {
    ($code:expr, $($text:tt)*) => {{
        $code.push_str(&format!($($text)*));
        $code.push('\n');
    }};
}
use emit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// Keep an unprobed copy of each kernel's body, for the blocks outside the sample.
    pub sampled: bool,
    /// How many of a function's counters may live in registers, two each, until it returns.
    pub register_counters: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { sampled: false, register_counters: 12 }
    }
}

/// Gives every kernel one more parameter, a [`crate::LaunchParameter`].
pub fn weave(
    module: &mut Module,
    probes: &[Probe],
    mut options: Options,
) -> Result<Layout, Unsupported> {
    if module.address_size != Some(64) {
        return Err(Unsupported("its PTX has 32-bit addresses: build it with `-m64`".into()));
    }
    if module.kernels().any(kernel::is_woven) {
        return Err(Unsupported("its PTX has probes already: start from the original".into()));
    }
    let mut sites = Sites::new(module, probes);
    let callees = callees(module, &mut sites);
    let is_callee = |function: &Function| callees.contains(&function.name);
    let exits = |function: &Function| {
        function.instructions().any(|(_, instruction)| instruction.opcode == Opcode::Exit)
    };
    // A thread that exits inside a call would take its callers' counts with it.
    if module.functions().any(|function| is_callee(function) && exits(function)) {
        options.register_counters = 0;
    }
    let spaces: FxHashMap<_, _> =
        module.variables().map(|variable| (variable.name.clone(), variable.space)).collect();

    let mut items = Vec::new();
    for item in std::mem::take(&mut module.items) {
        match item {
            Item::Function(mut function) if function.is_kernel && function.body.is_some() => {
                let plan = plan(&function, probes, &spaces, &mut sites);
                kernel::weave(&mut function, &plan, &callees, options);
                items.push(Item::Function(function));
            }
            Item::Function(mut function) if is_callee(&function) => {
                items.extend(share_static_variables(&mut function));
                let plan = plan(&function, probes, &spaces, &mut sites);
                let probed = body::probed_copy(&function, &plan, &callees, options);
                items.extend([Item::Function(function), Item::Function(probed)]);
            }
            // A debugger's tables describe the code as it was.
            Item::Section { ref name, .. } if name != ".debug_str" => {}
            item => items.push(item),
        }
    }
    module.items = items;
    kernel::redeclare(module);
    module.target.options.retain(|option| option != "debug");
    // `activemask` and `match` need these.
    module.version = module.version.max((6, 3));
    module.target.architecture =
        module.target.architecture.max(Architecture { number: 70, suffix: None });
    Ok(sites.finish())
}

fn direct_callee(instruction: &Instruction) -> Option<&Name> {
    instruction.callee()?.symbol()
}

/// The functions with a body that kernels reach by direct calls.
fn callees(module: &Module, sites: &mut Sites) -> IndexSet<Name> {
    let defined =
        module.functions().filter(|function| function.body.is_some() && !function.is_kernel);
    let defined: FxHashMap<_, _> = defined.map(|function| (&function.name, function)).collect();
    let mut callees = IndexSet::new();
    let mut pending: Vec<_> = module.kernels().collect();
    while let Some(function) = pending.pop() {
        for (_, call) in
            function.instructions().filter(|(_, instruction)| instruction.opcode == Opcode::Call)
        {
            match direct_callee(call) {
                Some(name) => {
                    pending.extend(defined.get(name).filter(|_| callees.insert(name.clone())))
                }
                None => drop(sites.uncounted.insert("calls through pointers".into())),
            }
        }
    }
    callees
}

/// Moves a function's shared, global and constant variables out to the module, so that it and its
/// probed copy use the same ones.
fn share_static_variables(function: &mut Function) -> Vec<Item> {
    let is_static = |space| matches!(space, Space::Shared | Space::Global | Space::Const);
    let declarations = body::take_variables(function, is_static);
    let mut items = Vec::new();
    for declaration in declarations {
        if let Statement::Variable(local) = declaration {
            function[local].name =
                format!("{}${}", function.name, function[local].name.trim_start_matches('%'))
                    .into();
            items.push(Item::Variable(function[local].clone()));
        }
    }
    items
}
