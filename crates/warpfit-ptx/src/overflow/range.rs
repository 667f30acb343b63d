//! Intervals of integers.

use crate::graph::Int;

/// Stands for "no bound". It leaves room to add two bounds.
pub(super) const ENDLESS: i128 = 1 << 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub low: i128,
    pub high: i128,
}

fn times(a: i128, b: i128) -> i128 {
    let is_endless = a.abs() == ENDLESS || b.abs() == ENDLESS;
    let product = a.checked_mul(b).filter(|_| !is_endless);
    product.unwrap_or(a.signum() * b.signum() * ENDLESS).clamp(-ENDLESS, ENDLESS)
}

impl Range {
    pub const ALL: Self = Self { low: -ENDLESS, high: ENDLESS };

    pub fn new(low: i128, high: i128) -> Self {
        Self { low: low.clamp(-ENDLESS, ENDLESS - 1), high: high.clamp(1 - ENDLESS, ENDLESS) }
    }

    pub fn of(value: i128) -> Self {
        Self::new(value, value)
    }

    pub fn of_type(int: Int) -> Self {
        Self::new(int.min(), int.max())
    }

    pub fn single(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn is_within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    /// The largest magnitude in it.
    pub fn reach(self) -> i128 {
        self.low.abs().max(self.high.abs())
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// What lies in both. If nothing does, the value is never computed, and `self` will do.
    pub fn meet(self, other: Self) -> Self {
        let both = Self::new(self.low.max(other.low), self.high.min(other.high));
        if both.low <= both.high { both } else { self }
    }

    pub fn plus(self, other: Self) -> Self {
        let sum = |a: i128, b: i128, end: i128| if a == end || b == end { end } else { a + b };
        Self::new(sum(self.low, other.low, -ENDLESS), sum(self.high, other.high, ENDLESS))
    }

    pub fn times(self, other: Self) -> Self {
        let [a, b] =
            [self.low, self.high].map(|own| [times(own, other.low), times(own, other.high)]);
        Self::new(a[0].min(a[1]).min(b[0]).min(b[1]), a[0].max(a[1]).max(b[0]).max(b[1]))
    }

    /// Divided by any of the positive numbers of `divisor`, and rounded down.
    pub fn floor(self, divisor: Self) -> Self {
        let (least, most) = (divisor.low.max(1), divisor.high.max(1));
        let by =
            |own: i128, divisor| if own.abs() == ENDLESS { own } else { own.div_euclid(divisor) };
        Self::new(
            by(self.low, least).min(by(self.low, most)),
            by(self.high, least).max(by(self.high, most)),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ranges of small numbers and without a bound, each with some of its members.
    fn samples() -> Vec<(Range, Vec<i128>)> {
        let ends = [-ENDLESS, -7, -2, 0, 1, 3, 8, ENDLESS];
        let ranges = ends.iter().flat_map(|&low| ends.map(|high| Range { low, high }));
        let with_members = |range: Range| {
            let members = ends.into_iter().filter(|own| own.abs() < ENDLESS);
            (range, members.filter(|&own| Range::of(own).is_within(range)).collect())
        };
        ranges
            .filter(|own| own.low <= own.high && own.low < ENDLESS && own.high > -ENDLESS)
            .map(with_members)
            .collect()
    }

    #[test]
    fn an_operation_on_members_gives_a_member() {
        let samples = samples();
        for ((left, a), (right, b)) in
            samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b)))
        {
            for (&a, &b) in a.iter().flat_map(|a| b.iter().map(move |b| (a, b))) {
                let holds = |value, range| Range::of(value).is_within(range);
                let is_right = holds(a + b, left.plus(*right))
                    && holds(a * b, left.times(*right))
                    && (b < 1 || holds(a.div_euclid(b), left.floor(*right)))
                    && (a != b || holds(a, left.meet(*right)))
                    && holds(a, left.hull(*right))
                    && a.abs() <= left.reach();
                assert!(is_right, "{a} in {left:?}, {b} in {right:?}");
            }
        }
    }

    #[test]
    fn no_operation_makes_a_bound_of_none() {
        let (all, some) = (Range::ALL, Range::new(2, 5));
        for other in [some, some.times(Range::of(-1))] {
            assert_eq!(
                [all.plus(other), other.plus(all), all.times(other), all.floor(some)],
                [all; 4]
            );
        }
    }
}
