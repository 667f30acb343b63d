//! Where a value can go next: into a result, through a call, or through memory.

use std::collections::HashMap;

use warpfit_ptx::syntax::{Module, Statement, Token, integer};

use super::reach::Reach;

/// A register, or bytes of a parameter, a stack frame or a variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place<'a> {
    /// `None` for what all functions share.
    function: Option<usize>,
    pub name: &'a str,
    offset: i64,
}

/// All that a generic pointer may lead to. Unoptimised code uses no other kind.
const BEHIND_A_POINTER: Place = Place { function: None, name: "", offset: 0 };
const FRAME: &str = "%SP";

impl<'a> Place<'a> {
    pub fn named(function: usize, name: &'a str) -> Self {
        Self { function: Some(function), name, offset: 0 }
    }

    /// Whether it may hold other values too.
    pub fn is_vague(self) -> bool {
        self == BEHIND_A_POINTER
    }
}

/// A statement that reads a place, and where its result goes, if that is followed.
pub(super) type Use<'r, 'a> = (&'r Statement<'a>, Option<Place<'a>>);

#[derive(Default)]
pub(super) struct Flow<'r, 'a> {
    uses: HashMap<Place<'a>, Vec<Use<'r, 'a>>>,
    /// Arguments and results, whose bytes keep their offsets.
    passed: HashMap<Place<'a>, Vec<Place<'a>>>,
    /// The same bytes by another way.
    aliases: HashMap<Place<'a>, Vec<Place<'a>>>,
}

impl<'r, 'a> Flow<'r, 'a> {
    pub fn of(module: &Module<'a>, reach: &'r Reach<'a>) -> Self {
        let mut flow = Self::default();
        for (&function, body) in &reach.bodies {
            let statements = &body.code.statements;
            let frame_escapes = statements.iter().any(|statement| {
                let mut sources = statement.split().skip(1);
                sources.any(|operand| matches!(operand, [only] if only.text == FRAME))
            });
            for statement in statements {
                match statement.opcode() {
                    "call" => flow.add_call(module, function, statement),
                    "ld" | "st" => flow.add_access(function, statement, frame_escapes),
                    _ => flow.add_computation(function, statement),
                }
            }
        }
        flow
    }

    pub fn uses(&self, place: Place<'a>) -> &[Use<'r, 'a>] {
        self.uses.get(&place).map_or(&[], Vec::as_slice)
    }

    /// The places that get the value of `place` with no statement between.
    pub fn copies(&self, place: Place<'a>) -> impl Iterator<Item = Place<'a>> {
        let passed = self.passed.get(&Place { offset: 0, ..place }).into_iter().flatten();
        let passed = passed.map(move |&next| Place { offset: place.offset, ..next });
        passed.chain(self.aliases.get(&place).into_iter().flatten().copied())
    }

    fn add_computation(&mut self, function: usize, statement: &'r Statement<'a>) {
        let result = names(statement.operands).next().map(|name| Place::named(function, name));
        for name in statement.split().skip(1).flat_map(names) {
            self.uses.entry(Place::named(function, name)).or_default().push((statement, result));
        }
    }

    fn add_call(&mut self, module: &Module<'a>, function: usize, statement: &Statement<'a>) {
        let Some((callee, arguments)) = statement.call() else { return };
        let Some(index) = module.position(callee.text) else { return };
        let Ok(signature) = module.functions[index].signature() else { return };
        let mut pass = |from, to| self.passed.entry(from).or_default().push(to);
        for (own, theirs) in names(arguments.unwrap_or_default()).zip(&signature.parameters) {
            pass(Place::named(function, own), Place::named(index, theirs.name));
        }
        for (own, theirs) in names(statement.operands).zip(&signature.results) {
            pass(Place::named(index, theirs.name), Place::named(function, own));
        }
    }

    fn add_access(&mut self, function: usize, statement: &'r Statement<'a>, frame_escapes: bool) {
        let mut operands = statement.split();
        let Some((first, second)) = operands.next().zip(operands.next()) else { return };
        let is_load = statement.opcode() == "ld";
        let (values, address) = if is_load { (first, second) } else { (second, first) };
        let start = addressed(function, statement.head, address);
        let is_wide = ["b64", "u64", "s64", "f64"].iter().any(|own| statement.head.has(own));
        let elements = values.split(|token| token.text == ",");
        for (element, offset) in elements.zip((0_i64..).step_by(if is_wide { 8 } else { 4 })) {
            let Some(register) = names(element).next() else { continue };
            let register = Place::named(function, register);
            let memory = start.map(|start| match start.is_vague() {
                true => start,
                false => Place { offset: start.offset.saturating_add(offset), ..start },
            });
            let (from, to) = match memory {
                _ if !is_load => (register, memory),
                Some(memory) => (memory, Some(register)),
                None => continue,
            };
            self.uses.entry(from).or_default().push((statement, to));
            if let Some(slot) = memory.filter(|own| frame_escapes && own.name == FRAME) {
                self.aliases.entry(slot).or_default().push(BEHIND_A_POINTER);
                self.aliases.entry(BEHIND_A_POINTER).or_default().push(slot);
            }
        }
    }
}

/// What `[base + offset]` stands for. Global memory and the elements of arrays are data.
fn addressed<'a>(function: usize, head: Token, address: &'a [Token<'a>]) -> Option<Place<'a>> {
    let name = names(address).next()?;
    let offset = address.iter().find_map(|token| i64::try_from(integer(token.text)?).ok());
    let slot = Place { offset: offset.unwrap_or(0), ..Place::named(function, name) };
    let is_in =
        |spaces: &[&str]| head.text.split(['.', ':']).any(|qualifier| spaces.contains(&qualifier));
    if is_in(&["param"]) || name == FRAME {
        Some(slot)
    } else if is_in(&["shared"]) && !name.starts_with('%') {
        Some(Place { function: None, ..slot })
    } else {
        (!is_in(&["global", "shared", "local", "const"])).then_some(BEHIND_A_POINTER)
    }
}

fn names<'a>(list: &'a [Token<'a>]) -> impl Iterator<Item = &'a str> {
    list.iter().filter(|own| own.is_name()).map(|own| own.text)
}
