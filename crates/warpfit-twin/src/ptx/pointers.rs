//! Where a call through a pointer can lead.

use std::collections::{BTreeSet, HashMap, HashSet};

use warpfit_ptx::syntax::{Module, Statement, Token};

/// What each register, and each place on the stack, of one function is set by.
pub(super) struct Definitions<'s, 'a>(HashMap<String, Vec<&'s Statement<'a>>>);

impl<'s, 'a> Definitions<'s, 'a> {
    pub fn of(statements: &'s [Statement<'a>]) -> Self {
        let mut definitions = HashMap::<_, Vec<_>>::new();
        for statement in statements.iter().filter(|statement| !statement.opcode().is_empty()) {
            let first = statement.split().next().unwrap_or_default();
            let targets = match first {
                [open, ..] if open.text == "[" => vec![spelling(first)],
                [_] if statement.opcode() == "call" => Vec::new(),
                _ => first.iter().map(|token| token.text.to_owned()).collect(),
            };
            for target in targets {
                definitions.entry(target).or_default().push(statement);
            }
        }
        Self(definitions)
    }

    /// The functions that `pointer` can hold, if this function picks it among those of its module.
    /// One from an argument or from memory may be any module's.
    pub fn pointees(&self, module: &Module, pointer: &str) -> Option<BTreeSet<usize>> {
        let (mut found, mut seen) = (BTreeSet::new(), HashSet::new());
        let mut pending = vec![pointer.to_owned()];
        while let Some(name) = pending.pop() {
            if let Some(index) = module.position(&name) {
                found.insert(index);
            } else if name != "0" && seen.insert(name.clone()) {
                for statement in self.0.get(&name)? {
                    let is_on_stack = statement.head.has("local")
                        || statement.operands.iter().any(|token| token.text == "%SP");
                    let sources = match statement.opcode() {
                        "mov" => 1,
                        "ld" | "st" if is_on_stack => 1,
                        "selp" => 2,
                        _ => return None,
                    };
                    pending.extend(statement.split().skip(1).take(sources).map(spelling));
                }
            }
        }
        Some(found)
    }
}

fn spelling(operand: &[Token]) -> String {
    operand.iter().map(|token| token.text).collect()
}
