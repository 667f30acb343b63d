//! Whole numbers as people type them.

use std::str::FromStr;

use serde::Serialize;

use crate::InvalidInput;

const FORMS: &str = "65536, 65_536, 5e9, 2^32, 2**32, 2^32-1, 1<<20 or 48KiB";

/// A whole number, in one of the forms that its error lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Count(pub u64);

/// Above 2^53 a float no longer says which whole number it means.
pub(super) fn exact(number: f64) -> Option<u64> {
    (number.fract() == 0.0 && (0.0..=9_007_199_254_740_992.0).contains(&number))
        .then_some(number as u64)
}

fn whole<T: FromStr>(text: &str) -> Option<T> {
    text.trim().parse().ok()
}

fn term(text: &str) -> Option<u128> {
    let text = text.trim();
    if let Some((base, power)) = text.split_once('^').or(text.split_once("**")) {
        return whole::<u128>(base)?.checked_pow(whole(power)?);
    }
    for (unit, shift) in [("kib", 10), ("mib", 20), ("gib", 30)] {
        if let Some(count) = text.strip_suffix(unit) {
            return whole::<u128>(count)?.checked_mul(1 << shift);
        }
    }
    // Without an exponent, `1.000` may be a thousand.
    if text.contains('e') { whole(text).and_then(exact).map(u128::from) } else { whole(text) }
}

fn expression(text: &str) -> Option<u128> {
    // A shift takes no sum: in C, `1<<20-1` is 2^19, which few who type it mean.
    if let Some((count, shift)) = text.split_once("<<") {
        return whole::<u128>(count)?.checked_mul(1_u128.checked_shl(whole(shift)?)?);
    }
    let sum = |sign, apply: fn(u128, u128) -> Option<u128>| {
        let (first, second) = text.rsplit_once(sign)?;
        apply(term(first)?, term(second)?)
    };
    term(text).or_else(|| sum('-', u128::checked_sub)).or_else(|| sum('+', u128::checked_add))
}

impl FromStr for Count {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let number = expression(&text.replace('_', "").to_ascii_lowercase());
        number.and_then(|number| number.try_into().ok()).map(Self).ok_or_else(|| {
            InvalidInput::new(format!(
                "`{text}` is not a whole number from 0 to 2^64 - 1, written without separators; \
                 the forms are {FORMS}"
            ))
        })
    }
}
