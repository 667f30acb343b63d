//! Finds loops that end only when another thread writes memory.
//!
//! A wave runs one branch at a time. If the writer is in the same wave, it never gets its turn.
//! A compare-and-swap retry, a work queue, a probe of a hash table and a counted loop are let through.

use std::collections::HashSet;
use std::ops::Range;

use super::Finding;
use super::outline::{self, Declaration, Kind, Statement, arguments, assignments, inside};
use crate::lex::is_identifier;

type Names<'a> = HashSet<&'a str>;

struct Reader<'t, 'a> {
    tokens: &'t [&'a str],
    /// The volatile variables in scope, and the functions that return what they poll.
    fresh: Names<'a>,
}

pub(super) fn find(tokens: &[&str], declarations: &[Declaration]) -> Vec<Finding> {
    let functions = outline::functions(declarations);
    let mut outer = Names::new();
    for declaration in declarations {
        let is_outer = |at: &usize| !functions.iter().any(|own| own.range.contains(at));
        let volatile = declaration.range.clone().filter(|&at| tokens[at] == "volatile");
        outer.extend(volatile.filter(is_outer).flat_map(|at| declared(tokens, at)));
    }
    let mut found = Vec::new();
    for function in functions {
        let Some((name, body)) = function.name.zip(function.body()) else { continue };
        let volatile = function.range.clone().filter(|&at| tokens[at] == "volatile");
        let mut reader = Reader { tokens, fresh: outer.clone() };
        reader.fresh.extend(volatile.flat_map(|at| declared(tokens, at)));
        let loops = body.all().into_iter().filter(|own| own.kind == Kind::Loop);
        found.extend(loops.filter(|own| reader.waits(own)).map(|own| {
            Finding {
                at: own.head.start - 1,
                message:
                    "this loop waits for another thread, and would hang if that is in the same wave"
                        .to_owned(),
                cause: None,
            }
        }));
        if reader.returns_a_poll(body) {
            outer.insert(tokens[name]);
        }
    }
    found
}

/// The variables that the `volatile` at `at` declares, or initialises through a cast.
fn declared<'a>(tokens: &[&'a str], at: usize) -> Vec<&'a str> {
    if let [.., name, "=", "("] | [.., name, "=", _, "<"] = tokens[..at] {
        return vec![name];
    }
    let is_part = |token: &&&str| is_identifier(token) || matches!(**token, "*" | "&" | ":");
    let mut end = at + tokens[at..].iter().take_while(is_part).count();
    let mut names = Vec::new();
    while let [name, "=" | ";" | "," | ")" | "[", ..] = tokens[end - 1..] {
        names.extend(Some(name).filter(|name| is_identifier(name) && *name != "volatile"));
        while tokens.get(end) == Some(&"[") {
            end = outline::skip(tokens, end);
        }
        if tokens.get(end) != Some(&",") || end + 2 > tokens.len() {
            break;
        }
        end += 2;
    }
    names
}

impl<'a> Reader<'_, 'a> {
    fn waits(&self, the_loop: &Statement) -> bool {
        let (tokens, condition) = (self.tokens, the_loop.condition(self.tokens));
        let (text, test) = (&tokens[the_loop.range.clone()], &tokens[condition.clone()]);
        // Both halves take each turn of a loop with a barrier together.
        if matches!(test, ["0" | "false"])
            || text.iter().any(|own| own.starts_with("__syncthreads"))
        {
            return false;
        }
        let changed = self.changed(the_loop);
        let polled = self.polled(the_loop, &changed);
        let depends = |range| self.depends(range, &changed, &polled);
        let counts = test.iter().any(|name| changed.contains(name) && !polled.contains(name));
        let body = the_loop.parts[0].range.clone();
        let works = assignments(tokens, body).iter().any(|own| {
            own.name.is_none()
                || own.is_update && !own.value.is_empty() && !depends(own.value.clone())
                || own.value.clone().any(|at| tokens[at] == "[") && !depends(own.value.clone())
        });
        if counts && works && !test.windows(2).any(|pair| pair == ["|", "|"]) {
            return false;
        }
        let leaves = |branch: &Statement| {
            branch.parts.iter().any(|arm| {
                tokens[arm.range.clone()]
                    .iter()
                    .any(|own| matches!(*own, "break" | "return" | "goto"))
            })
        };
        let exits =
            the_loop.all().into_iter().filter(|own| own.kind == Kind::Branch && leaves(own));
        // A fence or a pause makes the compiler read a plain variable again.
        let pauses =
            text.iter().any(|own| own.starts_with("__threadfence") || *own == "__nanosleep");
        let reads_memory = test.iter().any(|own| is_identifier(own) && *own != "true");
        depends(condition.clone())
            || exits.into_iter().any(|exit| depends(exit.head.clone()))
            || pauses && reads_memory && !counts
    }

    fn returns_a_poll(&self, body: &Statement) -> bool {
        let changed = self.changed(body);
        let polled = self.polled(body, &changed);
        // A reduction through volatile memory returns what its own warp wrote.
        let stores =
            assignments(self.tokens, body.range.clone()).iter().any(|own| own.name.is_none());
        !stores
            && body.all().into_iter().any(|own| {
                self.tokens[own.head.clone()].first() == Some(&"return")
                    && self.depends(own.head.clone(), &changed, &polled)
            })
    }

    /// The variables that one turn of a loop can change.
    fn changed(&self, statement: &Statement) -> Names<'a> {
        let start = statement.condition(self.tokens).start.min(statement.range.end);
        let start = statement.parts.first().map_or(start, |body| start.min(body.range.start));
        let assigned = assignments(self.tokens, start..statement.range.end);
        assigned.iter().filter_map(|own| own.name).collect()
    }

    /// The variables that take a polled value, or change when one does.
    fn polled(&self, statement: &Statement, changed: &Names<'a>) -> Names<'a> {
        let mut polled = Names::new();
        loop {
            let known = polled.len();
            for own in statement.all() {
                let decides =
                    own.kind == Kind::Branch && self.depends(own.head.clone(), changed, &polled);
                let range = if decides { own.range.clone() } else { own.head.clone() };
                for assignment in assignments(self.tokens, range) {
                    if decides || self.depends(assignment.value, changed, &polled) {
                        polled.extend(assignment.name);
                    }
                }
            }
            if polled.len() == known {
                return polled;
            }
        }
    }

    fn depends(&self, mut range: Range<usize>, changed: &Names, polled: &Names) -> bool {
        range.any(|at| polled.contains(self.tokens[at]) || self.polls(at, changed))
    }

    /// Whether the token at `at` reads the same place on each turn, to see whether it has changed.
    fn polls(&self, at: usize, changed: &Names) -> bool {
        let (tokens, name) = (self.tokens, self.tokens[at]);
        let is_fixed =
            |range: &Range<usize>| !tokens[range.clone()].iter().any(|own| changed.contains(own));
        if name == "volatile" {
            return !tokens[at - 1].contains("asm") && declared(tokens, at).is_empty();
        }
        let is_atomic =
            name.starts_with("atomic") || name.contains("_atomic_") || name == "load_fresh";
        if !is_atomic && !self.fresh.contains(name) {
            return false;
        }
        match arguments(tokens, at).as_deref() {
            None if tokens.get(at + 1) == Some(&"[") => is_fixed(&inside(tokens, at + 1)),
            None => !is_atomic,
            Some([place, ..]) if !is_fixed(place) => false,
            Some([_, expected, value]) if name.contains("CAS") => {
                is_fixed(expected) || tokens[expected.clone()] == tokens[value.clone()]
            }
            // Adding anything but zero takes a ticket.
            Some([_, amount, ..])
                if ["Add", "Sub", "_add", "_sub"].iter().any(|verb| name.contains(verb)) =>
            {
                let is_zero = |own: &&str| {
                    own.chars().all(|c| "0.fuUlL".contains(c)) && own.starts_with(['0', '.'])
                };
                tokens[amount.clone()].last().is_some_and(is_zero)
            }
            Some(_) => !name.contains("Inc") && !name.contains("Dec"),
        }
    }
}
