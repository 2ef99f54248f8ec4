//! Tokens to a syntax tree. Names mean nothing yet.

use std::iter::Peekable;
use std::ops::Range;

use logos::{Logos, SpannedIter};

use super::error::Mistake;
use super::token::Token;

/// Bounds the depth of an expression's tree, and so of every walk over it.
const MAX_OPERATIONS: usize = 128;

pub struct Word<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
}

pub enum Statement<'a> {
    Label(Word<'a>),
    Call(Word<'a>, Vec<Expression<'a>>),
}

pub enum Expression<'a> {
    Number(u64),
    Name(Word<'a>),
    Call(Word<'a>, Vec<Expression<'a>>),
    /// The operator and the two sides.
    Binary(Word<'a>, Box<[Expression<'a>; 2]>),
}

struct Parser<'a> {
    source: &'a str,
    tokens: Peekable<SpannedIter<'a, Token>>,
    operations: usize,
}

pub fn parse(source: &str) -> Result<Vec<Statement<'_>>, Mistake> {
    let mut parser =
        Parser { source, tokens: Token::lexer(source).spanned().peekable(), operations: 0 };
    parser.expect('{')?;
    let mut statements = Vec::new();
    while parser.eat(Token::Punctuation('}')).is_none() {
        statements.push(parser.statement()?);
    }
    match parser.tokens.peek() {
        None => Ok(statements),
        Some(_) => Err(parser.unexpected("the end of the file: a probe is one `{ … }` block")),
    }
}

impl<'a> Parser<'a> {
    fn eat(&mut self, wanted: Token) -> Option<Word<'a>> {
        let (_, span) = self.tokens.next_if(|(token, _)| *token == Ok(wanted))?;
        Some(Word { text: &self.source[span.clone()], span })
    }

    fn expect(&mut self, punctuation: char) -> Result<(), Mistake> {
        self.eat(Token::Punctuation(punctuation))
            .map(drop)
            .ok_or_else(|| self.unexpected(&format!("`{punctuation}`")))
    }

    fn unexpected(&mut self, wanted: &str) -> Mistake {
        let end = self.source.len()..self.source.len();
        let (span, message) = match self.tokens.peek() {
            None => (&end, "the probe ends too early"),
            Some((Ok(Token::OpenComment), span)) => {
                return Mistake::new(span, "this comment never ends", "close it with `*/`");
            }
            Some((_, span)) => (span, "this does not belong here"),
        };
        Mistake::new(span, message, format!("expected {wanted}"))
    }

    fn statement(&mut self) -> Result<Statement<'a>, Mistake> {
        let word =
            self.eat(Token::Word).ok_or_else(|| self.unexpected("a label, a call or `}`"))?;
        if self.eat(Token::Punctuation(':')).is_some() {
            return Ok(Statement::Label(word));
        }
        self.operations = 0;
        self.eat(Token::Punctuation('('))
            .ok_or_else(|| self.unexpected("`:` after a label, or `(`"))?;
        let arguments = self.arguments()?;
        self.expect(';').map(|()| Statement::Call(word, arguments))
    }

    fn arguments(&mut self) -> Result<Vec<Expression<'a>>, Mistake> {
        let mut arguments = Vec::new();
        while self.eat(Token::Punctuation(')')).is_none() {
            if !arguments.is_empty() {
                self.eat(Token::Punctuation(',')).ok_or_else(|| self.unexpected("`,` or `)`"))?;
            }
            arguments.push(self.sum()?);
        }
        Ok(arguments)
    }

    fn sum(&mut self) -> Result<Expression<'a>, Mistake> {
        self.chain(&['+', '-'], |parser| parser.chain(&['*'], Self::operand))
    }

    fn chain(
        &mut self,
        operators: &[char],
        side: impl Fn(&mut Self) -> Result<Expression<'a>, Mistake>,
    ) -> Result<Expression<'a>, Mistake> {
        let mut left = side(self)?;
        while let Some(operator) =
            operators.iter().find_map(|&operator| self.eat(Token::Punctuation(operator)))
        {
            left = Expression::Binary(operator, Box::new([left, side(self)?]));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<'a>, Mistake> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS {
            let message =
                format!("this statement has more than {MAX_OPERATIONS} operands and brackets");
            return Err(Mistake { message, hint: "split it".into(), ..self.unexpected("") });
        }
        if let Some(Word { text, span }) = self.eat(Token::Number) {
            let digits = text.trim_end_matches(['u', 'U', 'l', 'L']).to_ascii_lowercase();
            let value = match digits.strip_prefix("0x") {
                Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16),
                None => u64::from_str_radix(&digits, if digits.starts_with('0') { 8 } else { 10 }),
            };
            let mistake = |_| {
                Mistake::new(&span, "this is not a number", "numbers are whole, and fit in 64 bits")
            };
            value.map(Expression::Number).map_err(mistake)
        } else if let Some(word) = self.eat(Token::Word) {
            Ok(match self.eat(Token::Punctuation('(')) {
                Some(_) => Expression::Call(word, self.arguments()?),
                None => Expression::Name(word),
            })
        } else {
            self.eat(Token::Punctuation('('))
                .ok_or_else(|| self.unexpected("a number or a built-in"))?;
            let inner = self.sum()?;
            self.expect(')').map(|()| inner)
        }
    }
}
