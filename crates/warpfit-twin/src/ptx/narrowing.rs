//! Finds a kernel that relies on y or z being below 65,536: it keeps 16 bits of the index, or
//! states a bound on it. That is right on any hardware, and wrong in a twin.
//!
//! The index is followed through copies, sums, products and calls, in no particular order.

use std::collections::HashMap;

use warpfit_ptx::syntax::{Module, Statement, Token, integer};

use super::reach::Reach;

/// The register that the prelude of a CUDA source gives the condition of each assumption.
const ASSUMED: &str = "warpfit_assumed";
const HARDWARE_BITS: i64 = 16;

/// A register or a parameter, by its function.
type Name<'a> = (usize, &'a str);

#[derive(Clone, Copy, PartialEq)]
enum Value {
    /// The index or something that grows with it, with its lowest bit at this place.
    Index(i64),
    /// Whether such a value is within a constant.
    Bound,
}

enum Effect {
    Ends,
    Gives(Value),
    Narrows,
}

/// The instruction that narrows the index.
pub(super) fn find<'a>(module: &Module<'a>, reach: &Reach<'a>) -> Option<Token<'a>> {
    let mut pending: Vec<(Name, Value)> = Vec::new();
    for (&function, body) in &reach.bodies {
        let on_y_or_z = body.reads.iter().filter(|(_, register)| register.axis > 0);
        pending.extend(on_y_or_z.map(|(token, _)| ((function, token.text), Value::Index(0))));
    }
    if pending.is_empty() {
        return None;
    }
    let (users, passed) = uses(module, reach);
    let mut seen = std::collections::HashSet::new();
    while let Some((name, value)) = pending.pop() {
        if !seen.insert(name) {
            continue;
        }
        pending.extend(passed.get(&name).into_iter().flatten().map(|&next| (next, value)));
        for statement in users.get(&name).into_iter().flatten() {
            let Some(result) = statement.operands.iter().find(|token| token.is_name()) else {
                continue;
            };
            let result = (name.0, result.text);
            // A low half that is only stored is data, as in `bytes[i] = i`.
            let is_data = || users.get(&result).into_iter().flatten().all(|user| stores(user));
            match effect(statement, value) {
                Effect::Gives(Value::Bound) if result.1 == ASSUMED => return Some(statement.head),
                Effect::Gives(next) => pending.push((result, next)),
                Effect::Narrows if !is_data() => return Some(statement.head),
                _ => {}
            }
        }
    }
    None
}

fn stores(statement: &Statement) -> bool {
    statement.opcode() == "st" && !statement.head.has("param")
}

type Users<'r, 'a> = HashMap<Name<'a>, Vec<&'r Statement<'a>>>;

/// The statements that read each name, and the names that calls copy it to.
fn uses<'r, 'a>(
    module: &Module<'a>,
    reach: &'r Reach<'a>,
) -> (Users<'r, 'a>, HashMap<Name<'a>, Vec<Name<'a>>>) {
    let (mut users, mut passed) = (Users::new(), HashMap::<_, Vec<_>>::new());
    let names = |list: &'a [Token<'a>]| list.iter().filter(|own| own.is_name()).map(|own| own.text);
    for (&function, body) in &reach.bodies {
        for statement in &body.code.statements {
            let Some((callee, arguments)) = statement.call() else {
                for name in statement.split().skip(1).flat_map(names) {
                    users.entry((function, name)).or_default().push(statement);
                }
                continue;
            };
            let Some(index) = module.position(callee.text) else { continue };
            let Ok(signature) = module.functions[index].signature() else { continue };
            for (own, theirs) in names(arguments.unwrap_or_default()).zip(&signature.parameters) {
                passed.entry((function, own)).or_default().push((index, theirs.name));
            }
            for (own, theirs) in names(statement.operands).zip(&signature.results) {
                passed.entry((index, theirs.name)).or_default().push((function, own));
            }
        }
    }
    (users, passed)
}

fn effect(statement: &Statement, value: Value) -> Effect {
    let (head, opcode) = (statement.head, statement.opcode());
    let constant = |at| match statement.split().nth(at)? {
        [token] => integer(token.text).and_then(|number| i64::try_from(number).ok()),
        _ => None,
    };
    let is_copy = opcode == "mov" || matches!(opcode, "ld" | "st") && head.has("param");
    let Value::Index(low) = value else {
        let keeps = is_copy || matches!(opcode, "selp" | "and" | "or" | "not" | "cvt");
        return if keeps { Effect::Gives(value) } else { Effect::Ends };
    };
    let has_any = |parts: &[&str]| parts.iter().any(|part| head.has(part));
    let ends_at = |bit: Option<i64>| match bit {
        Some(bit) if bit == low + HARDWARE_BITS => Effect::Narrows,
        _ => Effect::Ends,
    };
    let moved = |by: i64| Effect::Gives(Value::Index(low + by));
    let is_unpacked = statement.operands.first().is_some_and(|first| first.text == "{");
    match opcode {
        _ if has_any(&["f16", "bf16", "f32", "f64", "hi"]) => Effect::Ends,
        "cvt" | "ld" | "st" if has_any(&["u16", "s16", "b16"]) && (is_copy || opcode == "cvt") => {
            Effect::Narrows
        }
        "mov" if is_unpacked && head.has("b32") => Effect::Narrows,
        "mul24" | "mad24" => Effect::Narrows,
        "and" => match constant(2).filter(|&mask| mask > 0).map(|mask| mask.ilog2() + 1) {
            Some(31..) | None => moved(0),
            Some(bits) => ends_at(Some(bits.into())),
        },
        "bfe" => ends_at(constant(2).zip(constant(3)).map(|(at, bits)| at.saturating_add(bits))),
        "shl" => moved(constant(2).unwrap_or(0).min(64)),
        "shr" => moved(-constant(2).unwrap_or(0).min(64)),
        "mul" => moved(constant(2).map_or(0, |factor| factor.trailing_zeros().into())),
        "cvt" | "add" | "sub" | "mad" | "or" | "selp" => moved(0),
        "setp" if constant(2).is_some_and(|bound| bound > 1) => Effect::Gives(Value::Bound),
        _ if is_copy => moved(0),
        _ => Effect::Ends,
    }
}
