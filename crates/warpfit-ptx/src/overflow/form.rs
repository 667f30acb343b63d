//! Linear expressions over the prover's unknowns.

use smallvec::SmallVec;

/// An unknown integer, by its position in the model.
pub(super) type Atom = usize;

/// Larger numbers are given up, so that a sum of two never overflows.
const LIMIT: i128 = 1 << 118;

/// As a row of a system, it says that the expression is at least 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Form {
    /// By ascending atom, with no coefficient of 0.
    pub terms: SmallVec<[(Atom, i128); 3]>,
    pub constant: i128,
}

pub(super) fn gcd(a: i128, b: i128) -> i128 {
    match (u64::try_from(a.abs()), u64::try_from(b.abs())) {
        (Ok(mut a), Ok(mut b)) => {
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a.into()
        }
        _ if b == 0 => a.abs(),
        _ => gcd(b, a % b),
    }
}

impl From<i128> for Form {
    fn from(constant: i128) -> Self {
        Self { terms: SmallVec::new(), constant }
    }
}

impl Form {
    pub fn atom(atom: Atom) -> Self {
        Self { terms: [(atom, 1)].into_iter().collect(), constant: 0 }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.terms.iter().map(|term| term.0)
    }

    pub fn coefficient(&self, atom: Atom) -> i128 {
        self.terms.iter().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }

    /// The greatest common divisor of the coefficients, or 0 if there is none.
    pub fn divisor(&self) -> i128 {
        self.terms.iter().fold(0, |all, term| if all == 1 { 1 } else { gcd(all, term.1) })
    }

    /// `own × self + theirs × other`.
    pub fn combine(&self, own: i128, other: &Self, theirs: i128) -> Option<Self> {
        let sum = |a: i128, b: i128| {
            let sum = a.checked_mul(own)?.checked_add(b.checked_mul(theirs)?)?;
            (-LIMIT < sum && sum < LIMIT).then_some(sum)
        };
        let mut result = Self::from(sum(self.constant, other.constant)?);
        let (mut left, mut right) = (&self.terms[..], &other.terms[..]);
        while let Some(atom) =
            left.first().into_iter().chain(right.first()).map(|term| term.0).min()
        {
            let take = |terms: &mut &[(Atom, i128)]| match **terms {
                [(first, coefficient), ..] if first == atom => {
                    *terms = &terms[1..];
                    coefficient
                }
                _ => 0,
            };
            match sum(take(&mut left), take(&mut right))? {
                0 => {}
                coefficient => result.terms.push((atom, coefficient)),
            }
        }
        Some(result)
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        self.combine(1, other, 1)
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.combine(1, other, -1)
    }

    /// `factor × self + constant`.
    pub fn scaled(&self, factor: i128, constant: i128) -> Option<Self> {
        self.combine(factor, &constant.into(), 1)
    }

    /// With every coefficient divided exactly, and the constant rounded down.
    pub fn divided(mut self, divisor: i128) -> Self {
        if divisor != 1 {
            self.terms.iter_mut().for_each(|term| term.1 /= divisor);
            self.constant = self.constant.div_euclid(divisor);
        }
        self
    }

    /// With each atom replaced by what `replace` gives for it, if anything.
    pub fn substituted(&self, mut replace: impl FnMut(Atom) -> Option<Self>) -> Option<Self> {
        let mut result = self.clone();
        for &(atom, coefficient) in &self.terms {
            if let Some(replacement) = replace(atom) {
                result = result.combine(1, &replacement.minus(&Self::atom(atom))?, coefficient)?;
            }
        }
        Some(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_divisor_is_found_beyond_64_bits() {
        assert_eq!(
            [gcd(6 << 70, -4 << 70), gcd(6 << 70, 9), gcd(-6 << 70, 0)],
            [2 << 70, 3, 6 << 70]
        );
    }

    #[test]
    fn a_sum_has_each_atom_once_and_in_order() {
        let form = |terms: &[(Atom, i128)]| Form { terms: terms.into(), constant: 0 };
        let sum = form(&[(0, 1), (2, 3), (3, 1)]).plus(&form(&[(1, 5), (2, 4), (3, -1)]));
        assert_eq!(sum, Some(form(&[(0, 1), (1, 5), (2, 7)])));
    }

    #[test]
    fn a_number_too_large_to_add_is_given_up() {
        for sign in [1, -1] {
            assert!(Form::from(sign).scaled(LIMIT - 1, 0).is_some());
            assert!(Form::from(sign).scaled(LIMIT, 0).is_none());
        }
    }
}
