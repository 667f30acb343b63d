//! Polynomials with integer coefficients.

use smallvec::SmallVec;

pub(super) type Atom = usize;

/// A product of atoms, in ascending order.
pub(super) type Monomial = SmallVec<[Atom; 4]>;

const MAX_TERMS: usize = 96;
const MAX_DEGREE: usize = 8;

/// By ascending monomial, with no coefficient of 0. An operation gives `None` if it grows too large.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Poly(Vec<(Monomial, i128)>);

impl Poly {
    pub fn constant(value: i128) -> Self {
        Self(Some((Monomial::new(), value)).filter(|_| value != 0).into_iter().collect())
    }

    pub fn atom(atom: Atom) -> Self {
        Self(vec![([atom].into_iter().collect(), 1)])
    }

    pub fn of(terms: impl IntoIterator<Item = (Monomial, i128)>) -> Option<Self> {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.iter_mut().for_each(|term| term.0.sort_unstable());
        terms.sort_unstable();
        let mut merged: Vec<(Monomial, i128)> = Vec::with_capacity(terms.len());
        for (monomial, coefficient) in terms {
            match merged.last_mut() {
                Some(last) if last.0 == monomial => last.1 = last.1.checked_add(coefficient)?,
                _ => merged.push((monomial, coefficient)),
            }
        }
        merged.retain(|term| term.1 != 0);
        let is_small = |term: &(Monomial, i128)| {
            term.0.len() <= MAX_DEGREE && term.1.unsigned_abs() < 1 << 100
        };
        (merged.len() <= MAX_TERMS && merged.iter().all(is_small)).then_some(Self(merged))
    }

    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.0
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.0.iter().flat_map(|term| &term.0).copied()
    }

    pub fn has(&self, atom: Atom) -> bool {
        self.atoms().any(|own| own == atom)
    }

    pub fn as_atom(&self) -> Option<Atom> {
        self.atoms().next().filter(|&atom| *self == Self::atom(atom))
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.atoms().next().is_none().then(|| self.coefficient(&[]))
    }

    pub fn coefficient(&self, monomial: &[Atom]) -> i128 {
        self.0.iter().find(|term| term.0[..] == *monomial).map_or(0, |term| term.1)
    }

    /// `self + factor × other`.
    pub fn plus(&self, other: &Self, factor: i128) -> Option<Self> {
        let scaled = other.0.iter().map(|term| Some((term.0.clone(), term.1.checked_mul(factor)?)));
        Self::of(self.0.iter().cloned().map(Some).chain(scaled).collect::<Option<Vec<_>>>()?)
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        let products = pairs
            .map(|(a, b)| Some((a.0.iter().chain(&b.0).copied().collect(), a.1.checked_mul(b.1)?)));
        Self::of(products.collect::<Option<Vec<_>>>()?)
    }

    /// The terms that pass `test`, and the others.
    pub fn partition(&self, test: impl Fn(&Monomial, i128) -> bool) -> (Self, Self) {
        let (passed, others) = self.0.iter().cloned().partition(|term| test(&term.0, term.1));
        (Self(passed), Self(others))
    }

    /// The terms that `factor × monomial` divides, divided by it.
    pub fn over(&self, monomial: &[Atom], factor: i128) -> Self {
        let divided = |(own, coefficient): &(Monomial, i128)| {
            Some((
                without(own, monomial).filter(|_| coefficient % factor == 0)?,
                coefficient / factor,
            ))
        };
        Self::of(self.0.iter().filter_map(divided)).unwrap_or_default()
    }
}

/// `monomial` divided by `part`, if that goes.
pub(super) fn without(monomial: &Monomial, part: &[Atom]) -> Option<Monomial> {
    let mut rest = monomial.clone();
    for atom in part {
        rest.remove(rest.iter().position(|own| own == atom)?);
    }
    Some(rest)
}
