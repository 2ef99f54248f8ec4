//! A function's statements with its plan carried out.

use indexmap::IndexSet;
use warplens_ptx::{
    Base, Function, Instruction, Name, Opcode, Operand, Parameter, Place, Space, Statement, Type,
    Variable,
};

use super::counters::Counters;
use super::{Options, capture, direct_callee, emit, measure};
use crate::plan::{Plan, Step};

const SHARD_PARAMETER: &str = "__warplens_shard";

fn probed_name(function: &str) -> Name {
    format!("{function}$probed").into()
}

/// A device function that takes its warp's shard as a first parameter. The original stays, for
/// unprobed blocks and for calls through pointers.
pub fn probed_copy(
    original: &Function,
    plan: &Plan,
    callees: &IndexSet<Name>,
    options: Options,
) -> Function {
    let mut copy =
        Function { name: probed_name(&original.name), linkage: None, ..original.clone() };
    if copy.body.is_some() {
        let prologue = format!("ld.param.u64 %wl_shard, [{SHARD_PARAMETER}];\n");
        copy.body = Some(probed(&mut copy, plan, callees, options, prologue));
    }
    let shard = copy.add_local(Variable::scalar(Space::Param, Type::B64, SHARD_PARAMETER));
    copy.parameters.insert(0, Parameter::Variable(shard));
    copy
}

/// The new statements. `prologue` sets `%wl_shard`.
pub fn probed(
    function: &mut Function,
    plan: &Plan,
    callees: &IndexSet<Name>,
    options: Options,
    prologue: String,
) -> Vec<Statement> {
    let exit = function.add_label("$wl_exit".into());
    let argument =
        function.add_local(Variable::scalar(Space::Param, Type::B64, "__warplens_argument"));
    let counters = Counters::place(plan, options.register_counters);
    let epilogue = counters.flush();

    let mut entry = String::new();
    emit!(entry, ".reg .b64 %wl_shard;\n.reg .b32 %wl_lane, %wl_below;");
    emit!(entry, "{}{}{prologue}", capture::declare(plan), counters.declare());
    emit!(entry, "mov.u32 %wl_lane, %laneid;\nmov.u32 %wl_below, %lanemask_lt;");
    let mut body = vec![Statement::Verbatim(entry)];

    let mut steps = plan.steps.iter().peekable();
    for position in 0..=function.statements().len() {
        while let Some((_, step)) = steps.next_if(|(before, _)| *before == position) {
            body.push(Statement::Verbatim(match step {
                Step::Capture(index) => {
                    capture::capture(function, *index, &plan.measurements[*index])
                }
                Step::Measure(indices) => measure::measure(plan, indices.clone(), &counters),
            }));
        }
        match function.statements().get(position) {
            Some(Statement::Instruction(Instruction {
                opcode: Opcode::Ret | Opcode::Exit,
                guard,
                ..
            })) if !epilogue.is_empty() => {
                body.push(Statement::Instruction(Instruction::new(
                    *guard,
                    "bra",
                    vec![Operand::Label(exit)],
                )));
            }
            Some(Statement::Instruction(call))
                if direct_callee(call).is_some_and(|name| callees.contains(name)) =>
            {
                body.extend([
                    Statement::OpenScope,
                    Statement::Variable(argument),
                    Statement::Verbatim(format!(
                        "st.param.b64 [{}], %wl_shard;",
                        function[argument].name
                    )),
                    Statement::Instruction(probed_call(call.clone(), Base::Local(argument))),
                    Statement::CloseScope,
                ]);
            }
            statement => body.extend(statement.cloned()),
        }
    }
    if !epilogue.is_empty() {
        body.extend([Statement::Label(exit), Statement::Verbatim(epilogue + "ret;")]);
    }
    body
}

fn probed_call(mut call: Instruction, shard: Base) -> Instruction {
    let position = call.callee_position().unwrap_or(0);
    let shard = Operand::AddressOf(Place::at(shard));
    if let Some(Place { base: Base::Symbol(name), .. }) = call.operands[position].place_mut() {
        *name = probed_name(name);
    }
    match call.operands.get_mut(position + 1) {
        Some(Operand::List(arguments)) => arguments.insert(0, shard),
        _ => call.operands.push(Operand::List(vec![shard])),
    }
    call
}

/// Removes the declarations of variables in some spaces and returns them. They are renamed, as
/// scopes no longer keep them apart.
pub fn take_variables(function: &mut Function, in_space: impl Fn(Space) -> bool) -> Vec<Statement> {
    let Some(body) = &mut function.body else { return Vec::new() };
    let locals = &mut function.locals;
    let taken = body.extract_if(.., |statement| match statement {
        Statement::Variable(local) if in_space(locals[local.index()].space) => {
            locals[local.index()].name += &format!("$wl{}", local.0);
            true
        }
        _ => false,
    });
    taken.collect()
}
