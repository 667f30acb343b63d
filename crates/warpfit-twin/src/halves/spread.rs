//! How far an expression varies among the threads of a block, as far as its text shows.

use std::collections::HashMap;
use std::ops::Range;

use super::outline::{arguments, inside, skip, skip_angles};

const LANES: i64 = 32;

/// Longer expressions are not judged, which bounds the recursion.
const MAX_TOKENS: usize = 200;

/// Binary operators, from the loosest. `&&` is two tokens, as are shifts.
const OPERATORS: [&[&str]; 8] = [
    &[",", "?", "="],
    &["&&", "||"],
    &["|", "^", "&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spread {
    /// Nothing shows that it varies.
    #[default]
    Block,
    Warp,
    Lane,
    /// Read from each lane's own place, so that no arithmetic makes a warp agree on it.
    Data,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    pub spread: Spread,
    pub constant: Option<i64>,
}

impl From<Spread> for Value {
    fn from(spread: Spread) -> Self {
        Self { spread, constant: None }
    }
}

/// What is known of the names in scope.
#[derive(Clone, Default)]
pub(super) struct Scope<'a> {
    pub variables: HashMap<&'a str, Value>,
    /// What a function gives whatever its arguments; `None` if it exchanges values among threads.
    pub results: HashMap<&'a str, Option<Spread>>,
}

impl Scope<'_> {
    pub fn value(&self, tokens: &[&str], range: Range<usize>) -> Value {
        let (tokens, start) = (&tokens[..range.end], range.start);
        if range.is_empty() || range.len() > MAX_TOKENS {
            return Value::default();
        }
        if let Some((at, operator)) = loosest_operator(tokens, start) {
            let width = if operator == "?" || tokens[at] == operator { 1 } else { 2 };
            let right = self.value(tokens, at + width..range.end);
            return combine(self.value(tokens, start..at), operator, right);
        }
        let rest = || self.value(tokens, start + 1..range.end);
        let map = |value: Value, change: fn(i64) -> i64| Value {
            constant: value.constant.map(change),
            ..value
        };
        match &tokens[start..] {
            ["~", ..] => map(rest(), |own| !own),
            ["-", ..] => map(rest(), i64::wrapping_neg),
            ["(", ..] if skip(tokens, start) == range.end => {
                self.value(tokens, inside(tokens, start))
            }
            [cast, "<", ..] if cast.ends_with("_cast") => {
                self.value(tokens, skip_angles(tokens, start + 1)..range.end)
            }
            ["(", kind, .., _] if is_integer_type(kind) => {
                self.value(tokens, skip(tokens, start)..range.end)
            }
            [kind, "(", ..] if is_integer_type(kind) => rest(),
            ["warpSize"] => Value { constant: Some(LANES), ..Value::default() },
            [word] => self
                .variables
                .get(word)
                .copied()
                .unwrap_or(Value { constant: integer(word), ..Value::default() }),
            _ => self.spread_of_parts(tokens, start).into(),
        }
    }

    fn spread_of_parts(&self, tokens: &[&str], mut at: usize) -> Spread {
        let mut spread = Spread::Block;
        while at < tokens.len() {
            let own = match &tokens[at..] {
                ["threadIdx", ".", "x", ..] | ["thread_rank", "(", ..] => Spread::Lane,
                ["threadIdx", ..] | ["meta_group_rank", "(", ..] => Spread::Warp,
                ["warpfit_cuda", ":", ":", name, ..] if name.starts_with("lane") => Spread::Lane,
                _ if self.exchanges(tokens, at) => return Spread::Block,
                ["(", ..] => self.value(tokens, inside(tokens, at)).spread,
                ["[", ..] => match self.value(tokens, inside(tokens, at)).spread {
                    Spread::Lane => Spread::Data,
                    spread => spread,
                },
                [name, "(" | "<", ..] => {
                    self.results.get(name).copied().flatten().unwrap_or_default()
                }
                _ if matches!(tokens[..at], [.., "."] | [.., "-", ">"]) => Spread::Block,
                [name, ..] => self.variables.get(name).map_or(Spread::Block, |own| own.spread),
                [] => Spread::Block,
            };
            (spread, at) = (spread.max(own), skip(tokens, at));
        }
        spread
    }

    /// Whether a call at `at` exchanges values among threads, which mostly leaves them agreeing.
    pub fn exchanges(&self, tokens: &[&str], at: usize) -> bool {
        let name = tokens[at];
        let is_known = ["shfl", "__syncthreads"].iter().any(|start| name.starts_with(start))
            || name.ends_with("_sync")
            || matches!(name, "reduce" | "ballot" | "any" | "all" | "activemask")
            || self.results.get(name) == Some(&None);
        is_known && arguments(tokens, at).is_some()
    }
}

/// The last of the loosest operators outside brackets.
fn loosest_operator(tokens: &[&str], start: usize) -> Option<(usize, &'static str)> {
    let (mut found, mut at) = (None::<(usize, usize, &str)>, start);
    while at < tokens.len() {
        let ends_operand = |last: &str| {
            matches!(last, ")" | "]") || last.ends_with(|c: char| c.is_alphanumeric() || c == '_')
        };
        let is_binary = at > start && ends_operand(tokens[at - 1]);
        let (operator, mut next) = match tokens[at..] {
            ["&", "&", ..] => ("&&", at + 2),
            ["|", "|", ..] => ("||", at + 2),
            ["<", "<", ..] => ("<<", at + 2),
            [">", ">", ..] => (">>", at + 2),
            ["-", ">", ..] | [":", ":", ..] => ("", at + 2),
            [":", ..] => ("?", at + 1),
            _ => (tokens[at], skip(tokens, at)),
        };
        let is_template = || {
            let end = skip_angles(tokens, at);
            tokens[end - 1] == ">"
                && tokens.get(end) == Some(&"(")
                && !tokens[at..end].contains(&"&")
        };
        if operator == "<" && is_template() {
            next = skip_angles(tokens, at);
        } else if let Some((rank, &operator)) = (OPERATORS.iter().enumerate())
            .find_map(|(rank, level)| Some((rank, level.iter().find(|own| **own == operator)?)))
            && is_binary
            && found.is_none_or(|(loosest, ..)| rank <= loosest)
        {
            found = Some((rank, at, operator));
        }
        at = next;
    }
    found.map(|(_, at, operator)| (at, operator))
}

fn combine(left: Value, operator: &str, right: Value) -> Value {
    if let Some((a, b)) = left.constant.zip(right.constant) {
        let shift = u32::try_from(b).ok();
        let constant = match operator {
            "+" => a.checked_add(b),
            "-" => a.checked_sub(b),
            "*" => a.checked_mul(b),
            "/" => a.checked_div(b),
            "<<" => shift.and_then(|by| a.checked_shl(by)),
            ">>" => shift.and_then(|by| a.checked_shr(by)),
            _ => None,
        };
        return Value { constant, ..Value::default() };
    }
    let is_edge = |value: Value, offset: i64| {
        value.constant.is_some_and(|own| own.wrapping_add(offset) % LANES == 0)
    };
    let keeps_warps_whole = match operator {
        // A divisor that cannot be seen is given the benefit of the doubt.
        "/" => is_edge(right, 0) || right.constant.is_none() && right.spread == Spread::Block,
        ">>" => right.constant.is_none_or(|by| by >= 5) && right.spread == Spread::Block,
        "&" => is_edge(right, 0) || is_edge(left, 0),
        "<" | ">=" => is_edge(right, 0) || is_edge(left, 1),
        ">" | "<=" => is_edge(right, 1) || is_edge(left, 0),
        _ => false,
    };
    let spread = left.spread.max(right.spread);
    if keeps_warps_whole && spread == Spread::Lane { Spread::Warp } else { spread }.into()
}

fn is_integer_type(word: &str) -> bool {
    matches!(word, "int" | "unsigned" | "uint" | "long") || word.ends_with("_t")
}

fn integer(word: &str) -> Option<i64> {
    let digits = word.to_ascii_lowercase().replace('\'', "");
    let digits = digits.trim_end_matches(['u', 'l']);
    digits.strip_prefix("0x").map_or(digits.parse(), |hex| i64::from_str_radix(hex, 16)).ok()
}
