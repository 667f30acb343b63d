//! The reader's claims about small kernels, against an interpreter that runs every thread.
//!
//! `WARPFIT_TEST_PERCENT` scales the number of random kernels, and `WARPFIT_SEED` sets the first.

#![allow(clippy::unwrap_used)]

mod cases;
mod kernel;
mod random;
mod strides;
mod traps;
mod wraps;

use std::ops::Range;

fn seeds(count: u64) -> Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = number("WARPFIT_SEED", 0);
    first..first + count * number("WARPFIT_TEST_PERCENT", 100) / 100
}

/// Adds up the counts that `check` gives for each case.
fn sum_over<T, const N: usize>(
    cases: impl IntoIterator<Item = T>,
    check: impl Fn(T) -> [usize; N],
) -> [usize; N] {
    cases
        .into_iter()
        .map(check)
        .fold([0; N], |sum, own| std::array::from_fn(|at| sum[at] + own[at]))
}
