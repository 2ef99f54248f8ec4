//! A probe as written. Names mean nothing yet.

use super::token::Word;

#[derive(Clone, Debug)]
pub enum Statement<'a> {
    Label(Word<'a>),
    Declaration {
        is_signed: bool,
        name: Word<'a>,
        length: Option<Expression<'a>>,
        value: Option<Expression<'a>>,
    },
    /// `operator` is that of a compound assignment, without its `=`.
    Assignment {
        target: Expression<'a>,
        operator: Word<'a>,
        value: Expression<'a>,
    },
    Call(Word<'a>, Vec<Expression<'a>>),
    Block(Vec<Statement<'a>>),
    If(Expression<'a>, Vec<Statement<'a>>, Vec<Statement<'a>>),
    Loop(Loop<'a>),
    /// `break` or `continue`.
    Jump(Word<'a>),
}

#[derive(Clone, Debug, Default)]
pub struct Loop<'a> {
    pub before: Option<Expression<'a>>,
    pub body: Vec<Statement<'a>>,
    pub step: Vec<Statement<'a>>,
    pub after: Option<Expression<'a>>,
}

#[derive(Clone, Debug)]
pub enum Expression<'a> {
    Number { value: u64, is_signed: bool },
    Name(Word<'a>),
    Call(Word<'a>, Vec<Expression<'a>>),
    Index(Word<'a>, Box<Expression<'a>>),
    Cast { is_signed: bool, value: Box<Expression<'a>> },
    Unary(&'a str, Box<Expression<'a>>),
    Binary(&'a str, Box<[Expression<'a>; 2]>),
    Conditional(Box<[Expression<'a>; 3]>),
}
