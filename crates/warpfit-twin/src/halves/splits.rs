//! Finds shuffles and barriers that only some of their threads reach.
//!
//! NVIDIA's lanes can meet at a shuffle from two branches, and its warps at a barrier. A wave runs
//! one branch after the other, so there they never do.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::outline::{Declaration, Declared, Kind, Statement, arguments, assignments};
use super::spread::{Scope, Spread, Value};
use super::{Finding, outline};
use crate::lex::through;

/// A call at which threads must meet.
#[derive(Clone, Copy)]
struct Meeting {
    at: usize,
    /// The least spread of a branch that keeps some of them away.
    broken_by: Spread,
}

struct Walk<'t, 'a> {
    tokens: &'t [&'a str],
    scope: Scope<'a>,
    /// One copy for the block, whichever thread wrote it.
    shared: HashSet<&'a str>,
    /// The functions that hold a meeting.
    holders: HashMap<&'a str, Spread>,
    /// Of the function that is being read: its strictest meeting, and what it returns.
    holds: Option<Spread>,
    returns: Spread,
    found: Vec<Finding>,
}

pub(super) fn find(tokens: &[&str], declarations: &[Declaration]) -> Vec<Finding> {
    let mut walk = Walk {
        tokens,
        scope: Scope::default(),
        shared: HashSet::new(),
        holders: HashMap::new(),
        holds: None,
        returns: Spread::Block,
        found: Vec::new(),
    };
    for declaration in declarations {
        if matches!(declaration.kind, Declared::Other) {
            walk.assign(declaration.range.clone());
        }
        for function in outline::functions(std::slice::from_ref(declaration)) {
            walk.function(function);
        }
    }
    walk.found
}

impl<'a> Walk<'_, 'a> {
    fn function(&mut self, function: &Declaration) {
        let Some((name, body)) = function.name.zip(function.body()) else { return };
        let globals = self.scope.variables.clone();
        (self.holds, self.returns) = (None, Spread::Block);
        self.shared.clear();
        self.statement(body, None);
        self.scope.variables = globals;
        let name = self.tokens[name];
        let exchanges = body.range.clone().any(|at| self.scope.exchanges(self.tokens, at));
        self.scope.results.insert(name, (!exchanges).then_some(self.returns));
        self.holders.extend(self.holds.map(|spread| (name, spread)));
    }

    /// `under` is the branch around it that varies most: its spread, and its first token.
    fn statement(&mut self, statement: &Statement, mut under: Option<(Spread, usize)>) {
        let head = statement.head.clone();
        for meeting in head.clone().filter_map(|at| self.meeting(at)).collect::<Vec<_>>() {
            self.holds =
                Some(self.holds.map_or(meeting.broken_by, |own| own.min(meeting.broken_by)));
            let under = under.max(self.choice_around(head.clone(), meeting.at));
            if let Some((spread, branch)) = under.filter(|(spread, _)| *spread >= meeting.broken_by)
            {
                self.report(meeting.at, spread, branch);
            }
        }
        if statement.kind == Kind::Simple {
            // A lambda runs where it is called, and its calls were looked at above.
            if statement.parts.is_empty() {
                self.assign(head.clone());
            }
            if self.tokens[head.clone()].first() == Some(&"return") {
                let value = self.scope.value(self.tokens, head.start + 1..head.end - 1);
                self.returns = self.returns.max(value.spread);
            }
        } else if matches!(statement.kind, Kind::Branch | Kind::Loop) {
            self.assign(head.clone());
            let spread = self.scope.value(self.tokens, statement.condition(self.tokens)).spread;
            if spread > under.map_or(Spread::Block, |(own, _)| own) {
                under = Some((spread, head.start));
            }
            if let (Spread::Lane | Spread::Data, [then, otherwise]) = (spread, &statement.parts[..])
                && let Some(at) = self.shared_mask(then, otherwise)
            {
                self.report(at, spread, head.start);
            }
        }
        let outer = under;
        for part in &statement.parts {
            self.statement(part, under);
            // What follows in the block is the other arm of a branch that leaves it.
            if statement.kind == Kind::Block
                && self.tokens[part.range.start] == "if"
                && let [.., "break" | "continue", ";"] | [.., "break" | "continue", ";", "}"] =
                    self.tokens[part.parts[0].range.clone()]
            {
                let spread = self.scope.value(self.tokens, part.head.clone()).spread;
                under = under.max(Some((spread, part.head.start)));
            } else if part.kind == Kind::Label {
                under = outer;
            }
        }
    }

    /// The `?` in `range` that varies most among those that have the token at `at` in an arm.
    fn choice_around(&self, range: Range<usize>, at: usize) -> Option<(Spread, usize)> {
        let tokens = self.tokens;
        let has_it = |&mark: &usize| {
            tokens[mark] == "?" && mark + through(&tokens[mark..range.end], &[";", ","]) > at
        };
        let choice = |mark: usize| {
            let mut depth = 0;
            let is_before = |own: &usize| {
                depth += i32::from(matches!(tokens[*own], ")" | "]"))
                    - i32::from(matches!(tokens[*own], "(" | "["));
                depth < 0 || depth == 0 && matches!(tokens[*own], "=" | "," | "?" | ";" | "return")
            };
            let start =
                (range.start..mark).rev().find(is_before).map_or(range.start, |own| own + 1);
            (self.scope.value(tokens, start..mark).spread, mark)
        };
        (range.start..at).filter(has_it).map(choice).max()
    }

    fn report(&mut self, at: usize, spread: Spread, branch: usize) {
        let name = self.tokens[at];
        let what = match self.is_warp_function(at) {
            true => format!("`__{name}` is"),
            false if name.starts_with("__syncthreads") => format!("`{name}` is"),
            false => format!("`{name}` shuffles or synchronises, and is"),
        };
        let splits = match spread {
            Spread::Lane | Spread::Data => "splits a warp",
            _ => "can part the two warps of a wave",
        };
        let message = format!(
            "{what} under a branch that {splits}; on AMD, threads in other branches do not take part"
        );
        if self.found.iter().all(|earlier| earlier.at != at) {
            self.found.push(Finding { at, message, cause: Some(branch) });
        }
    }

    fn assign(&mut self, range: Range<usize>) {
        let text = &self.tokens[range.clone()];
        if text.contains(&"__shared__") {
            self.shared.extend(text);
        }
        let is_constant = text.contains(&"const") || text.contains(&"constexpr");
        for assignment in assignments(self.tokens, range) {
            let Some(name) = assignment.name.filter(|name| !self.shared.contains(name)) else {
                continue;
            };
            let mut value = self.scope.value(self.tokens, assignment.value.clone());
            if assignment.value.clone().any(|at| self.scope.exchanges(self.tokens, at)) {
                value = Value::default();
            } else if assignment.is_update {
                let old = self.scope.variables.get(name).copied().unwrap_or_default();
                value = value.spread.max(old.spread).into();
            } else if !is_constant && !is_full(value) {
                // A loop may change it.
                value.constant = None;
            }
            self.scope.variables.insert(name, value);
        }
    }

    fn is_warp_function(&self, at: usize) -> bool {
        let name = self.tokens[at];
        self.tokens[..at].ends_with(&["warpfit_cuda", ":", ":"])
            && (name.ends_with("_sync") || name.starts_with("shfl") || name == "syncwarp")
    }

    fn meeting(&self, at: usize) -> Option<Meeting> {
        let name = self.tokens[at];
        let broken_by = if self.is_warp_function(at) {
            let mask = arguments(self.tokens, at)?.swap_remove(0);
            let has_mask = !mask.is_empty() && name.contains("sync");
            (!has_mask || is_full(self.scope.value(self.tokens, mask))).then_some(Spread::Lane)?
        } else if name.starts_with("__syncthreads") {
            Spread::Warp
        } else {
            let spread = *self.holders.get(name)?;
            arguments(self.tokens, at).map(|_| spread)?
        };
        Some(Meeting { at, broken_by })
    }

    /// A call in one arm whose mask a call in the other arm names too, so that it spans both.
    fn shared_mask(&self, then: &Statement, otherwise: &Statement) -> Option<usize> {
        let masks = |arm: &Statement| -> Vec<(usize, &[&str])> {
            let calls = arm.range.clone().filter(|&at| self.is_warp_function(at));
            calls
                .filter_map(|at| Some((at, arguments(self.tokens, at)?.swap_remove(0))))
                .filter(|(_, mask)| {
                    self.scope.value(self.tokens, mask.clone()).spread < Spread::Lane
                })
                .map(|(at, mask)| (at, &self.tokens[mask]))
                .filter(|(_, mask)| !mask.contains(&"activemask"))
                .collect()
        };
        let redefines = |mask: &[&str]| {
            let own = assignments(self.tokens, otherwise.range.clone());
            own.iter().filter_map(|own| own.name).any(|name| mask.contains(&name))
        };
        let others = masks(otherwise);
        let is_shared = |mask| others.iter().any(|(_, other)| *other == mask) && !redefines(mask);
        masks(then).into_iter().find(|(_, mask)| is_shared(*mask)).map(|(at, _)| at)
    }
}

fn is_full(mask: Value) -> bool {
    mask.constant.is_some_and(|bits| bits as u32 == u32::MAX)
}
