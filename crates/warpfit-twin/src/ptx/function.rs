//! The functions of a module, and the statements of a function.

use std::collections::HashSet;
use std::ops::Range;

use super::lex::{Token, closing};
use crate::Refusal;

/// A definition. Its fields are indices into the module's tokens.
pub(super) struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    /// `.entry` or `.func`.
    pub keyword: usize,
    pub name_at: usize,
    /// Between the parentheses, which a function with no parameter need not have.
    pub parameters: Option<Range<usize>>,
    /// Between the braces.
    pub body: Range<usize>,
}

/// The definitions, and every name that the initialisers of variables mention.
pub(super) fn functions<'a>(
    tokens: &[Token<'a>],
) -> Result<(Vec<Function<'a>>, HashSet<&'a str>), Refusal> {
    let (mut functions, mut initialisers) = (Vec::new(), HashSet::new());
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        if token.is_directive("entry") || token.is_directive("func") {
            let (function, end) = function(tokens, at)?;
            functions.extend(function);
            at = end;
        } else if token.text == "=" {
            let value = tokens[at..].iter().take_while(|token| token.text != ";");
            initialisers.extend(
                value.inspect(|_| at += 1).filter(|token| token.is_name()).map(|token| token.text),
            );
        }
        at += 1;
    }
    Ok((functions, initialisers))
}

/// The function that starts at `keyword`, unless it is only declared, and its last token.
fn function<'a>(
    tokens: &[Token<'a>],
    keyword: usize,
) -> Result<(Option<Function<'a>>, usize), Refusal> {
    let cut_short = || tokens[keyword].malformed("a function is cut short");
    let (mut name_at, mut parameters, mut at) = (None, None, keyword + 1);
    loop {
        let token = tokens.get(at).ok_or_else(cut_short)?;
        match token.text {
            "(" => {
                let close = closing(tokens, at)?;
                if name_at == Some(at - 1) {
                    parameters = Some(at + 1..close);
                }
                at = close;
            }
            // A pragma ends in a semicolon even between a kernel's parameters and its body.
            ".pragma" => {
                at +=
                    tokens[at..].iter().position(|token| token.text == ";").ok_or_else(cut_short)?
            }
            ";" => return Ok((None, at)),
            "{" => break,
            _ if name_at.is_none() && token.is_name() => name_at = Some(at),
            _ => {}
        }
        at += 1;
    }
    let name_at = name_at.ok_or_else(|| tokens[keyword].malformed("a function has no name"))?;
    let close = closing(tokens, at)?;
    let (name, is_kernel) = (tokens[name_at].text, tokens[keyword].has("entry"));
    Ok((
        Some(Function { name, is_kernel, keyword, name_at, parameters, body: at + 1..close }),
        close,
    ))
}

/// An instruction, a declaration or a label.
pub(super) struct Statement<'a> {
    /// The predicate of `@%p1 bra ...`.
    pub guard: Option<&'a str>,
    /// The opcode, the directive or the label.
    pub head: Token<'a>,
    pub is_label: bool,
    /// Everything between the head and the semicolon.
    pub operands: &'a [Token<'a>],
    /// The inner blocks around it, outermost first, each by the offset of its brace.
    pub scope: Vec<usize>,
}

impl<'a> Statement<'a> {
    /// `ld` for `ld.global.u32`; empty for a declaration or a label.
    pub fn opcode(&self) -> &'a str {
        if self.is_label { "" } else { self.head.text.split('.').next().unwrap_or_default() }
    }

    /// The operands one by one. A vector, an address and an argument list are each one operand.
    pub fn split(&self) -> impl Iterator<Item = &'a [Token<'a>]> + use<'a> {
        let mut depth = 0;
        self.operands.split(move |token| {
            depth +=
                isize::from("([{".contains(token.text)) - isize::from(")]}".contains(token.text));
            depth == 0 && token.text == ","
        })
    }

    /// For a call: the function or the register called, and the arguments with their parentheses.
    pub fn call(&self) -> Option<(Token<'a>, Option<&'a [Token<'a>]>)> {
        if self.opcode() != "call" {
            return None;
        }
        let is_list = |operand: &&[Token]| operand.first().is_some_and(|token| token.text == "(");
        let mut operands = self.split().skip_while(is_list);
        Some((*operands.next()?.first()?, operands.next().filter(is_list)))
    }
}

pub(super) fn statements<'a>(mut body: &'a [Token<'a>]) -> Result<Vec<Statement<'a>>, Refusal> {
    let (mut statements, mut scope) = (Vec::new(), Vec::new());
    while let Some(first) = body.first() {
        let mut length = 1;
        match first.text {
            "{" => scope.push(first.start),
            "}" => drop(scope.pop()),
            ";" => {}
            ".loc" => length = line_marker_length(body),
            _ if body.get(1).is_some_and(|token| token.text == ":") => {
                let scope = scope.clone();
                statements.push(Statement {
                    guard: None,
                    head: *first,
                    is_label: true,
                    operands: &[],
                    scope,
                });
                length = 2;
            }
            _ => {
                let end = body.iter().position(|token| token.text == ";");
                length = end.ok_or_else(|| first.malformed("a statement has no semicolon"))?;
                let (guard, rest) = match &body[..length] {
                    [at, not, guard, rest @ ..] if at.text == "@" && not.text == "!" => {
                        (Some(guard.text), rest)
                    }
                    [at, guard, rest @ ..] if at.text == "@" => (Some(guard.text), rest),
                    rest => (None, rest),
                };
                let (&head, operands) = rest
                    .split_first()
                    .ok_or_else(|| first.malformed("a predicate guards nothing"))?;
                statements.push(Statement {
                    guard,
                    head,
                    is_label: false,
                    operands,
                    scope: scope.clone(),
                });
            }
        }
        body = &body[length..];
    }
    Ok(statements)
}

/// `.loc 1 2 3, function_name label+4, inlined_at 1 2 3` has no terminator.
fn line_marker_length(tokens: &[Token]) -> usize {
    let continues = |pair: &&[Token]| {
        matches!(pair[1].text, "," | "+" | "function_name" | "inlined_at")
            || pair[1].text.starts_with(|c: char| c.is_ascii_digit())
            || pair[0].text == "function_name"
    };
    1 + tokens.windows(2).take_while(continues).count()
}
