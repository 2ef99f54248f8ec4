//! Copies an instruction's operands for a measurement that runs later.
//!
//! Measurement N finds an address or branch index in `%wl_operandN`, and in `%wl_onN` whether
//! the lane takes part. Plain moves disturb no optimisation, and most cost nothing.

use warplens_ptx::{Base, Function, Guard, Operand, Register, Type};

use super::emit;
use crate::plan::{Measurement, Plan, Subject};

pub fn declare(plan: &Plan) -> String {
    let count = plan.measurements.len().max(1);
    format!(".reg .b64 %wl_operand<{count}>;\n.reg .pred %wl_on<{count}>;\n")
}

pub fn capture(function: &Function, index: usize, measurement: &Measurement) -> String {
    let mut code = String::new();
    let instruction = function.statements()[measurement.position].instruction();
    let Some(instruction) = instruction.filter(|_| measurement.subject != Subject::Warp) else {
        return code;
    };
    let (operand, on) = (format!("%wl_operand{index}"), format!("%wl_on{index}"));
    let widen = |register: Register| {
        let source = &function[register];
        format!("cvt.u64.u{} {operand}, {};", 8 * source.element.bytes(), source.name)
    };
    match instruction.guard {
        Some(Guard { predicate, negated }) => {
            emit!(
                code,
                "{}.pred {on}, {};",
                if negated { "not" } else { "mov" },
                function[predicate].name
            );
        }
        None => emit!(code, "setp.eq.u32 {on}, 0, 0;"),
    }
    match (&measurement.subject, instruction.access(), instruction.operands.first()) {
        (Subject::Access(pattern), Some(access), _) => {
            match access.place.base {
                Base::Register(register) => {
                    emit!(
                        code,
                        "{}\nadd.s64 {operand}, {operand}, {};",
                        widen(register),
                        access.place.offset()
                    );
                }
                _ => emit!(code, "mov.u64 {operand}, 0;"),
            }
            if let Some(Operand::Register(size)) = access.source_size {
                let size = &function[*size];
                match size.element {
                    Type::Pred => emit!(code, "@{} setp.ne.u32 {on}, 0, 0;", size.name),
                    _ => emit!(code, "setp.ne.and.u32 {on}, {}, 0, {on};", size.name),
                }
            }
            if let Some(rows) = pattern.matrix_rows {
                emit!(code, "setp.lt.and.u32 {on}, %wl_lane, {rows}, {on};");
            }
        }
        (Subject::Switch, _, Some(Operand::Register(target))) => {
            emit!(code, "{}\nselp.b64 {operand}, {operand}, -1, {on};", widen(*target));
        }
        (Subject::Switch, ..) => emit!(code, "selp.b64 {operand}, 0, -1, {on};"),
        _ => {}
    }
    code
}
