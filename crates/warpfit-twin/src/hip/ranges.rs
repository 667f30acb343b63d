//! Finds where a source relies on y or z being below 65,536: it puts the index into a 16-bit type,
//! or states a bound on it.

use crate::lex::through;

const NARROW_TYPES: [&str; 6] = ["short", "ushort", "uint16_t", "int16_t", "u16", "i16"];

/// The call to insert for the token at `at`, and the token that it goes before.
pub(super) fn mark_at(tokens: &[&str], at: usize) -> Option<(usize, &'static str)> {
    let rest = &tokens[at + 1..];
    if matches!(tokens[at], "__builtin_assume" | "__assume") {
        let condition = &rest[..through(rest, &[")"])];
        let has_number = condition.iter().any(|own| own.starts_with(|c| matches!(c, '1'..='9')));
        let reads = (0..condition.len()).any(|own| reads_y_or_z(&condition[own..]));
        return (has_number && reads).then_some((at, " ::warpfit_twin::narrows(), "));
    }
    if !NARROW_TYPES.contains(&tokens[at]) {
        return None;
    }
    // The length of what leads from the type to the value, and of the value.
    let (start, length) = match rest {
        ["int", _, "=", value @ ..] => (3, through(value, &[";", ","])),
        [_, "=", value @ ..] => (2, through(value, &[";", ","])),
        [")" | ">", "(", value @ ..] => (2, through(value, &[])),
        ["(", value @ ..] => (1, through(value, &[])),
        [")", value @ ..] => (1, value.len().min(1)),
        _ => return None,
    };
    // An index that only picks an element or is passed to a function is not the value.
    let mut own = start;
    while own < start + length {
        if reads_y_or_z(&rest[own..]) {
            return Some((at + 1 + own, " ::warpfit_twin::narrows() + "));
        }
        let is_call = rest[own] == "(" && rest[own - 1].starts_with(char::is_alphabetic);
        own += if is_call || rest[own] == "[" { through(&rest[own..], &[")", "]"]) } else { 1 };
    }
    None
}

fn reads_y_or_z(tokens: &[&str]) -> bool {
    matches!(tokens, ["blockIdx" | "gridDim", ".", "y" | "z", ..])
}
