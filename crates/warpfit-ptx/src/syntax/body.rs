//! The statements of a function, with their source lines and where each can go next.

use foldhash::HashMap;

use super::Result;
use super::lex::{Token, integer, opcode};

/// Compilers open one inner block for a call and one for inline assembly.
const MAX_NESTING: usize = 64;

/// The statements of a function.
pub struct Body<'a> {
    /// In order, without `.loc`.
    pub statements: Vec<Statement<'a>>,
    /// The `.loc` directives, in order.
    pub locs: Vec<Loc>,
}

/// A line of source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loc {
    /// A key of [`Module::files`](super::Module::files).
    pub file: u32,
    /// Counted from 1; 0 for code that belongs to no line.
    pub line: u32,
    /// The call that this line was inlined into, as an earlier index of [`Body::locs`].
    pub caller: Option<usize>,
}

/// An instruction, a declaration or a label.
pub struct Statement<'a> {
    /// The predicate of `@%p1 bra ...`.
    pub guard: Option<&'a str>,
    /// Whether the guard is `@!%p1`.
    pub is_negated: bool,
    /// The opcode, the directive or the label.
    pub head: Token<'a>,
    /// Whether it is a label.
    pub is_label: bool,
    /// Everything between the head and the semicolon.
    pub operands: &'a [Token<'a>],
    /// The inner blocks around it, outermost first, each by the offset of its brace.
    pub scope: Vec<usize>,
    /// Its source line, as an index of [`Body::locs`].
    pub loc: Option<usize>,
}

impl<'a> Statement<'a> {
    /// `ld` for `ld.global.u32`; empty for a declaration or a label.
    pub fn opcode(&self) -> &'a str {
        if self.is_label { "" } else { opcode(self.head.text) }
    }

    /// The operands one by one. A vector, an address and an argument list are each one operand.
    pub fn split(&self) -> impl Iterator<Item = &'a [Token<'a>]> + use<'a> {
        let mut depth = 0_isize;
        self.operands.split(move |token| {
            match token.text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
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

    /// The inner blocks in which its names are looked up, innermost first; `None` is the function.
    pub fn scopes(&self) -> impl Iterator<Item = Option<usize>> + use<'_> {
        self.scope.iter().rev().copied().map(Some).chain([None])
    }
}

impl<'a> Body<'a> {
    /// Reads the tokens between a function's braces.
    ///
    /// # Errors
    /// A statement is cut short, or blocks are nested more than 64 deep.
    pub fn parse(mut tokens: &'a [Token<'a>]) -> Result<Self> {
        let (mut statements, mut scope, mut locs) = (Vec::new(), Vec::new(), Locs::default());
        while let Some(first) = tokens.first() {
            let mut statement = |guard, is_negated, head, is_label, operands| {
                let (scope, loc) = (scope.clone(), locs.all.len().checked_sub(1));
                statements.push(Statement {
                    guard,
                    is_negated,
                    head,
                    is_label,
                    operands,
                    scope,
                    loc,
                });
            };
            let mut length = 1;
            match first.text {
                ";" => {}
                "{" if scope.len() == MAX_NESTING => {
                    return Err(first.malformed("blocks are nested too deeply"));
                }
                "{" => scope.push(first.start),
                "}" => drop(scope.pop()),
                ".loc" => length = locs.read(tokens),
                _ if tokens.get(1).is_some_and(|token| token.text == ":") => {
                    statement(None, false, *first, true, &[]);
                    length = 2;
                }
                _ => {
                    let end = tokens.iter().position(|token| token.text == ";");
                    length = end.ok_or_else(|| first.malformed("a statement has no semicolon"))?;
                    let (guard, is_negated, rest) = match &tokens[..length] {
                        [at, not, guard, rest @ ..] if at.text == "@" && not.text == "!" => {
                            (Some(guard.text), true, rest)
                        }
                        [at, guard, rest @ ..] if at.text == "@" => (Some(guard.text), false, rest),
                        rest => (None, false, rest),
                    };
                    let (&head, operands) = rest
                        .split_first()
                        .ok_or_else(|| first.malformed("a predicate guards nothing"))?;
                    statement(guard, is_negated, head, false, operands);
                }
            }
            tokens = &tokens[length..];
        }
        Ok(Self { statements, locs: locs.all })
    }

    /// Finds the statements that the labels among a statement's operands stand for.
    pub fn targets(&self) -> impl Fn(&Statement) -> Vec<usize> + use<'a> {
        let labels: HashMap<_, _> = (self.statements.iter().enumerate())
            .filter(|(_, statement)| statement.is_label)
            .map(|(index, label)| ((label.head.text, label.scope.last().copied()), index))
            .collect();
        // Inline assembly repeats its labels, each time in a block of its own.
        move |statement| {
            let find = |name: &Token| {
                statement.scopes().find_map(|scope| labels.get(&(name.text, scope)).copied())
            };
            statement.operands.iter().filter_map(find).collect()
        }
    }
}

#[derive(Default)]
struct Locs {
    all: Vec<Loc>,
    /// The latest `.loc` of each file, line and column.
    latest: HashMap<[u32; 3], usize>,
}

impl Locs {
    /// Reads `.loc 1 2 3, function_name label+4, inlined_at 1 2 3`, which has no terminator, and
    /// returns its length.
    fn read(&mut self, tokens: &[Token]) -> usize {
        let continues = |pair: &&[Token]| {
            matches!(pair[1].text, "," | "+" | "function_name" | "inlined_at")
                || pair[1].text.starts_with(|c: char| c.is_ascii_digit())
                || pair[0].text == "function_name"
        };
        let own = &tokens[..=tokens.windows(2).take_while(continues).count()];
        let position_after = |at: usize| {
            [1, 2, 3].map(|step| {
                let number = own.get(at + step).and_then(|token| integer(token.text));
                number.and_then(|number| number.try_into().ok()).unwrap_or(0)
            })
        };
        let call = own.iter().position(|token| token.text == "inlined_at").map(position_after);
        let caller = call.map(|call| match self.latest.get(&call) {
            Some(&known) => known,
            None => self.add(call, None),
        });
        self.add(position_after(0), caller);
        own.len()
    }

    fn add(&mut self, position: [u32; 3], caller: Option<usize>) -> usize {
        self.latest.insert(position, self.all.len());
        self.all.push(Loc { file: position[0], line: position[1], caller });
        self.all.len() - 1
    }
}
