//! Finds where a source relies on y or z being below 65,536: it puts the index into 16 bits, or
//! states a bound on it.
//!
//! The index is followed by name through variables, members, calls and macros, in no particular
//! order. An element of an array is data.

use std::collections::{HashMap, HashSet};

use super::expression::{
    after_template_arguments, arguments, definition_length, ends_an_operand, operand_before,
    operand_length, value,
};
use crate::lex::{is_function, is_identifier, through, tokens};

const NARROW_TYPES: [&str; 6] = ["short", "ushort", "uint16_t", "int16_t", "u16", "i16"];
/// A variable of these types is no index.
const OTHER_TYPES: [&str; 6] = ["bool", "char", "double", "float", "half", "uint8_t"];
const IN_A_VALUE: &str = " ::warpfit_twin::narrows() + ";
const AS_A_STATEMENT: &str = " ::warpfit_twin::narrows(), ";

/// What may hold the index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder<'a> {
    Index,
    /// By the function or macro that it is in.
    Variable(&'a str, &'a str),
    Member(&'a str),
    Parameter(&'a str, usize),
    Result(&'a str),
    /// What to insert before the token at this address, if the index gets here.
    Mark(usize, &'static str),
}

/// The calls to insert in `files`, by the address of the token that each goes before.
pub(super) fn marks<'a>(files: impl Iterator<Item = &'a str>) -> HashMap<usize, &'static str> {
    let mut graph = Graph { narrow_types: NARROW_TYPES.into(), ..Graph::default() };
    files.for_each(|file| graph.read_file(&tokens(file)));
    for (target, sources, address) in std::mem::take(&mut graph.assignments) {
        if graph.narrow.contains(&target) {
            graph.link(&sources, Holder::Mark(address, IN_A_VALUE));
        } else if !graph.other.contains(&target) {
            graph.link(&sources, target);
        }
    }
    let (mut marks, mut pending) = (HashMap::new(), vec![Holder::Index]);
    while let Some(holder) = pending.pop() {
        if let Holder::Mark(address, call) = holder {
            marks.insert(address, call);
        }
        pending.extend(graph.next.remove(&holder).unwrap_or_default());
    }
    marks
}

#[derive(Default)]
struct Graph<'a> {
    next: HashMap<Holder<'a>, Vec<Holder<'a>>>,
    /// Linked last, when each target's type is known: the sources, and where the value starts.
    assignments: Vec<(Holder<'a>, Vec<Holder<'a>>, usize)>,
    narrow: HashSet<Holder<'a>>,
    other: HashSet<Holder<'a>>,
    narrow_types: HashSet<&'a str>,
    /// The function or macro being read; empty outside one.
    scope: &'a str,
}

impl<'a> Graph<'a> {
    fn read_file(&mut self, tokens: &[&'a str]) {
        let mut scope_end = 0;
        for at in 0..tokens.len() {
            if at >= scope_end {
                self.scope = "";
                scope_end = at + self.enter(&tokens[at..]).unwrap_or(0);
            }
            self.read_declaration(tokens, at);
            self.read_use(tokens, at);
        }
    }

    /// If `tokens` start a function's or a macro's definition, its length.
    fn enter(&mut self, tokens: &[&'a str]) -> Option<usize> {
        let (name, mut rest, length) = match tokens {
            ["#", "define", name, rest @ ..] => (*name, rest, through(tokens, &["\n"])),
            // A macro may make the name, as in `KERNEL(scale)(float* out)`.
            [_, "(", name, ")", rest @ ..] if rest.first() == Some(&"(") => {
                (*name, rest, 4 + definition_length(rest)?)
            }
            [name, rest @ ..] if is_function(name) => (*name, rest, 1 + definition_length(rest)?),
            _ => return None,
        };
        self.scope = name;
        let is_macro = tokens[0] == "#";
        let follows_at_once = |open: &str| address(open) == address(name) + name.len();
        if rest.first().is_some_and(|&open| open == "(" && (!is_macro || follows_at_once(open))) {
            for (position, declaration) in arguments(&rest[1..]).enumerate() {
                let declarator = &declaration[..through(declaration, &["="])];
                let Some(own) = declarator.iter().rfind(|own| is_identifier(own)) else { continue };
                let parameter = Holder::Parameter(name, position);
                self.link(&[parameter], Holder::Variable(name, own));
                if !declarator.contains(&"*") && self.names_narrow_type(declarator) {
                    self.narrow.insert(parameter);
                }
            }
            rest = &rest[through(rest, &[")"])..];
        }
        if is_macro {
            let text = &rest[..through(rest, &["\n"]).saturating_sub(1)];
            self.learn_alias(name, text);
            self.assign(Holder::Result(name), text);
        }
        Some(length)
    }

    /// Outside a function, a name is taken for a member's.
    fn variable(&self, name: &'a str) -> Holder<'a> {
        if self.scope.is_empty() {
            Holder::Member(name)
        } else {
            Holder::Variable(self.scope, name)
        }
    }

    fn names_narrow_type(&self, tokens: &[&str]) -> bool {
        tokens.iter().any(|own| self.narrow_types.contains(own))
    }

    fn learn_alias(&mut self, name: &'a str, meaning: &[&str]) {
        if meaning.iter().all(|own| is_identifier(own) || *own == ":")
            && self.names_narrow_type(meaning)
        {
            self.narrow_types.insert(name);
        }
    }

    fn read_declaration(&mut self, tokens: &[&'a str], at: usize) {
        let statement = |from: usize| &tokens[from..from + through(&tokens[from..], &[";"])];
        let is_narrow = match tokens[at..] {
            ["typedef", ..] => {
                let [meaning @ .., name, ";"] = statement(at) else { return };
                return self.learn_alias(name, meaning);
            }
            ["using", name, "=", ..] => {
                let [meaning @ .., ";"] = statement(at + 3) else { return };
                return self.learn_alias(name, meaning);
            }
            [own, ..] if self.narrow_types.contains(own) => true,
            [own, ..] if OTHER_TYPES.contains(&own) => false,
            _ => return,
        };
        let mut rest = &tokens[at + 1..];
        while let ["int" | "unsigned" | "const" | "&", more @ ..] = rest {
            rest = more;
        }
        while let [name, after @ ("=" | "," | ";" | "(" | "{" | ")"), more @ ..] = rest
            && is_identifier(name)
        {
            let holder = match self.scope {
                "" if *after == "(" => Holder::Result(name),
                _ => self.variable(name),
            };
            if is_narrow { &mut self.narrow } else { &mut self.other }.insert(holder);
            if matches!(*after, "(" | "{") {
                return self.assign(holder, value(more));
            }
            let length = through(rest, &[";", ","]);
            rest = if rest[length - 1] == "," { &rest[length..] } else { &[] };
        }
    }

    fn read_use(&mut self, tokens: &[&'a str], at: usize) {
        let before = |back: usize| at.checked_sub(back).map_or("", |at| tokens[at]);
        let name = tokens[at];
        match &tokens[at..] {
            ["__builtin_assume" | "__assume", "(", rest @ ..] => {
                let condition = &rest[..through(rest, &[])];
                if condition.iter().any(|own| own.starts_with(|c| matches!(c, '1'..='9'))) {
                    let sources = self.operands(condition, &["%", "&"], 0);
                    self.link(&sources, Holder::Mark(address(name), AS_A_STATEMENT));
                }
            }
            ["return", rest @ ..] => self.assign(Holder::Result(self.scope), value(rest)),
            ["__mul24" | "__umul24", "(", rest @ ..] => {
                arguments(rest).for_each(|argument| self.narrow_here(argument));
            }
            [operator @ ("&" | "%"), number, ..] if keeps_16_bits(operator, number) => {
                let sources = self.sources(operand_before(&tokens[..at]));
                self.link(
                    &sources,
                    Holder::Mark(address(operator), "* (::warpfit_twin::narrows() + 1) "),
                );
            }
            [_, rest @ ..] if self.narrow_types.contains(name) => {
                let rest = rest.strip_prefix(&["int"]).unwrap_or(rest);
                let converted = match rest {
                    [")" | ">", "(", rest @ ..] | ["(", rest @ ..] => value(rest),
                    [")", rest @ ..] => &rest[..operand_length(rest)],
                    _ => return,
                };
                // A low half that is only stored is data, as in `halves[i] = (short)i`.
                let mut lead = tokens[..at].iter().rev().skip_while(|own| {
                    matches!(**own, "(" | "<" | ":" | "static_cast" | "std" | "unsigned")
                });
                if (lead.next(), lead.next()) != (Some(&"="), Some(&"]")) {
                    self.narrow_here(converted);
                }
            }
            [_, "=", rest @ ..] | [_, "+" | "-" | "*" | "|", "=", rest @ ..]
                if is_identifier(name) && before(1) != "*" =>
            {
                let is_member = before(1) == "." || (before(2), before(1)) == ("-", ">");
                let target = if is_member { Holder::Member(name) } else { self.variable(name) };
                self.assign(target, value(rest));
            }
            [_, "(", rest @ ..] if is_function(name) => self.call(name, rest),
            [_, "<", rest @ ..] if is_function(name) => {
                if let Some(rest) = after_template_arguments(rest) {
                    self.call(name, rest);
                }
            }
            _ => {}
        }
    }

    fn call(&mut self, function: &'a str, rest: &[&'a str]) {
        for (position, argument) in arguments(rest).enumerate() {
            self.assign(Holder::Parameter(function, position), argument);
        }
    }

    fn assign(&mut self, target: Holder<'a>, value: &[&'a str]) {
        if let Some(first) = value.first() {
            self.assignments.push((target, self.sources(value), address(first)));
        }
    }

    fn narrow_here(&mut self, value: &[&'a str]) {
        if let Some(first) = value.first() {
            self.link(&self.sources(value), Holder::Mark(address(first), IN_A_VALUE));
        }
    }

    fn link(&mut self, sources: &[Holder<'a>], target: Holder<'a>) {
        for &source in sources {
            self.next.entry(source).or_default().push(target);
        }
    }

    /// What `value` grows with.
    fn sources(&self, value: &[&'a str]) -> Vec<Holder<'a>> {
        self.operands(value, &["%", "&", "<", ">", "<=", ">=", "==", "!=", "?"], 0)
    }

    /// The holders in `value`, but for those that stand beside one of the operators in `ending`.
    fn operands(&self, value: &[&'a str], ending: &[&str], depth: u32) -> Vec<Holder<'a>> {
        const DEEPEST: u32 = 32;
        let (mut found, mut at) = (Vec::new(), 0);
        while at < value.len() {
            let operand = &value[at..at + operand_length(&value[at..]).max(1)];
            let (before, after) = (&value[..at], &value[at + operand.len()..]);
            at += operand.len();
            let ends = |operator: Option<&&str>, beside: Option<&&str>| {
                // `<<`, `>>` and `&&` are other operators.
                operator.is_some_and(|own| ending.contains(own)) && operator != beside
            };
            let is_pointer = match before {
                [.., left, "*"] => !is_identifier(left) && !ends_an_operand(left),
                other => other == ["*"],
            };
            let mut earlier = before.iter().rev();
            let previous = earlier.next().filter(|&&own| own != "?");
            if is_pointer || ends(after.first(), after.get(1)) || ends(previous, earlier.next()) {
                continue;
            }
            let (holder, inner) = self.holder(operand);
            found.extend(holder);
            if depth < DEEPEST {
                found.extend(self.operands(inner, ending, depth + 1));
            }
        }
        found
    }

    /// What one operand reads, and the part of it whose value it passes on.
    fn holder<'t>(&self, operand: &'t [&'a str]) -> (Vec<Holder<'a>>, &'t [&'a str]) {
        let plain = |name| vec![self.variable(name), Holder::Result(name)];
        let holders = match *operand {
            ["(", ref inner @ .., ")"] => return (vec![], inner),
            [.., "]"] | ["threadIdx" | "blockDim", ..] => vec![],
            [.., ".", "x"] => vec![Holder::Member("x")],
            [name, ..] if reads_y_or_z(name, operand) => vec![Holder::Index],
            [name] => plain(name),
            [name, ".", axis @ ("y" | "z")] => [plain(name), vec![Holder::Member(axis)]].concat(),
            [.., "." | ">", member] => vec![Holder::Member(member)],
            [.., ")"] => {
                let Some(open) = operand.iter().position(|&own| own == "(") else {
                    return (vec![], &[]);
                };
                let path = operand[..open].iter().take_while(|&&own| own != "<");
                let name = path.last().copied().unwrap_or_default();
                let inner = if passes_on(name) { &operand[open + 1..] } else { &[] };
                let is_index = reads_y_or_z(name, operand);
                return (vec![if is_index { Holder::Index } else { Holder::Result(name) }], inner);
            }
            _ => vec![],
        };
        (holders, &[])
    }
}

fn address(token: &str) -> usize {
    token.as_ptr().addr()
}

fn reads_y_or_z(name: &str, operand: &[&str]) -> bool {
    let on_axis = name.strip_suffix("_y").or(name.strip_suffix("_z"));
    match name {
        "blockIdx" | "gridDim" | "group_index" => true,
        "block_index" | "block_count" | "thread_index" | "thread_count" => {
            operand.iter().any(|own| matches!(*own, "Y" | "Z"))
        }
        _ => {
            matches!(on_axis, Some("hipBlockIdx" | "hipGridDim" | "__builtin_amdgcn_workgroup_id"))
        }
    }
}

/// Whether this built-in function or cast gives one of its arguments back.
fn passes_on(name: &str) -> bool {
    matches!(name, "min" | "max" | "static_cast" | "int" | "unsigned" | "long" | "uint")
        || name.ends_with("_t")
        || name.contains("shfl")
        || name.contains("readfirstlane")
}

fn keeps_16_bits(operator: &str, number: &str) -> bool {
    let number = number.to_ascii_lowercase();
    matches!(
        (operator, number.trim_end_matches(['u', 'l'])),
        ("&", "0xffff" | "0x0000ffff" | "65535") | ("%", "0x10000" | "65536")
    )
}
