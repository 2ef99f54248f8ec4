//! Resolves the names in expressions, and works out which are signed.

use warplens_ptx::Space;

use super::{Checker, Result, nearest};
use crate::language::built_in::{BUILT_INS, Meaning, Needs};
use crate::language::syntax::Expression as Written;
use crate::language::token::{Cursor, Word};
use crate::language::{Buffer, BuiltIn, Expression, Operator, Point, parse};

const MAX_OPERANDS: u64 = 8;

/// The functions that take arguments, each as it is called.
const WITH_ARGUMENTS: [&str; 7] = [
    "operandValue(0)",
    "isNaN(bits)",
    "isInfinite(bits)",
    "activeThreadSum(value)",
    "uniqueElementCount(sharedMem, overHalfWarp)",
    "atomicAdd(globalMem, index, value)",
    "atomicIncrement(globalMem, index)",
];

pub fn function_names() -> impl Iterator<Item = &'static str> {
    let with_arguments = WITH_ARGUMENTS.iter().filter_map(|usage| usage.split('(').next());
    BUILT_INS.iter().map(|&(name, _)| name).chain(with_arguments)
}

fn is_true(value: Expression) -> Expression {
    Expression::binary(Operator::NotEqual, value, Expression::Number(0))
}

impl<'a> Checker<'a> {
    pub(super) fn value(&mut self, written: &Written<'a>) -> Result<Expression> {
        Ok(self.typed(written)?.0)
    }

    /// With whether it is signed: as in C, an operation is only if both its sides are.
    pub(super) fn typed(&mut self, written: &Written<'a>) -> Result<(Expression, bool)> {
        use Expression::Number;
        Ok(match written {
            Written::Number { value, is_signed } => (Number(*value), *is_signed),
            Written::Name(name) => self.variable(name)?,
            Written::Call(name, arguments) => (self.call(name, arguments)?, false),
            Written::Cast { is_signed, value } => (self.value(value)?, *is_signed),
            Written::Index(name, index) => {
                let index = self.value(index)?;
                (Expression::Load(self.buffer(name, &index)?, Box::new(index)), false)
            }
            Written::Unary(operator, value) => match (*operator, self.typed(value)?) {
                ("-", (value, is_signed)) => {
                    (Expression::binary(Operator::Subtract, Number(0), value), is_signed)
                }
                ("~", (value, is_signed)) => {
                    (Expression::binary(Operator::Xor, value, Number(u64::MAX)), is_signed)
                }
                ("!", (value, _)) => (Expression::binary(Operator::Equal, value, Number(0)), true),
                (_, unchanged) => unchanged,
            },
            Written::Binary(symbol, sides) => {
                let ((left, left_is_signed), (right, right_is_signed)) =
                    (self.typed(&sides[0])?, self.typed(&sides[1])?);
                let is_signed =
                    left_is_signed && (right_is_signed || matches!(*symbol, "<<" | ">>"));
                match Operator::from_symbol(symbol, is_signed) {
                    Some(operator) => (
                        Expression::binary(operator, left, right),
                        is_signed || operator.compares(),
                    ),
                    None if *symbol == "&&" => {
                        (Expression::Select(Box::new([left, is_true(right), Number(0)])), true)
                    }
                    None => (Expression::Select(Box::new([left, Number(1), is_true(right)])), true),
                }
            }
            Written::Conditional(parts) => {
                let (condition, then, otherwise) =
                    (self.value(&parts[0])?, self.typed(&parts[1])?, self.typed(&parts[2])?);
                (
                    Expression::Select(Box::new([condition, then.0, otherwise.0])),
                    then.1 && otherwise.1,
                )
            }
        })
    }

    fn variable(&self, name: &Word) -> Result<(Expression, bool)> {
        if let Some(&(variable, is_signed)) =
            self.scopes.iter().rev().find_map(|scope| scope.get(name.text))
        {
            return Ok((Expression::Variable(variable), is_signed));
        }
        if function_names().any(|function| function.eq_ignore_ascii_case(name.text)) {
            return Err(name.mistake("built-ins are called as functions", "add `()`"));
        }
        let mut mistake =
            nearest(name, "variable", self.scopes.iter().flat_map(|scope| scope.keys().copied()));
        mistake.hint += "; declare one with `unsigned long`";
        Err(mistake)
    }

    /// The value of an expression that this file spells out. A mistake in it lies at `name`.
    pub(super) fn defined(&mut self, name: &Word, definition: &'static str) -> Result<Expression> {
        let value = parse::expression(&mut Cursor::new(definition))
            .and_then(|written| self.value(&written));
        value.map_err(|mistake| name.mistake(mistake.message, mistake.hint))
    }

    pub(super) fn call(&mut self, name: &Word, arguments: &[Written<'a>]) -> Result<Expression> {
        let function = function_names().find(|function| function.eq_ignore_ascii_case(name.text));
        let function = function.ok_or_else(|| nearest(name, "built-in", function_names()))?;
        if let Some(&(_, meaning)) = BUILT_INS.iter().find(|&&(own, _)| own == function) {
            return match meaning {
                _ if !arguments.is_empty() => {
                    Err(name.mistake("this takes no arguments", "remove them"))
                }
                Meaning::Is(built_in, needs) => {
                    self.require(name, needs).map(|()| Expression::BuiltIn(built_in))
                }
                Meaning::Defined(definition) => self.defined(name, definition),
            };
        }
        Ok(match (function, arguments) {
            ("operandValue", &[Written::Number { value: index @ ..MAX_OPERANDS, .. }]) => self
                .require(name, Needs::Instruction)
                .map(|()| Expression::BuiltIn(BuiltIn::Operand(index as u8)))?,
            ("isNaN" | "isInfinite", [bits]) => {
                self.require(name, Needs::Instruction)?;
                Expression::IsNotFinite {
                    is_nan: function == "isNaN",
                    format: None,
                    bits: Box::new(self.value(bits)?),
                }
            }
            ("activeThreadSum", []) => self.defined(name, "activeThreadCount()")?,
            ("activeThreadSum", [value]) => Expression::WarpSum(Box::new(self.value(value)?)),
            ("uniqueElementCount", [Written::Name(buffer), over_half_warp]) => {
                let in_block = self.defined(name, "blockThreadId()")?;
                let buffer = self.buffer(buffer, &in_block)?;
                let index = if buffer == Buffer::Shared {
                    in_block
                } else {
                    self.defined(name, "globalThreadId()")?
                };
                Expression::UniqueCount(buffer, Box::new([index, self.value(over_half_warp)?]))
            }
            ("atomicAdd", [Written::Name(buffer), index, _])
            | ("atomicIncrement", [Written::Name(buffer), index]) => {
                let index = self.value(index)?;
                let amount = arguments
                    .get(2)
                    .map_or(Ok(Expression::Number(1)), |amount| self.value(amount))?;
                Expression::AtomicAdd(self.buffer(buffer, &index)?, Box::new([index, amount]))
            }
            _ => {
                let usage = WITH_ARGUMENTS
                    .iter()
                    .find(|usage| usage.starts_with(function))
                    .unwrap_or(&function);
                return Err(name.mistake("these arguments do not fit", format!("as in `{usage}`")));
            }
        })
    }

    pub(super) fn require(&self, name: &Word, needs: Needs) -> Result<()> {
        let (point, spaces) = (self.rule.point, &self.rule.filters.spaces);
        match needs {
            Needs::Block if matches!(point, Point::KernelEntry | Point::KernelExit) => Err(name
                .mistake(
                    "there is no basic block here",
                    "use it under `ON_BASIC_BLOCK_ENTRY:` or `ON_INSTRUCTION:`",
                )),
            Needs::Instruction if point != Point::Instruction => {
                Err(name.mistake("there is no instruction here", "use it under `ON_INSTRUCTION:`"))
            }
            Needs::OneSpace if !matches!(spaces[..], [space] if space != Space::Tex) => Err(name
                .mistake(
                    "this measures an access",
                    "use it under `ON_INSTRUCTION:` and one space, such as `GLOBAL:`",
                )),
            Needs::Only(space) if spaces[..] != [space] => {
                let hint = format!(
                    "use it under `ON_INSTRUCTION: {}:`, with no other space",
                    space.keyword().to_uppercase()
                );
                Err(name.mistake(format!("this measures {} memory", space.keyword()), hint))
            }
            _ => Ok(()),
        }
    }
}
