//! Numbers as profilers print them and as spreadsheets save them again, in any locale.

use super::Rounded;

/// Why a cell is not the number that its column needs.
pub(super) type Problem = &'static str;

const NOT_A_NUMBER: Problem = "is not a number";

/// `digits` × 10^`exponent`.
struct Decimal {
    digits: u128,
    exponent: i32,
}

impl Decimal {
    /// Rounded down, after multiplying by `factor`.
    fn times(&self, factor: u64) -> Result<u64, Problem> {
        let power = 10u128.checked_pow(self.exponent.unsigned_abs());
        let scaled = self.digits.checked_mul(factor.into()).zip(power);
        let value =
            scaled.and_then(
                |(n, power)| if self.exponent < 0 { Some(n / power) } else { n.checked_mul(power) },
            );
        value.and_then(|value| value.try_into().ok()).ok_or("is too large")
    }
}

pub(super) fn is_blank(cell: &str) -> bool {
    ["", "-", "none", "null", "nan", "n/a", "na", "#n/a"]
        .iter()
        .any(|blank| cell.eq_ignore_ascii_case(blank))
}

/// A count: `90016`, `90,016.00`, `90.016` or `90 016,0`.
pub(super) fn whole(cell: &str) -> Result<u64, Problem> {
    if let Ok(plain) = cell.parse() {
        return Ok(plain);
    }
    let number = decimal(cell, true)?;
    if number.exponent > 0 && number.digits != 0 {
        return Err(
            "has lost digits to scientific notation; use the profiler's own file, or format the column as a number",
        );
    }
    if 10u128
        .checked_pow(number.exponent.unsigned_abs())
        .is_none_or(|power| number.digits % power != 0)
    {
        return Err("is not a whole number");
    }
    number.times(1)
}

/// One to three counts: `(2, 60000, 1)`, `2,60000,1` or `2 60000 1`. The flag says that all were given.
pub(super) fn axes(cell: &str) -> Result<([u64; 3], bool), Problem> {
    let inner = cell.trim_matches(['(', ')', '[', ']', '{', '}']);
    let separators: &[&str] =
        if inner.len() < cell.len() { &[", ", ";", " ", ","] } else { &[", ", ";", "x", " "] };
    for separator in separators {
        let parts: Vec<_> =
            inner.split(separator).map(str::trim).filter(|part| !part.is_empty()).collect();
        if let [x, y, z] = parts[..] {
            // "1 048 576" is one number; a padded report leaves wider gaps or shorter parts.
            if inner.len() < cell.len()
                || *separator != " "
                || inner.contains("  ")
                || y.len() != 3
                || z.len() != 3
            {
                return Ok(([whole(x)?, whole(y)?, whole(z)?], true));
            }
        }
    }
    Ok(([whole(inner)?, 1, 1], false))
}

/// A size in `unit`, which the profiler printed with `decimals` digits after the point.
pub(super) fn size(cell: &str, unit: &str, decimals: i32) -> Result<Rounded, Problem> {
    let factor = unit_bytes(unit).ok_or("has a unit that is not a known unit of size")?;
    if factor == 1 {
        return whole(cell).map(Rounded::exact);
    }
    let number = decimal(cell, false)?;
    // A spreadsheet drops trailing zeros, so fewer digits do not mean coarser rounding.
    let half_step =
        Decimal { digits: 5, exponent: number.exponent.min(-decimals) - 1 }.times(factor)?;
    let stated = number.times(factor)?;
    Ok(Rounded {
        least: stated.saturating_sub(half_step),
        stated,
        most: stated.saturating_add(half_step),
    })
}

pub(super) fn unit_bytes(unit: &str) -> Option<u64> {
    let unit = unit.split('/').next().unwrap_or_default().trim().to_ascii_lowercase();
    let prefix =
        ["bytes", "byte", "b"].iter().find_map(|suffix| unit.strip_suffix(suffix)).unwrap_or(&unit);
    let prefixes = [
        ("", 1),
        ("k", 1000),
        ("m", 1_000_000),
        ("g", 1_000_000_000),
        ("ki", 1 << 10),
        ("mi", 1 << 20),
        ("gi", 1 << 30),
    ];
    prefixes.iter().find(|(name, _)| *name == prefix).map(|(_, factor)| *factor)
}

/// A lone separator before three digits groups thousands in a count, and marks decimals in a
/// scaled size: no block has a thousand kilobytes.
fn decimal(cell: &str, is_count: bool) -> Result<Decimal, Problem> {
    let text: String = cell
        .trim_start_matches('+')
        .chars()
        .filter(|c| !c.is_whitespace() && !"'’_".contains(*c))
        .collect();
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => {
            (mantissa, Some(exponent.parse::<i8>().map_err(|_| NOT_A_NUMBER)?))
        }
        None => (text.as_str(), None),
    };
    let (mut integer, mut fraction) = (mantissa, "");
    if let Some(last) = mantissa.rfind(['.', ',']) {
        let (before, mark, after) =
            (&mantissa[..last], &mantissa[last..=last], &mantissa[last + 1..]);
        let first_group = (1..=3).contains(&before.len())
            && !before.starts_with('0')
            && !before.contains(['.', ',']);
        let groups = before.contains(mark)
            || (is_count && exponent.is_none() && first_group && after.len() == 3);
        if !groups {
            (integer, fraction) = (before, after);
        }
    }
    let mut later_groups = integer.rsplit(['.', ',']).take(integer.matches(['.', ',']).count());
    let well_grouped = later_groups.next().is_none_or(|last| last.len() == 3)
        && later_groups.all(|g| matches!(g.len(), 2 | 3));
    let digits = integer.replace(['.', ','], "") + fraction;
    if digits.starts_with('-') {
        return Err("is negative");
    }
    if !well_grouped || digits.len() > 38 {
        return Err(NOT_A_NUMBER);
    }
    let exponent = i32::from(exponent.unwrap_or(0)) - fraction.len() as i32;
    Ok(Decimal { digits: digits.parse().map_err(|_| NOT_A_NUMBER)?, exponent })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_read_alike_in_every_locale() {
        for cell in [
            "90016",
            "90,016",
            "90.016",
            "90,016.00",
            "90.016,00",
            "90\u{202f}016",
            "90'016",
            "90016,0",
            "9.0016E+04",
        ] {
            assert_eq!(whole(cell), Ok(90016), "{cell}");
        }
        assert_eq!(
            (whole("1,20,000"), whole("0.000"), whole("4.687.500")),
            (Ok(120_000), Ok(0), Ok(4_687_500))
        );
        for cell in ["1.5", "-1", "1,2,3", "4.69E+06", "1e99", "x", "", "99999999999999999999"] {
            assert!(whole(cell).is_err(), "{cell}");
        }
    }

    #[test]
    fn axes_are_told_from_thousands() {
        for cell in
            ["(2, 60000, 1)", "(2,60000,1)", "(2, 60,000, 1)", "(2; 60.000; 1)", "2 60000    1"]
        {
            assert_eq!(axes(cell), Ok(([2, 60000, 1], true)), "{cell}");
        }
        for cell in ["1,048,576", "1 048 576"] {
            assert_eq!(axes(cell), Ok(([1 << 20, 1, 1], false)), "{cell}");
        }
    }

    #[test]
    fn scaled_sizes_keep_their_rounding() {
        let range =
            |cell, unit, decimals| size(cell, unit, decimals).map(|size| (size.least, size.most));
        assert_eq!(range("0.066", "MB", 3), Ok((65_500, 66_500)));
        assert_eq!(range("0,07", "MB", 3), Ok((69_500, 70_500)));
        assert_eq!(range("65,54", "Kbyte/block", 2), Ok((65_535, 65_545)));
        assert_eq!(range("65,536", "byte/block", 2), Ok((65_536, 65_536)));
        assert!(range("1", "furlong", 2).is_err());
    }
}
