//! Marks the places that a twin must not reach: loops that look like a wait for another block, and
//! inline assembly that names the registers of the block index.
//!
//! hiprtc gives no code to analyse, so this reads the source, and errs towards marking. As for
//! PTX, a compare-and-swap retry and a work queue are let through.

use std::collections::{HashMap, HashSet};

use super::ranges;
use crate::lex::{is_function, is_identifier, opening, through, tokens};

/// Remembers names from one file to the next.
pub(super) struct Marker<'a> {
    /// Volatile variables, and the functions and macros that poll.
    fresh: HashSet<&'a str>,
    narrowings: HashMap<usize, &'static str>,
}

impl<'a> Marker<'a> {
    pub fn of(files: impl Iterator<Item = &'a str>) -> Self {
        Self { fresh: HashSet::new(), narrowings: ranges::marks(files) }
    }

    /// `source` with a call that does not compile at each such place. Lines keep their numbers.
    pub fn mark(&mut self, source: &'a str) -> String {
        let tokens = tokens(source);
        self.learn_names(&tokens);
        let (mut marked, mut copied) = (String::new(), 0);
        let mut marks: Vec<(usize, &str)> =
            (0..tokens.len()).filter_map(|at| self.mark_at(&tokens, at)).collect();
        marks.sort_unstable();
        for (before, call) in marks {
            let Some(token) = tokens.get(before) else { continue };
            let offset = token.as_ptr().addr() - source.as_ptr().addr();
            marked.extend([&source[copied..offset], call]);
            copied = offset;
        }
        marked + &source[copied..]
    }

    fn learn_names(&mut self, tokens: &[&'a str]) {
        for at in 0..tokens.len() {
            match &tokens[at..] {
                ["volatile", declaration @ ..]
                    if !tokens[at.saturating_sub(2)..]
                        .iter()
                        .take(5)
                        .any(|&token| token == "__shared__") =>
                {
                    self.fresh.extend(declared_name(declaration));
                }
                ["#", "define", name, rest @ ..] => {
                    let text = &rest[..through(rest, &["\n"])];
                    self.fresh.extend(self.polls(text, text).then_some(name));
                }
                definition @ [name, "(", ..] => {
                    let polls = function_body(definition).is_some_and(|(_, body)| {
                        body.contains(&"return") && self.polls(body, body)
                    });
                    self.fresh.extend(polls.then_some(name));
                }
                _ => {}
            }
        }
    }

    /// The call to insert for the statement at `at`, and the token that it goes before.
    fn mark_at(&self, tokens: &[&str], at: usize) -> Option<(usize, &'static str)> {
        const IN_CONDITION: &str = " ::warpfit_twin::polls(), ";
        let rest = &tokens[at + 1..];
        let head = || &rest[..through(rest, &[")"])];
        match tokens[at] {
            "asm" | "__asm" | "__asm__" => {
                let names_index = |token: &&str| {
                    token.ends_with('"') && (token.contains("ttmp") || token.contains("{s"))
                };
                head()
                    .iter()
                    .any(names_index)
                    .then_some((at, "if (::warpfit_twin::assembly(), false) {} else "))
            }
            "while" if rest.first() == Some(&"(") => {
                let whole = &rest[..head().len() + statement_length(&rest[head().len()..])];
                (!ends_do_loop(tokens, at) && self.polls(whole, whole))
                    .then_some((at + 2, IN_CONDITION))
            }
            "do" => {
                let body = statement_length(rest);
                let whole = &rest[..body + through(&rest[body..], &[")"])];
                let repeats =
                    !whole.ends_with(&["(", "0", ")"]) && !whole.ends_with(&["(", "false", ")"]);
                (repeats && rest.get(body) == Some(&"while") && self.polls(whole, whole))
                    .then_some((at + body + 3, IN_CONDITION))
            }
            "for" if rest.first() == Some(&"(") => {
                let (head, body) = (head(), &rest[head().len()..]);
                let condition = 1 + through(&head[1..], &[";"]);
                let (test, body) = (&head[condition..], &body[..statement_length(body)]);
                let whole = &rest[..head.len() + body.len()];
                // A counted loop ends by itself, unless the count is only a time limit.
                let body_decides = test.ends_with(&[";", ")"]) || body.contains(&"break");
                let call = if *test.first()? == ";" {
                    " ::warpfit_twin::polls(), true"
                } else {
                    IN_CONDITION
                };
                (self.polls(test, whole) || body_decides && self.polls(body, whole))
                    .then_some((at + 1 + condition, call))
            }
            name => {
                // A function that calls itself is a loop too.
                let recursion = function_body(&tokens[at..]).filter(|(_, body)| {
                    body.windows(2).any(|call| call == [name, "("]) && self.polls(body, body)
                });
                (recursion.map(|(open, _)| (at + open + 1, " ::warpfit_twin::polls(); ")))
                    .or_else(|| Some((at, *self.narrowings.get(&name.as_ptr().addr())?)))
            }
        }
    }

    /// Whether `tokens`, a part of the loop `whole`, use a value that another block can change.
    fn polls(&self, tokens: &[&str], whole: &[&str]) -> bool {
        (0..tokens.len()).any(|at| {
            let (name, previous) =
                (tokens[at], at.checked_sub(1).map_or("(", |before| tokens[before]));
            let argument = |position: usize| {
                let arguments = tokens.get(at + 2..).unwrap_or_default();
                let rest = (0..position).fold(arguments, |rest, _| &rest[through(rest, &[","])..]);
                &rest[..through(rest, &[","]).saturating_sub(1)]
            };
            let is_used = !matches!(previous, ";" | "{" | "}" | "else")
                && (previous != ")" || !is_control_head(&tokens[..at]));
            let is_call = tokens.get(at + 1) == Some(&"(");
            match name {
                "__builtin_amdgcn_s_sleep"
                | "__nanosleep"
                | "__threadfence"
                | "__threadfence_system" => true,
                "volatile" => !matches!(previous, "asm" | "__asm" | "__asm__"),
                "load" => is_call && matches!(previous, "." | ">"),
                _ if self.fresh.contains(name) => true,
                _ if !is_call
                    || !is_used
                    || !name.contains("atomic") && !name.contains("nontemporal_load") =>
                {
                    false
                }
                _ if name.contains("CAS") => {
                    argument(1) == argument(2) || !is_retried(argument(1), whole)
                }
                _ if name.contains("compare_exchange")
                    || name.contains("Inc")
                    || name.contains("Dec") =>
                {
                    false
                }
                _ if ["Add", "Sub", "_add", "_sub"].iter().any(|verb| name.contains(verb)) => {
                    !moves_on(argument(1), whole)
                }
                _ => true,
            }
        })
    }
}

/// Whether the loop `whole` renews the value that its compare-and-swap expects, and tests for it.
fn is_retried(expected: &[&str], whole: &[&str]) -> bool {
    let [expected] = *expected else { return false };
    whole.windows(2).any(|pair| pair == [expected, "="])
        && whole.iter().any(|token| matches!(*token, "==" | "!="))
}

/// Whether adding `amount` takes a ticket. A variable may be zero, unless the loop has work to do.
fn moves_on(amount: &[&str], whole: &[&str]) -> bool {
    if !amount.iter().any(|token| is_identifier(token)) {
        return amount.iter().any(|token| token.contains(|c| matches!(c, '1'..='9')));
    }
    let is_work = |pair: &[&str]| {
        pair[1] == "[" || pair[1] == "(" && is_function(pair[0]) && !pair[0].contains("atomic")
    };
    whole.contains(&"=") && whole.windows(2).any(is_work)
}

/// If `tokens` start with the name in a function's definition: where its body opens, and the body.
fn function_body<'t, 'a>(tokens: &'t [&'a str]) -> Option<(usize, &'t [&'a str])> {
    let [name, "(", ..] = tokens else { return None };
    let end = 1 + through(&tokens[1..], &[")"]);
    let open = end + tokens[end..].iter().position(|own| !matches!(*own, "const" | "noexcept"))?;
    let body = &tokens[open..];
    (is_function(name) && body[0] == "{").then(|| (open, &body[..through(body, &["}"])]))
}

/// `flag` in `volatile unsigned* flag = ...`; nothing in a cast or in `asm volatile (...)`.
fn declared_name<'a>(after_volatile: &[&'a str]) -> Option<&'a str> {
    let length = after_volatile
        .iter()
        .take_while(|token| is_identifier(token) || matches!(**token, "*" | "&" | ":"))
        .count();
    let is_declared =
        after_volatile.get(length).is_some_and(|next| matches!(*next, "=" | ";" | "," | ")" | "["));
    after_volatile[..length].last().copied().filter(|name| is_declared && is_identifier(name))
}

/// Whether `tokens` end in `if (...)` or the like, and not in a cast.
fn is_control_head(tokens: &[&str]) -> bool {
    opening(tokens)
        .is_some_and(|open| matches!(tokens[..open].last(), Some(&("if" | "for" | "while"))))
}

fn ends_do_loop(tokens: &[&str], at: usize) -> bool {
    tokens[..at].last() == Some(&"}")
        && opening(&tokens[..at]).is_some_and(|open| tokens[..open].last() == Some(&"do"))
}

/// The statement at the start of `tokens`, with its `else` branches.
fn statement_length(tokens: &[&str]) -> usize {
    let mut length = through(tokens, &[";", "}"]);
    while tokens.get(length) == Some(&"else") {
        length += through(&tokens[length..], &[";", "}"]);
    }
    length
}
