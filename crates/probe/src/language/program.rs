//! A checked probe.

use warplens_ptx::Type;

use super::{BuiltIn, Filters, Operator, Point};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Probe {
    pub(crate) name: String,
    pub(crate) rules: Vec<Rule>,
    pub(crate) ratios: Vec<Ratio>,
    pub(crate) thread_variables: u32,
    /// Words of `globalMem` and of `sharedMem`; zero for one that is not used.
    pub(crate) buffer_words: [u64; 2],
}

/// Statements, and where they run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rule {
    pub point: Point,
    pub filters: Filters,
    pub body: Vec<Statement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variable {
    /// Lives as long as its thread.
    Thread(u32),
    /// Lives within its braces.
    Local(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Buffer {
    Global,
    Shared,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Assign(Variable, Expression),
    Store {
        buffer: Buffer,
        index: Expression,
        value: Expression,
    },
    If(Expression, Vec<Statement>, Vec<Statement>),
    /// Until every lane has left by `Break`. `Continue` skips to the step.
    Loop {
        body: Vec<Statement>,
        step: Vec<Statement>,
    },
    Break,
    Continue,
    Barrier,
    /// `keys` say who gives it: a block or a multiprocessor, or for a record a block and a thread.
    Output {
        output: Output,
        once_per_warp: bool,
        values: Vec<Expression>,
        keys: Vec<Expression>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Number(u64),
    Variable(Variable),
    BuiltIn(BuiltIn),
    Binary(Operator, Box<[Expression; 2]>),
    /// A condition, then the two values, of which each lane works out one.
    Select(Box<[Expression; 3]>),
    Load(Buffer, Box<Expression>),
    /// The index and the amount; gives the word's old value.
    AtomicAdd(Buffer, Box<[Expression; 2]>),
    /// Each lane's index, and whether to count in each half-warp.
    UniqueCount(Buffer, Box<[Expression; 2]>),
    WarpSum(Box<Expression>),
    /// Whether the bits are a NaN, or else an infinity, of the instruction's type.
    IsNotFinite {
        is_nan: bool,
        format: Option<Type>,
        bits: Box<Expression>,
    },
}

/// Something that a probe reports by name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    pub name: String,
    pub aggregate: Aggregate,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aggregate {
    Sum,
    Minimum,
    Maximum,
    Histogram,
    Record,
    /// A probe's `globalMem`.
    Memory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Site,
    Line,
    BasicBlock,
    Kernel,
    Block,
    Multiprocessor,
}

impl Aggregate {
    /// Zero has the first, and each further bit of a value the next.
    pub(crate) const BUCKETS: u32 = 65;

    pub fn name(self) -> &'static str {
        ["sum", "minimum", "maximum", "histogram", "record", "memory"][self as usize]
    }

    pub(crate) fn words(self) -> u32 {
        if self == Self::Histogram { Self::BUCKETS } else { 1 }
    }
}

impl Scope {
    pub fn name(self) -> &'static str {
        ["site", "line", "basic_block", "kernel", "block", "sm"][self as usize]
    }

    /// Whether its key is known only at run time.
    pub(crate) fn is_dynamic(self) -> bool {
        matches!(self, Self::Block | Self::Multiprocessor)
    }
}

/// A metric worked out from the totals of others: `scale` × Σ `above` ÷ Σ `below`.
#[derive(Clone, Debug, PartialEq)]
pub struct Ratio {
    pub name: String,
    pub scale: u64,
    pub above: Vec<String>,
    pub below: Vec<String>,
}

impl Expression {
    pub fn binary(operator: Operator, left: Self, right: Self) -> Self {
        Self::Binary(operator, Box::new([left, right]))
    }

    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Number(_) | Self::Variable(_) | Self::BuiltIn(_) => &[],
            Self::Binary(_, parts) | Self::AtomicAdd(_, parts) | Self::UniqueCount(_, parts) => {
                &parts[..]
            }
            Self::Select(parts) => &parts[..],
            Self::Load(_, part) | Self::WarpSum(part) | Self::IsNotFinite { bits: part, .. } => {
                std::slice::from_ref(part)
            }
        }
    }

    pub fn parts_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Number(_) | Self::Variable(_) | Self::BuiltIn(_) => &mut [],
            Self::Binary(_, parts) | Self::AtomicAdd(_, parts) | Self::UniqueCount(_, parts) => {
                &mut parts[..]
            }
            Self::Select(parts) => &mut parts[..],
            Self::Load(_, part) | Self::WarpSum(part) | Self::IsNotFinite { bits: part, .. } => {
                std::slice::from_mut(part)
            }
        }
    }

    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        self.parts().iter().for_each(|part| part.walk(visit));
    }
}

impl Statement {
    /// Visits each statement, nested ones too.
    pub fn walk<'a>(statements: &'a [Self], visit: &mut impl FnMut(&'a Self)) {
        for statement in statements {
            visit(statement);
            if let Self::If(_, first, second) | Self::Loop { body: first, step: second } = statement
            {
                Self::walk(first, visit);
                Self::walk(second, visit);
            }
        }
    }

    /// The built-ins that the statements read.
    pub fn built_ins(statements: &[Self]) -> Vec<BuiltIn> {
        let mut found = Vec::new();
        let mut note = |expression: &Expression| match expression {
            Expression::BuiltIn(built_in) if !found.contains(built_in) => found.push(*built_in),
            _ => {}
        };
        Self::walk(statements, &mut |statement| match statement {
            Self::Assign(_, value) | Self::If(value, ..) => value.walk(&mut note),
            Self::Store { index, value, .. } => {
                [index, value].into_iter().for_each(|part| part.walk(&mut note))
            }
            Self::Output { values, .. } => values.iter().for_each(|value| value.walk(&mut note)),
            Self::Loop { .. } | Self::Break | Self::Continue | Self::Barrier => {}
        });
        found
    }
}
