//! The declarations and statements of preprocessed C++, found from its brackets and keywords.
//! The compiler reports malformed text, so nothing here fails.

use std::ops::Range;

use crate::lex::{is_identifier, through};

/// Deeper code is left as one statement, so that no source can overflow the stack.
const MAX_DEPTH: usize = 128;

/// Words before a bracket that name no function.
const ATTRIBUTES: [&str; 8] = [
    "__attribute__",
    "__declspec",
    "alignas",
    "decltype",
    "noexcept",
    "sizeof",
    "__cluster_dims__",
    "__block_size__",
];

pub(super) struct Declaration {
    pub range: Range<usize>,
    /// The token that names it.
    pub name: Option<usize>,
    pub kind: Declared,
}

pub(super) enum Declared {
    /// With its body, if this is the definition.
    Function(Option<Statement>),
    /// With its braces and members.
    Class(Range<usize>, Vec<Declaration>),
    Other,
}

impl Declaration {
    /// The tokens before the body.
    pub fn head(&self) -> Range<usize> {
        self.range.start..self.body().map_or(self.range.end, |body| body.range.start)
    }

    pub fn body(&self) -> Option<&Statement> {
        match &self.kind {
            Declared::Function(body) => body.as_ref(),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Block,
    /// `if` or `switch`.
    Branch,
    Loop,
    Label,
    /// An expression, a declaration or a jump. Its parts are the bodies of its lambdas.
    Simple,
}

pub(super) struct Statement {
    pub kind: Kind,
    /// With any pragmas before it.
    pub range: Range<usize>,
    /// What is in the brackets of a branch or loop, and all of a simple statement.
    pub head: Range<usize>,
    pub parts: Vec<Statement>,
}

impl Statement {
    /// This statement and all that it holds, each before its own parts.
    pub fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.parts.iter().flat_map(Self::all)).collect()
    }

    /// The statements that hold a token, outermost first.
    pub fn path_to(&self, at: usize) -> Vec<&Self> {
        std::iter::successors(Some(self), |own| {
            own.parts.iter().find(|part| part.range.contains(&at))
        })
        .collect()
    }

    /// The expression that decides a branch or loop. A `for` may have none.
    pub fn condition(&self, tokens: &[&str]) -> Range<usize> {
        let mut clauses = split(tokens, self.head.clone(), ";").into_iter();
        let first = clauses.next().unwrap_or_default();
        clauses.next().unwrap_or(first)
    }
}

/// The parts of `range` between the separators that are outside brackets.
pub(super) fn split(tokens: &[&str], range: Range<usize>, separator: &str) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut at) = (Vec::new(), range.start, range.start);
    while at < range.end {
        if tokens[at] == separator {
            parts.push(start..at);
            start = at + 1;
        }
        at = skip(&tokens[..range.end], at);
    }
    parts.push(start..range.end);
    parts
}

/// The position after a token, or after the brackets that it opens.
pub(super) fn skip(tokens: &[&str], at: usize) -> usize {
    match tokens.get(at) {
        Some(&("(" | "[" | "{")) => at + through(&tokens[at..], &[")", "]", "}"]),
        Some(_) => at + 1,
        None => tokens.len(),
    }
}

/// What is between the bracket at `open` and its partner.
pub(super) fn inside(tokens: &[&str], open: usize) -> Range<usize> {
    let start = tokens.len().min(open + 1);
    start..start.max(skip(tokens, open).saturating_sub(1))
}

/// The position after the template arguments that open at `at`.
pub(super) fn skip_angles(tokens: &[&str], mut at: usize) -> usize {
    let mut depth = 0;
    while let Some(&token) = tokens.get(at).filter(|token| !matches!(**token, ";" | "{")) {
        depth += isize::from(token == "<") - isize::from(token == ">");
        at = skip(tokens, at);
        if depth <= 0 {
            break;
        }
    }
    at
}

/// Each function, with those of classes.
pub(super) fn functions(declarations: &[Declaration]) -> Vec<&Declaration> {
    fn within(declaration: &Declaration) -> Vec<&Declaration> {
        match &declaration.kind {
            Declared::Function(_) => vec![declaration],
            Declared::Class(_, members) => functions(members),
            Declared::Other => Vec::new(),
        }
    }
    declarations.iter().flat_map(within).collect()
}

/// The declarations from `at` on, with those of namespaces among them.
pub(super) fn declarations(tokens: &[&str], mut at: usize, depth: usize) -> Vec<Declaration> {
    let mut found = Vec::new();
    while at < tokens.len() {
        let rest = &tokens[at..];
        let to_brace = || rest.iter().position(|token| matches!(*token, "{" | ";" | "="));
        at += match rest {
            [";" | "}", ..] => 1,
            [pragma, ..] if pragma.starts_with('#') => 1,
            ["public" | "private" | "protected", ":", ..] => 2,
            ["extern", language, "{", ..] if language.starts_with('"') => 3,
            ["namespace", ..] | ["inline", "namespace", ..]
                if to_brace().is_some_and(|end| rest[end] == "{") =>
            {
                to_brace().unwrap_or(0) + 1
            }
            _ => {
                let declaration = declaration(tokens, at, depth);
                let length = declaration.range.len();
                found.push(declaration);
                length
            }
        };
    }
    found
}

pub(super) fn declaration(tokens: &[&str], start: usize, depth: usize) -> Declaration {
    let (mut at, mut name, mut kind) = (start, None, Declared::Other);
    let (mut is_class, mut is_named, mut has_initialisers) = (false, false, false);
    while let Some(&token) = tokens.get(at).filter(|token| !matches!(**token, ";" | "}")) {
        let (next, is_function) = (tokens.get(at + 1), matches!(kind, Declared::Function(_)));
        match token {
            "<" if !is_named => {
                at = skip_angles(tokens, at);
                continue;
            }
            "operator" if !is_named => {
                name = Some(at);
                let rest = tokens.get(at + 2..).unwrap_or_default();
                at += 2 + rest.iter().position(|own| matches!(*own, "(" | ";")).unwrap_or(0);
                continue;
            }
            _ if ATTRIBUTES.contains(&token) && next == Some(&"(") => at += 1,
            "struct" | "class" | "union" => is_class |= !tokens[start..at].contains(&"enum"),
            "(" if !is_named => (kind, is_named) = (Declared::Function(None), true),
            "[" if next == Some(&"[") => {}
            "=" | "[" => is_named |= name.is_some(),
            ":" if next == Some(&":") => at += 1,
            ":" if is_function => has_initialisers = true,
            ":" => is_named = true,
            "{" if is_function && !(has_initialisers && is_identifier(tokens[at - 1])) => {
                let body = statement(tokens, at, 0);
                let range = start..body.range.end;
                return Declaration { range, name, kind: Declared::Function(Some(body)) };
            }
            "{" if is_class && !is_function && depth < MAX_DEPTH => {
                let members = declarations(&tokens[..inside(tokens, at).end], at + 1, depth + 1);
                kind = Declared::Class(at..skip(tokens, at), members);
                (is_class, is_named) = (false, tokens[start] != "typedef");
            }
            "template" => {}
            _ if !is_named && is_identifier(token) => name = Some(at),
            _ => {}
        }
        at = skip(tokens, at);
    }
    let end = tokens.len().min(at + usize::from(tokens.get(at) == Some(&";")));
    Declaration { range: start..end.max(start + 1), name, kind }
}

fn statement(tokens: &[&str], start: usize, depth: usize) -> Statement {
    let pragmas = tokens[start..].iter().take_while(|token| token.starts_with('#')).count();
    let at = start + pragmas;
    let part = |at: usize| statement(tokens, at.min(tokens.len()), depth + 1);
    let made = |kind, end, head, parts| Statement { kind, range: start..end, head, parts };
    match &tokens[at..] {
        [] | ["}", ..] => made(Kind::Simple, at, at..at, Vec::new()),
        rest if depth > MAX_DEPTH => {
            made(Kind::Simple, at + through(rest, &[";", "}"]), at..at, Vec::new())
        }
        ["{", ..] => {
            let (mut parts, mut next) = (Vec::new(), at + 1);
            while tokens.get(next).is_some_and(|token| *token != "}") {
                let part = part(next);
                next = part.range.end;
                parts.push(part);
            }
            made(Kind::Block, tokens.len().min(next + 1), at..at, parts)
        }
        [word @ ("if" | "switch" | "for" | "while"), rest @ ..] => {
            let open = at + 1 + usize::from(rest.first() == Some(&"constexpr"));
            let mut parts = vec![part(skip(tokens, open))];
            let mut end = parts[0].range.end;
            if *word == "if" && tokens.get(end) == Some(&"else") {
                parts.push(part(end + 1));
                end = parts[1].range.end;
            }
            let kind = if matches!(*word, "if" | "switch") { Kind::Branch } else { Kind::Loop };
            made(kind, end, inside(tokens, open), parts)
        }
        ["do", ..] => {
            let body = part(at + 1);
            let open = body.range.end + 1;
            let end = tokens.len().min(skip(tokens, open) + 1);
            made(Kind::Loop, end, inside(tokens, open), vec![body])
        }
        ["case", ..] => {
            let is_end = |own: &usize| {
                tokens[*own] == ":" && tokens[own - 1] != ":" && tokens.get(own + 1) != Some(&":")
            };
            let end = (at + 1..tokens.len()).find(is_end).map_or(tokens.len(), |end| end + 1);
            made(Kind::Label, end, at..at, Vec::new())
        }
        [_, ":", next, ..] if *next != ":" => made(Kind::Label, at + 2, at..at, Vec::new()),
        rest => {
            let end = at + through(rest, &[";"]);
            let (mut lambdas, mut next) = (Vec::new(), at + 1);
            while next < end {
                if tokens[next] == "{" && matches!(tokens[next - 1], ")" | "]" | "mutable") {
                    let body = inside(tokens, next);
                    // An array's initialiser has no statements.
                    if tokens[body].iter().any(|own| matches!(*own, ";" | "while")) {
                        lambdas.push(statement(&tokens[..end], next, depth + 1));
                    }
                    next = skip(tokens, next);
                } else {
                    next += 1;
                }
            }
            made(Kind::Simple, end, at..end, lambdas)
        }
    }
}

/// One assignment, initialisation or increment.
pub(super) struct Assignment<'a> {
    /// The variable; `None` for a store through a pointer or into an array.
    pub name: Option<&'a str>,
    pub value: Range<usize>,
    /// Whether the old value counts too, as in `+=`.
    pub is_update: bool,
}

/// The assignments in `range`, in order.
pub(super) fn assignments<'a>(tokens: &[&'a str], range: Range<usize>) -> Vec<Assignment<'a>> {
    let name = |at: usize| {
        let before = &tokens[..at];
        let is_store = matches!(before, [.., ";" | "{" | "}" | ")" | "else", "*"]);
        tokens.get(at).copied().filter(|name| is_identifier(name) && !is_store)
    };
    let assignment = |at: usize| {
        let operator = match tokens[..=at] {
            [.., _, "+", "+"] | [.., _, "-", "-"] => {
                let name = name(at - 2).or(name(at + 1).filter(|_| tokens[at - 2] != "]"));
                return Some(Assignment { name, value: at..at, is_update: true });
            }
            [.., _, "+" | "-" | "*" | "/" | "%" | "&" | "|" | "^", "="]
            | [.., _, "<", "<="]
            | [.., _, ">", ">="] => 2,
            [.., _, "="] => 1,
            _ => return None,
        };
        let rest = &tokens[at + 1..range.end];
        let length = through(rest, &[";", ","]);
        let is_closed = length < rest.len() || rest.last() == Some(&";");
        let value = at + 1..at + 1 + length - usize::from(is_closed);
        Some(Assignment { name: name(at - operator), value, is_update: operator == 2 })
    };
    range.clone().filter_map(assignment).collect()
}

/// The arguments, if the token at `at` names a function that is called there.
pub(super) fn arguments(tokens: &[&str], at: usize) -> Option<Vec<Range<usize>>> {
    let open = if tokens.get(at + 1) == Some(&"<") { skip_angles(tokens, at + 1) } else { at + 1 };
    let is_call = is_identifier(tokens[at]) && tokens.get(open) == Some(&"(");
    is_call.then(|| split(tokens, inside(tokens, open), ","))
}
