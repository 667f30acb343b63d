//! Fourier–Motzkin elimination over the integers.
//!
//! Every step only derives what follows from the rows, or forgets a row. So a bound may be loose,
//! but is never wrong.

use super::form::{Atom, Form, gcd};
use super::fuel::Fuel;
use super::range::ENDLESS;

const MAX_ROWS: usize = 160;
/// Stands for the objective, and is never eliminated.
const GOAL: Atom = Atom::MAX;

/// An upper bound on `objective` where all `rows` hold. `None` if they cannot.
pub(super) fn maximum(rows: &[Form], objective: &Form, fuel: &Fuel) -> Option<i128> {
    let mut pending = rows.to_vec();
    pending.extend(objective.minus(&Form::atom(GOAL)));
    let mut rows = Vec::new();
    loop {
        if !fuel.burn(pending.len() + rows.len()) {
            return Some(ENDLESS);
        }
        for row in pending.drain(..) {
            match row.divisor() {
                0 if row.constant < 0 => return None,
                0 => {}
                divisor => rows.push(row.divided(divisor)),
            }
        }
        // Of rows that differ in their constant alone, the first is the strongest.
        rows.sort_unstable();
        rows.dedup_by(|later, first| later.terms == first.terms);
        if rows.len() > MAX_ROWS {
            rows.sort_by_key(|row| row.terms.len());
            rows.truncate(MAX_ROWS);
        }
        let Some(atom) = cheapest(&rows) else {
            let bounds = rows.iter().filter(|row| row.coefficient(GOAL) < 0);
            return Some(bounds.map(|row| row.constant).min().unwrap_or(ENDLESS));
        };
        let own: Vec<Form> = rows.extract_if(.., |row| row.coefficient(atom) != 0).collect();
        let signed = |sign| {
            let with_factor = own.iter().map(move |row| (row, row.coefficient(atom) * sign));
            with_factor.filter(|&(_, factor)| factor > 0)
        };
        for (lower, up) in signed(1) {
            for (upper, down) in signed(-1) {
                let common = gcd(up, down);
                pending.extend(lower.combine(down / common, upper, up / common));
            }
        }
    }
}

/// The atom to eliminate next. One with coefficients of 1 loses nothing of being an integer.
fn cheapest(rows: &[Form]) -> Option<Atom> {
    let mut terms: Vec<(Atom, i128)> = rows.iter().flat_map(|row| &row.terms).copied().collect();
    terms.sort_unstable_by_key(|term| term.0);
    let cost = |own: &[(Atom, i128)]| {
        let [(lower, up), (upper, down)] = [1, -1].map(|sign| {
            let side = own.iter().map(|term| term.1 * sign).filter(|&factor| factor > 0);
            side.fold((0_isize, 1), |(count, most), factor| (count + 1, factor.max(most)))
        });
        (up.min(down), lower * upper - lower - upper, up.max(down))
    };
    let atoms = terms.chunk_by(|a, b| a.0 == b.0).filter(|own| own[0].0 != GOAL);
    atoms.min_by_key(|own| cost(own)).map(|own| own[0].0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_integer_point_lies_beyond_the_bound() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut exact, mut empty) = (0, 0);
        for _ in 0..2000 {
            let mut form = || {
                let terms = (0..3).map(|atom| (atom, random.i128(-4..=4))).filter(|own| own.1 != 0);
                Form { terms: terms.collect(), constant: random.i128(-9..=9) }
            };
            let (objective, mut rows) = (form(), vec![form(), form(), form()]);
            let walls =
                (0..3).flat_map(|atom| [1, -1].map(|sign| Form::atom(atom).scaled(sign, 3)));
            rows.extend(walls.flatten());
            let value = |form: &Form, point: i128| {
                let coordinate = |atom: Atom| point / 7_i128.pow(atom as u32) % 7 - 3;
                form.constant + form.terms.iter().map(|own| own.1 * coordinate(own.0)).sum::<i128>()
            };
            let points = (0..343).filter(|&point| rows.iter().all(|row| value(row, point) >= 0));
            let truth = points.map(|point| value(&objective, point)).max();
            let bound = maximum(&rows, &objective, &Fuel::new(100_000));
            assert!(bound >= truth, "{rows:?}");
            exact += usize::from(bound == truth);
            empty += usize::from(bound.is_none());
        }
        assert!(exact > 1500 && empty > 100, "{exact} exact, {empty} empty");
    }
}
