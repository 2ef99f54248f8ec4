//! Resolves names, and refuses what the weaver cannot count.

use warplens_ptx::{AccessKind, Space};

use super::error::Mistake;
use super::parse::{Expression, Statement, Word};
use super::rules::*;

#[derive(Clone, Copy)]
enum Label {
    OnInstruction,
    Class(Class),
    Space(Space),
}

const LABELS: &[(&str, Label)] = &[
    ("ON_INSTRUCTION", Label::OnInstruction),
    ("MEM_READ", Label::Class(Class::Access(AccessKind::Load))),
    ("MEM_WRITE", Label::Class(Class::Access(AccessKind::Store))),
    ("ATOMIC", Label::Class(Class::Access(AccessKind::Atomic))),
    ("BRANCH", Label::Class(Class::Branch)),
    ("CALL", Label::Class(Class::Call)),
    ("BARRIER", Label::Class(Class::Barrier)),
    ("GLOBAL", Label::Space(Space::Global)),
    ("SHARED", Label::Space(Space::Shared)),
];

/// Each with the one space that it makes sense in, if any.
const BUILT_INS: &[(&str, (Amount, Option<Space>))] = &[
    ("isConditional", (Amount::Fact(Fact::IsConditional), None)),
    ("isBlockBarrier", (Amount::Fact(Fact::IsBlockBarrier), None)),
    ("activeThreadCount", (Amount::Quantity(Quantity::ActiveLanes), None)),
    ("divergentWarp", (Amount::Quantity(Quantity::Divergent), None)),
    ("requestCount", (Amount::Quantity(Quantity::Requests), None)),
    ("sectorCount", (Amount::Quantity(Quantity::Sectors), Some(Space::Global))),
    ("idealSectorCount", (Amount::Quantity(Quantity::IdealSectors), Some(Space::Global))),
    ("requestedBytes", (Amount::Quantity(Quantity::Bytes), Some(Space::Global))),
    ("wavefrontCount", (Amount::Quantity(Quantity::Wavefronts), Some(Space::Shared))),
    ("idealWavefrontCount", (Amount::Quantity(Quantity::IdealWavefronts), Some(Space::Shared))),
];

pub fn check(statements: Vec<Statement>) -> Result<Vec<Rule>, Mistake> {
    let mut rules: Vec<Rule> = Vec::new();
    for statement in statements {
        match statement {
            Statement::Label(word) => match (*look_up(LABELS, &word, "label")?, rules.last_mut()) {
                (Label::OnInstruction, _) => rules.push(Rule::default()),
                (Label::Class(class), Some(rule)) if rule.counts.is_empty() => {
                    add_once(&mut rule.classes, class)
                }
                (Label::Space(space), Some(rule)) if rule.counts.is_empty() => {
                    add_once(&mut rule.spaces, space)
                }
                _ => return Err(needs_point(&word)),
            },
            Statement::Call(word, arguments) => {
                look_up(&[("countWarp", ())], &word, "action")?;
                let rule = rules.last_mut().ok_or_else(|| needs_point(&word))?;
                let [Expression::Name(metric), expression] = &arguments[..] else {
                    let hint = "as in `countWarp(stores, requestCount())`";
                    return Err(Mistake::new(
                        &word.span,
                        "this takes a metric's name and an amount",
                        hint,
                    ));
                };
                let amount = amount(expression, &rule.spaces)?;
                rule.counts.push(Count { metric: metric.text.into(), amount });
            }
        }
    }
    Ok(rules)
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

fn needs_point(word: &Word) -> Mistake {
    Mistake::new(&word.span, "nothing says where this runs", "put `ON_INSTRUCTION:` before it")
}

fn look_up<'t, T>(table: &'t [(&str, T)], word: &Word, kind: &str) -> Result<&'t T, Mistake> {
    let entry = table.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.text));
    entry.map(|(_, value)| value).ok_or_else(|| {
        let distance =
            |name: &&str| strsim::levenshtein(&name.to_lowercase(), &word.text.to_lowercase());
        let nearest = table.iter().map(|(name, _)| *name).min_by_key(distance).unwrap_or_default();
        Mistake::new(&word.span, format!("unknown {kind}"), format!("the nearest is `{nearest}`"))
    })
}

fn amount(expression: &Expression, spaces: &[Space]) -> Result<Amount, Mistake> {
    match expression {
        Expression::Number(value) => Ok(Amount::Number(*value)),
        Expression::Name(word) => {
            look_up(BUILT_INS, word, "built-in")?;
            Err(Mistake::new(&word.span, "built-ins are called as functions", "add `()`"))
        }
        Expression::Call(word, arguments) => match look_up(BUILT_INS, word, "built-in")? {
            _ if !arguments.is_empty() => {
                Err(Mistake::new(&word.span, "this takes no arguments", "remove them"))
            }
            (_, Some(space)) if spaces != [*space] => {
                let hint =
                    format!("make `{}:` the only space filter", space.keyword().to_uppercase());
                Err(Mistake::new(
                    &word.span,
                    format!("this measures {} memory", space.keyword()),
                    hint,
                ))
            }
            (amount, _) => Ok(amount.clone()),
        },
        Expression::Binary(operator, sides) => {
            let [left, right] = [amount(&sides[0], spaces)?, amount(&sides[1], spaces)?];
            match operator.text {
                "+" => Ok(Amount::Sum(Box::new([left, right]))),
                "-" => Ok(Amount::Sum(Box::new([
                    left,
                    Amount::Product(Box::new([Amount::Number(u64::MAX), right])),
                ]))),
                _ if is_measured(&left) && is_measured(&right) => Err(Mistake::new(
                    &operator.span,
                    "two measured values cannot be multiplied",
                    "make one side a number, or count each by itself",
                )),
                _ => Ok(Amount::Product(Box::new([left, right]))),
            }
        }
    }
}

fn is_measured(amount: &Amount) -> bool {
    match amount {
        Amount::Number(_) | Amount::Fact(_) => false,
        Amount::Quantity(_) => true,
        Amount::Sum(sides) | Amount::Product(sides) => sides.iter().any(is_measured),
    }
}
