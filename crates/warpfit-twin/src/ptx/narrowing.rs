//! Finds a kernel that relies on y or z being below 65,536: it keeps 16 bits of the index, or
//! states a bound on it. That is right on any hardware, and wrong in a twin.
//!
//! The index is followed through copies, sums, products, calls and memory, in no particular order.

use std::collections::HashSet;

use warpfit_ptx::syntax::{Module, Statement, Token, integer};

use super::flow::{Flow, Place};
use super::reach::Reach;

/// The register that the prelude of a CUDA source gives the condition of each assumption.
const ASSUMED: &str = "warpfit_assumed";
const HARDWARE_BITS: i64 = 16;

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
    let mut pending = Vec::new();
    for (&function, body) in &reach.bodies {
        let on_y_or_z = body.reads.iter().filter(|(_, register)| register.axis > 0);
        let read = on_y_or_z.map(|(token, _)| Place::named(function, token.text));
        pending.extend(read.map(|place| (place, Value::Index(0))));
    }
    if pending.is_empty() {
        return None;
    }
    let (flow, mut seen) = (Flow::of(module, reach), HashSet::new());
    // A low half that is only stored is data, as in `halves[i] = i`.
    let is_data = |place| flow.uses(place).iter().all(|(_, next)| next.is_none());
    while let Some((place, value)) = pending.pop() {
        // Of all that lies behind pointers, the index itself is what must not be lost.
        let value = if place.is_vague() { Value::Index(0) } else { value };
        if !seen.insert(place) {
            continue;
        }
        pending.extend(flow.copies(place).map(|next| (next, value)));
        for &(statement, result) in flow.uses(place) {
            let Some(result) = result else { continue };
            match effect(statement, value) {
                Effect::Gives(Value::Bound) if result.name == ASSUMED => {
                    return Some(statement.head);
                }
                Effect::Gives(next) => pending.push((result, next)),
                // Behind a pointer, 16 bits that are loaded are some other value.
                Effect::Narrows if place.is_vague() => {}
                Effect::Narrows if statement.opcode() == "st" || !is_data(result) => {
                    return Some(statement.head);
                }
                _ => {}
            }
        }
    }
    None
}

fn effect(statement: &Statement, value: Value) -> Effect {
    let (head, opcode) = (statement.head, statement.opcode());
    let constant = |at| match statement.split().nth(at)? {
        [token] => integer(token.text).and_then(|number| i64::try_from(number).ok()),
        _ => None,
    };
    let is_copy = matches!(opcode, "mov" | "ld" | "st");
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
    let width = if has_any(&["b64", "u64", "s64"]) { 64 } else { 32 };
    let is_unpacked = statement.operands.first().is_some_and(|first| first.text == "{");
    match opcode {
        _ if has_any(&["f16", "bf16", "f32", "f64", "hi", "u8", "s8", "b8"]) => Effect::Ends,
        "cvt" | "ld" | "st" if has_any(&["u16", "s16", "b16"]) => Effect::Narrows,
        "mov" if is_unpacked && head.has("b32") => Effect::Narrows,
        "mul24" | "mad24" => Effect::Narrows,
        "and" => match constant(2).filter(|&mask| mask > 0).map(|mask| mask.ilog2() + 1) {
            Some(31..) | None => moved(0),
            Some(bits) => ends_at(Some(bits.into())),
        },
        "bfe" => ends_at(constant(2).zip(constant(3)).map(|(at, bits)| at.saturating_add(bits))),
        "shl" => moved(constant(2).unwrap_or(0).min(64)),
        // Shifted to the top and back: a sign extension of 16 bits.
        "shr" if low + HARDWARE_BITS == width && constant(2).is_some_and(|by| by > 0) => {
            Effect::Narrows
        }
        "shr" => moved(-constant(2).unwrap_or(0).min(64)),
        "mul" => moved(constant(2).map_or(0, |factor| factor.trailing_zeros().into())),
        "cvt" | "add" | "sub" | "mad" | "or" | "xor" | "selp" | "div" | "max" | "shfl" => moved(0),
        "min" if constant(2).is_none() => moved(0),
        "rem" if constant(2) == Some(1 << HARDWARE_BITS) => Effect::Narrows,
        "setp" if constant(2).is_some_and(|bound| bound > 1) => Effect::Gives(Value::Bound),
        _ if is_copy => moved(0),
        _ => Effect::Ends,
    }
}
