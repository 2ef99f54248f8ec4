//! The language's tokens.

use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"\s+")]
#[logos(skip r"//[^\r\n]*")]
pub enum Token {
    #[regex("[A-Za-z_][A-Za-z0-9_]*")]
    Word,
    #[regex("[0-9][A-Za-z0-9]*")]
    Number,
    #[regex(r"[{}():;,+*-]", |lexer| lexer.slice().chars().next())]
    Punctuation(char),
    /// Yielded only for a comment that never ends.
    #[token("/*", skip_comment)]
    OpenComment,
}

fn skip_comment(lexer: &mut logos::Lexer<Token>) -> logos::Filter<()> {
    let Some(end) = lexer.remainder().find("*/") else { return logos::Filter::Emit(()) };
    lexer.bump(end + 2);
    logos::Filter::Skip
}
