//! Resolves names, and refuses what could harm the program: the statements.

mod action;
mod expression;

use rustc_hash::FxHashMap;

use super::filter::{LABELS, Label};
use super::syntax::{self, Loop};
use super::token::Word;
use super::{
    Buffer, Expression, Mistake, Operator, Output, Point, Probe, Rule, Statement, Variable,
    nearest_name,
};

type Result<T> = std::result::Result<T, Mistake>;

const DEFAULT_GLOBAL_WORDS: u64 = 1 << 20;
const MAX_GLOBAL_WORDS: u64 = 1 << 25;
const SHARED_WORDS: u64 = 1024;

struct Checker<'a> {
    probe: Probe,
    /// The one being filled.
    rule: Rule,
    /// Variables and whether they are signed; the outermost scope is the thread's.
    scopes: Vec<FxHashMap<&'a str, (Variable, bool)>>,
    outputs: FxHashMap<&'a str, Output>,
    /// Names that ratios use, which must be counted somewhere.
    ratio_terms: Vec<Word<'a>>,
    locals: u32,
    loops: u32,
    conditions: u32,
}

pub fn check(name: &str, statements: &[syntax::Statement]) -> Result<Probe> {
    let mut checker = Checker {
        probe: Probe { name: name.into(), ..Probe::default() },
        rule: Rule::default(),
        scopes: vec![FxHashMap::default()],
        outputs: FxHashMap::default(),
        ratio_terms: Vec::new(),
        locals: 0,
        loops: 0,
        conditions: 0,
    };
    let mut follows_label = false;
    for statement in statements {
        if let syntax::Statement::Label(word) = statement {
            checker.label(word, follows_label)?;
        } else {
            let mut body = std::mem::take(&mut checker.rule.body);
            checker.statement(statement, &mut body)?;
            checker.rule.body = body;
        }
        follows_label = matches!(statement, syntax::Statement::Label(_));
    }
    checker.check_ratios()?;
    checker.start_rule(Point::default());
    Ok(checker.probe)
}

fn nearest<'t>(word: &Word, kind: &str, names: impl Iterator<Item = &'t str>) -> Mistake {
    word.mistake(format!("unknown {kind}"), nearest_name(word.text, names))
}

fn look_up<T: Copy>(table: &[(&str, T)], word: &Word, kind: &str) -> Result<T> {
    let entry = table.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.text));
    entry
        .map(|&(_, value)| value)
        .ok_or_else(|| nearest(word, kind, table.iter().map(|&(name, _)| name)))
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

impl<'a> Checker<'a> {
    fn start_rule(&mut self, point: Point) {
        let finished = std::mem::replace(&mut self.rule, Rule { point, ..Rule::default() });
        self.probe.rules.extend((!finished.body.is_empty()).then_some(finished));
    }

    fn label(&mut self, word: &Word, follows_label: bool) -> Result<()> {
        let filters = &mut self.rule.filters;
        match look_up(LABELS, word, "label")? {
            Label::Point(point) => self.start_rule(point),
            _ if !follows_label || self.rule.point != Point::Instruction => {
                return Err(word.mistake(
                    "a filter chooses among instructions",
                    "put `ON_INSTRUCTION:` right before it",
                ));
            }
            Label::Class(class) => add_once(&mut filters.classes, class),
            Label::Space(space) => add_once(&mut filters.spaces, space),
            Label::Type { is_float } => add_once(&mut filters.floatness, is_float),
            Label::Issued => filters.as_issued = true,
        }
        Ok(())
    }

    fn scoped(
        &mut self,
        statements: &[syntax::Statement<'a>],
        body: &mut Vec<Statement>,
    ) -> Result<()> {
        self.scopes.push(FxHashMap::default());
        statements.iter().try_for_each(|statement| self.statement(statement, body))?;
        self.scopes.pop();
        Ok(())
    }

    fn conditional(&mut self, statements: &[syntax::Statement<'a>]) -> Result<Vec<Statement>> {
        let mut body = Vec::new();
        self.conditions += 1;
        self.scoped(statements, &mut body)?;
        self.conditions -= 1;
        Ok(body)
    }

    fn statement(
        &mut self,
        statement: &syntax::Statement<'a>,
        body: &mut Vec<Statement>,
    ) -> Result<()> {
        use syntax::Statement as Written;
        match statement {
            Written::Label(word) => {
                return Err(word.mistake(
                    "a label cannot stand within braces",
                    "move it to the probe's top level",
                ));
            }
            Written::Block(statements) => self.scoped(statements, body)?,
            Written::Declaration { name, length: Some(length), .. } => {
                self.size_global_memory(name, length)?
            }
            Written::Declaration { is_signed, name, value, .. } => {
                let value = value.as_ref().map(|value| self.value(value)).transpose()?;
                let variable = self.declare(name, *is_signed)?;
                // A thread's variables are zero at its start.
                let zero = matches!(variable, Variable::Local(_)).then_some(Expression::Number(0));
                body.extend(value.or(zero).map(|value| Statement::Assign(variable, value)));
            }
            Written::Assignment { target, operator, value } => {
                self.assignment(target, operator, value, body)?
            }
            Written::Call(name, arguments) => body.extend(self.action(name, arguments)?),
            Written::If(condition, then, otherwise) => {
                body.push(Statement::If(
                    self.value(condition)?,
                    self.conditional(then)?,
                    self.conditional(otherwise)?,
                ));
            }
            Written::Loop(written) => body.push(self.repeat(written)?),
            Written::Jump(word) if self.loops == 0 => {
                return Err(word.mistake("this is in no loop", "use `if` instead"));
            }
            Written::Jump(word) if word.text.eq_ignore_ascii_case("break") => {
                body.push(Statement::Break)
            }
            Written::Jump(_) => body.push(Statement::Continue),
        }
        Ok(())
    }

    fn repeat(&mut self, written: &Loop<'a>) -> Result<Statement> {
        let mut test = |condition: &Option<syntax::Expression<'a>>| -> Result<Vec<Statement>> {
            let condition =
                condition.as_ref().map(|condition| self.value(condition)).transpose()?;
            Ok(Vec::from_iter(
                condition
                    .map(|condition| Statement::If(condition, Vec::new(), vec![Statement::Break])),
            ))
        };
        let (mut body, mut step) = (test(&written.before)?, test(&written.after)?);
        self.loops += 1;
        body.extend(self.conditional(&written.body)?);
        step.extend(self.conditional(&written.step)?);
        self.loops -= 1;
        Ok(Statement::Loop { body, step })
    }

    fn new_local(&mut self) -> Variable {
        self.locals += 1;
        Variable::Local(self.locals - 1)
    }

    fn declare(&mut self, name: &Word<'a>, is_signed: bool) -> Result<Variable> {
        let variable = if self.scopes.len() > 1 {
            self.new_local()
        } else {
            self.probe.thread_variables += 1;
            Variable::Thread(self.probe.thread_variables - 1)
        };
        match self
            .scopes
            .last_mut()
            .and_then(|scope| scope.insert(name.text, (variable, is_signed)))
        {
            None => Ok(variable),
            Some(_) => Err(name.mistake(
                "this is declared twice",
                "rename it, or put braces around its statements",
            )),
        }
    }

    fn size_global_memory(&mut self, name: &Word, length: &syntax::Expression<'a>) -> Result<()> {
        if !name.text.eq_ignore_ascii_case("globalMem")
            || self.probe.buffer_words[Buffer::Global as usize] != 0
        {
            return Err(name.mistake(
                "probes have no arrays of their own",
                "only `globalMem` is given a size, before its first use",
            ));
        }
        match crate::plan::fold(self.value(length)?) {
            Expression::Number(words @ 1..=MAX_GLOBAL_WORDS) => {
                self.probe.buffer_words[Buffer::Global as usize] = words
            }
            _ => {
                return Err(name.mistake(
                    "this size cannot be had",
                    format!("give a constant from 1 to {MAX_GLOBAL_WORDS}"),
                ));
            }
        }
        Ok(())
    }

    /// Notes the use, as a probe gets only the memory that it can reach.
    fn buffer(&mut self, name: &Word, index: &Expression) -> Result<Buffer> {
        let buffer = look_up(
            &[("globalMem", Buffer::Global), ("sharedMem", Buffer::Shared)],
            name,
            "buffer",
        )?;
        let words = &mut self.probe.buffer_words[buffer as usize];
        *words = match (buffer, index) {
            (Buffer::Global, _) if *words == 0 => DEFAULT_GLOBAL_WORDS,
            (Buffer::Global, _) => *words,
            (Buffer::Shared, Expression::Number(index @ ..SHARED_WORDS)) => (*words).max(index + 1),
            (Buffer::Shared, _) => SHARED_WORDS,
        };
        Ok(buffer)
    }

    fn assignment(
        &mut self,
        target: &syntax::Expression<'a>,
        operator: &Word,
        value: &syntax::Expression<'a>,
        body: &mut Vec<Statement>,
    ) -> Result<()> {
        let ((old, is_signed), (value, value_is_signed)) =
            (self.typed(target)?, self.typed(value)?);
        let is_signed = is_signed && (value_is_signed || operator.text == ">>");
        let combine = |old| match Operator::from_symbol(operator.text, is_signed) {
            Some(operator) => Expression::binary(operator, old, value.clone()),
            None => value.clone(),
        };
        match old {
            Expression::Variable(variable) => body.push(Statement::Assign(variable, combine(old))),
            Expression::Load(buffer, index) => {
                // The index is worked out once.
                let place = self.new_local();
                let value =
                    combine(Expression::Load(buffer, Box::new(Expression::Variable(place))));
                body.extend([
                    Statement::Assign(place, *index),
                    Statement::Store { buffer, index: Expression::Variable(place), value },
                ]);
            }
            _ => {
                return Err(operator
                    .mistake("this cannot be assigned to", "assign to a variable or a buffer"));
            }
        }
        Ok(())
    }
}
