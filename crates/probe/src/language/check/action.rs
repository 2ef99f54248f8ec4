//! Calls that stand as statements.

use super::expression::function_names;
use super::{Checker, Result, look_up, nearest};
use crate::language::built_in::Needs;
use crate::language::syntax::Expression as Written;
use crate::language::token::Word;
use crate::language::{Aggregate, Output, Point, Ratio, Scope, Statement};

const MAX_RECORD_VALUES: usize = 8;

#[derive(Clone, Copy)]
enum Action {
    Output { aggregate: Aggregate, once_per_warp: bool },
    Ratio,
    Barrier,
}

const fn each_thread(aggregate: Aggregate) -> Action {
    Action::Output { aggregate, once_per_warp: false }
}

const ACTIONS: &[(&str, Action)] = &[
    ("count", each_thread(Aggregate::Sum)),
    ("countWarp", Action::Output { aggregate: Aggregate::Sum, once_per_warp: true }),
    ("minimum", each_thread(Aggregate::Minimum)),
    ("maximum", each_thread(Aggregate::Maximum)),
    ("histogram", each_thread(Aggregate::Histogram)),
    ("emit", each_thread(Aggregate::Record)),
    ("ratio", Action::Ratio),
    ("syncThreads", Action::Barrier),
];

const SCOPES: &[(&str, Scope)] = &[
    ("PER_SITE", Scope::Site),
    ("PER_LINE", Scope::Line),
    ("PER_BASIC_BLOCK", Scope::BasicBlock),
    ("PER_BLOCK", Scope::Block),
    ("PER_SM", Scope::Multiprocessor),
    ("PER_KERNEL", Scope::Kernel),
];

impl<'a> Checker<'a> {
    pub(super) fn action(
        &mut self,
        name: &Word,
        arguments: &[Written<'a>],
    ) -> Result<Option<Statement>> {
        Ok(Some(match look_up(ACTIONS, name, "action") {
            Ok(Action::Output { aggregate, once_per_warp }) => {
                self.output(name, aggregate, once_per_warp, arguments)?
            }
            Ok(Action::Ratio) => return self.ratio(name, arguments).map(|()| None),
            Ok(Action::Barrier) if !arguments.is_empty() => {
                return Err(name.mistake("this takes no arguments", "remove them"));
            }
            Ok(Action::Barrier)
                if self.conditions > 0
                    || !matches!(self.rule.point, Point::KernelEntry | Point::KernelExit) =>
            {
                let hint = "a barrier can stand at kernel entry or exit, outside any `if` or loop";
                return Err(name.mistake("threads may have diverged here, and would hang", hint));
            }
            Ok(Action::Barrier) => Statement::Barrier,
            Err(_) if function_names().any(|function| function.eq_ignore_ascii_case(name.text)) => {
                Statement::Assign(self.new_local(), self.call(name, arguments)?)
            }
            Err(_) => {
                return Err(nearest(
                    name,
                    "action",
                    ACTIONS.iter().map(|&(name, _)| name).chain(function_names()),
                ));
            }
        }))
    }

    fn output(
        &mut self,
        action: &Word,
        aggregate: Aggregate,
        once_per_warp: bool,
        arguments: &[Written<'a>],
    ) -> Result<Statement> {
        let one = [Written::Number { value: 1, is_signed: true }];
        let (name, values, scope) = match (aggregate, arguments) {
            (Aggregate::Record, [Written::Name(name), values @ ..])
                if values.len() <= MAX_RECORD_VALUES =>
            {
                (name, values, Scope::Line)
            }
            (Aggregate::Record, _) => {
                let hint = format!(
                    "as in `emit(loads, accessAddress())`, with up to {MAX_RECORD_VALUES} values"
                );
                return Err(action.mistake("this takes a name, then values", hint));
            }
            (Aggregate::Sum, [Written::Name(name)]) => (name, &one[..], Scope::Line),
            (_, [Written::Name(name), _]) => (name, &arguments[1..], Scope::Line),
            (_, [Written::Name(name), _, Written::Name(scope)]) => {
                (name, &arguments[1..2], look_up(SCOPES, scope, "scope")?)
            }
            _ => {
                let hint = format!("as in `{}(widths, accessWidth(), PER_LINE)`", action.text);
                return Err(action.mistake("this takes a name, a value and perhaps a scope", hint));
            }
        };
        let output = Output { name: name.text.into(), aggregate, scope };
        if *self.outputs.entry(name.text).or_insert_with(|| output.clone()) != output {
            return Err(name.mistake(
                "this name is used with another action or scope",
                "give each its own name",
            ));
        }
        let keys: &[_] = match scope {
            _ if aggregate == Aggregate::Record => &["blockId()", "blockThreadId()"],
            Scope::Block => &["blockId()"],
            Scope::Multiprocessor => &["smId()"],
            Scope::BasicBlock => self.require(action, Needs::Block).map(|()| &[])?,
            _ => &[],
        };
        let keys = keys.iter().map(|key| self.defined(action, key)).collect::<Result<_>>()?;
        let values = values.iter().map(|value| self.value(value)).collect::<Result<_>>()?;
        Ok(Statement::Output { output, once_per_warp, values, keys })
    }

    fn ratio(&mut self, action: &Word, arguments: &[Written<'a>]) -> Result<()> {
        let usage = || {
            action.mistake(
                "this takes a name, a factor and two sums of counters",
                "as in `ratio(percent, 100, hits, hits + misses)`",
            )
        };
        let [Written::Name(name), Written::Number { value: scale, .. }, above, below] = arguments
        else {
            return Err(usage());
        };
        let (above, below) = names_in_sum(above).zip(names_in_sum(below)).ok_or_else(usage)?;
        let texts = |words: &[Word]| words.iter().map(|word| word.text.into()).collect();
        self.probe.ratios.push(Ratio {
            name: name.text.into(),
            scale: *scale,
            above: texts(&above),
            below: texts(&below),
        });
        self.ratio_terms.extend(above.into_iter().chain(below));
        Ok(())
    }

    pub(super) fn check_ratios(&self) -> Result<()> {
        let is_counter = |name: &str| {
            self.outputs.get(name).is_some_and(|output| output.aggregate == Aggregate::Sum)
        };
        match self.ratio_terms.iter().find(|term| !is_counter(term.text)) {
            Some(term) => Err(nearest(
                term,
                "counter",
                self.outputs.keys().copied().filter(|name| is_counter(name)),
            )),
            None => Ok(()),
        }
    }
}

fn names_in_sum<'a>(sum: &Written<'a>) -> Option<Vec<Word<'a>>> {
    match sum {
        Written::Name(name) => Some(vec![name.clone()]),
        Written::Binary("+", sides) => {
            Some([names_in_sum(&sides[0])?, names_in_sum(&sides[1])?].concat())
        }
        _ => None,
    }
}
