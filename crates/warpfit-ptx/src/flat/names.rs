//! What the names of one inlined function stand for.

use foldhash::{HashMap, HashSet};
use warpfit_core::Axis;

use super::{Flat, Operand, Register, Term};
use crate::graph::Builtin;
use crate::syntax::{Statement, Token, integer};

/// A name, with the inner block that declares it.
type Scoped<'a> = (Option<usize>, &'a str);

/// The names of one inlined copy of a function.
#[derive(Default)]
pub(super) struct Frame<'a> {
    registers: HashMap<Scoped<'a>, Register>,
    /// The bits of each declared register, and of each family such as `%r<9>` by its stem.
    declared: HashMap<Scoped<'a>, u8>,
    /// The `.param` variables through which calls pass values, each with a number of its own.
    pub passed: HashMap<Scoped<'a>, usize>,
    /// The kernel's own parameters.
    pub parameters: HashMap<&'a str, u32>,
}

/// The names that all frames share.
#[derive(Default)]
pub(super) struct Globals<'a> {
    variables: HashMap<&'a str, u32>,
    /// Those that a function declares. Others may be dynamic shared memory, which all share.
    own: HashSet<&'a str>,
    /// The register that holds the bytes at an offset of a `.param` variable.
    pub slots: HashMap<(usize, i64), Register>,
    pub passed: usize,
}

impl Flat<'_> {
    pub(super) fn new_register(&mut self, bits: u8) -> Register {
        self.widths.push(bits);
        self.widths.len() - 1
    }

    pub(super) fn note_gap(&mut self, gap: impl FnOnce() -> String) {
        self.gap.get_or_insert_with(gap);
    }
}

/// The bits of a type such as `u32`, and 0 for any other word.
pub(super) fn bits_of(part: &str) -> u8 {
    match part {
        "pred" => 1,
        "f16x2" | "bf16x2" => 32,
        _ if part.starts_with(['b', 'u', 's', 'f']) => {
            part.trim_start_matches(['b', 'u', 's', 'f']).parse().unwrap_or(0)
        }
        _ => 0,
    }
}

impl<'a> Frame<'a> {
    pub fn declare(&mut self, statement: &Statement<'a>, globals: &mut Globals<'a>) {
        let scope = statement.scope.last().copied();
        let names = statement.operands.iter().filter(|token| token.is_name());
        if statement.head.is_directive("reg") {
            let words = [&statement.head].into_iter().chain(statement.operands);
            let types = words.filter(|token| token.text.starts_with('.')).flat_map(Token::parts);
            let bits = types.map(bits_of).max().unwrap_or(0);
            self.declared.extend(names.map(|name| ((scope, name.text), bits)));
        } else if matches!(statement.head.text, ".shared" | ".local") {
            globals.own.extend(names.map(|name| name.text));
        } else if statement.head.is_directive("param") {
            for name in names {
                globals.passed += 1;
                self.passed.insert((scope, name.text), globals.passed);
            }
        }
    }

    pub fn passed(&self, statement: &Statement, name: &'a str) -> Option<usize> {
        statement.scopes().find_map(|scope| self.passed.get(&(scope, name)).copied())
    }

    pub fn operand(
        &mut self,
        statement: &Statement,
        tokens: &[Token<'a>],
        globals: &mut Globals<'a>,
        flat: &mut Flat,
    ) -> Operand {
        let (mut operand, mut is_negative, mut is_added) = (Operand::default(), false, false);
        for token in tokens {
            match token.text {
                "[" => operand.is_address = true,
                "+" => is_added = true,
                "-" | "!" => is_negative = true,
                "]" | "{" | "}" | "(" | ")" | "," | "|" => is_added = false,
                _ => {
                    match (self.term(statement, token, globals, flat), is_negative) {
                        (Term::Constant(bits), _) => {
                            let bits = if is_negative { bits.wrapping_neg() } else { bits };
                            match is_added || is_negative && operand.is_address {
                                true => operand.offset = operand.offset.wrapping_add(bits as i64),
                                false => operand.terms.push(Term::Constant(bits)),
                            }
                        }
                        (Term::Register(register), true) => {
                            operand.terms.push(Term::Negated(register));
                        }
                        (term, _) => operand.terms.push(term),
                    }
                    is_negative = false;
                }
            }
        }
        operand
    }

    fn term(
        &mut self,
        statement: &Statement,
        token: &Token<'a>,
        globals: &mut Globals<'a>,
        flat: &mut Flat,
    ) -> Term {
        let name = token.text;
        if !token.is_name() {
            return constant(name).map_or_else(|| unfollowed(token, flat), Term::Constant);
        }
        if let Some(register) = self.register(statement, name, flat) {
            return Term::Register(register);
        }
        if let Some(&parameter) = self.parameters.get(name) {
            return Term::Parameter(parameter);
        }
        match name {
            "_" => Term::Nothing,
            "WARP_SZ" => Term::WarpSize,
            _ if name.starts_with('%') => special(name).unwrap_or_else(|| unfollowed(token, flat)),
            _ if name.contains('.') || self.passed(statement, name).is_some() => {
                unfollowed(token, flat)
            }
            _ => {
                let next = globals.variables.len() as u32;
                Term::Variable(
                    *globals.variables.entry(name).or_insert(next),
                    globals.own.contains(name),
                )
            }
        }
    }

    pub fn register(
        &mut self,
        statement: &Statement,
        name: &'a str,
        flat: &mut Flat,
    ) -> Option<Register> {
        statement.scopes().find_map(|scope| {
            if let Some(&register) = self.registers.get(&(scope, name)) {
                return Some(register);
            }
            let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
            let bits = [name, stem].into_iter().find_map(|own| self.declared.get(&(scope, own)))?;
            let register = flat.new_register(*bits);
            self.registers.insert((scope, name), register);
            Some(register)
        })
    }
}

fn unfollowed(token: &Token, flat: &mut Flat) -> Term {
    let name: String = token.text.chars().take(40).collect();
    flat.note_gap(|| format!("`{name}` at PTX line {} is not modelled", token.line));
    Term::Volatile
}

fn constant(text: &str) -> Option<u64> {
    match text.as_bytes() {
        [b'0', b'f' | b'F' | b'd' | b'D', ..] => u64::from_str_radix(&text[2..], 16).ok(),
        _ => integer(text).or_else(|| text.parse().ok().map(f64::to_bits)),
    }
}

/// The cluster's registers are left out, since they follow from the block index in hidden ways.
fn special(name: &str) -> Option<Term> {
    const VOLATILE: [&str; 12] = [
        "%clock",
        "%globaltimer",
        "%smid",
        "%nsmid",
        "%warpid",
        "%nwarpid",
        "%gridid",
        "%envreg",
        "%pm",
        "%total_smem",
        "%dynamic_smem",
        "%reserved_smem",
    ];
    let builtin = match name.split_once('.') {
        Some(("%tid", _)) => Builtin::Thread,
        Some(("%ntid", _)) => Builtin::BlockDim,
        Some(("%ctaid", _)) => Builtin::Block,
        Some(("%nctaid", _)) => Builtin::GridDim,
        _ if name == "%laneid" => return Some(Term::Lane),
        _ if name.starts_with("%lanemask_") => return Some(Term::LaneMask),
        _ => return VOLATILE.iter().any(|own| name.starts_with(own)).then_some(Term::Volatile),
    };
    let axis = Axis::ALL.iter().find(|axis| name.ends_with(axis.name()))?;
    Some(Term::Builtin(builtin, *axis))
}
