//! Finds the operands and arguments among C++ tokens.

use crate::lex::{is_identifier, opening, through};

pub(super) fn ends_an_operand(token: &str) -> bool {
    matches!(token, ")" | "]") || token.starts_with(|c: char| c.is_ascii_digit())
}

/// The expression at the start of `tokens`.
pub(super) fn value<'t, 'a>(tokens: &'t [&'a str]) -> &'t [&'a str] {
    &tokens[..through(tokens, &[";", ",", "\n"]).saturating_sub(1)]
}

/// The items of a list whose opening bracket has been read.
pub(super) fn arguments<'t, 'a>(mut rest: &'t [&'a str]) -> impl Iterator<Item = &'t [&'a str]> {
    std::iter::from_fn(move || {
        let (&end, item) = rest[..through(rest, &[",", ";"])].split_last()?;
        rest = if end == "," { &rest[item.len() + 1..] } else { &[] };
        Some(item)
    })
}

/// What follows `>(`, if `tokens` are simple template arguments and not a comparison.
pub(super) fn after_template_arguments<'t, 'a>(tokens: &'t [&'a str]) -> Option<&'t [&'a str]> {
    let is_part =
        |own: &&&str| own.starts_with(|c: char| c.is_alphanumeric() || "_:,*".contains(c));
    tokens[tokens.iter().take_while(is_part).count()..].strip_prefix(&[">", "("])
}

/// The length of a group in parentheses, or of a name with its members, elements and calls.
pub(super) fn operand_length(tokens: &[&str]) -> usize {
    match tokens.first() {
        Some(&"(") => return through(tokens, &[")"]),
        Some(first) if is_identifier(first) => {}
        _ => return 0,
    }
    let mut length = 1;
    loop {
        length += match &tokens[length..] {
            [".", _, ..] => 2,
            ["-", ">", _, ..] | [":", ":", _, ..] => 3,
            rest @ ["(" | "[", ..] => through(rest, &[")", "]"]),
            ["<", rest @ ..] => match after_template_arguments(rest) {
                Some(inside) => rest.len() - inside.len(),
                None => return length,
            },
            _ => return length,
        };
    }
}

/// The group, the member or the name that ends `tokens`.
pub(super) fn operand_before<'t, 'a>(tokens: &'t [&'a str]) -> &'t [&'a str] {
    let length = match tokens {
        [.., ")"] => opening(tokens).map_or(0, |open| tokens.len() - open),
        [.., _, ".", _] => 3,
        _ => tokens.len().min(1),
    };
    &tokens[tokens.len() - length..]
}

/// The length of parameters with a body after them, if `tokens` start so.
pub(super) fn definition_length(tokens: &[&str]) -> Option<usize> {
    let parameters = (*tokens.first()? == "(").then(|| through(tokens, &[")"]))?;
    let is_qualifier = |own: &str| is_identifier(own) || matches!(own, "-" | ">" | ":" | "*");
    let open = parameters + tokens[parameters..].iter().position(|own| !is_qualifier(own))?;
    let is_type =
        tokens[parameters..open].iter().any(|own| matches!(*own, "struct" | "class" | "namespace"));
    (tokens[open] == "{" && !is_type).then(|| open + through(&tokens[open..], &["}"]))
}
