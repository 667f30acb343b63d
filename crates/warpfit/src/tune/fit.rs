//! One variant's time as a sum of terms, by least squares on the relative error.

use std::array::from_fn;

use super::estimate::{TERMS, Terms};

type Matrix = [Terms; TERMS];

/// Makes terms that never varied apart solvable, and very uncertain.
const RIDGE: f64 = 1e-6;

pub(super) struct Fit {
    /// None is negative, so that more work never promises less time.
    weights: Terms,
    covariance: Matrix,
}

impl Fit {
    /// From terms and the times that go with them, if there are any.
    pub fn new<'a>(samples: impl Iterator<Item = (&'a Terms, f64)>) -> Option<Self> {
        let (mut products, mut sums) = ([[0.0; TERMS]; TERMS], [0.0; TERMS]);
        for (terms, time) in samples {
            let shares = terms.map(|term| term / time);
            for (row, share) in shares.into_iter().enumerate().filter(|&(_, share)| share > 0.0) {
                sums[row] += share;
                products[row] = from_fn(|column| products[row][column] + share * shares[column]);
            }
        }
        if sums[0] == 0.0 {
            return None;
        }
        // Terms come in any unit. One that was always 0 gets the constant's scale.
        let scales: Terms =
            from_fn(|at| if sums[at] > 0.0 { products[at][at] } else { products[0][0] }.sqrt());
        let rescaled = |matrix: &Matrix| -> Matrix {
            from_fn(|row| from_fn(|column| matrix[row][column] / scales[row] / scales[column]))
        };
        let mut products = rescaled(&products);
        (0..TERMS).for_each(|at| products[at][at] += RIDGE);
        let weights = without_negatives(&products, &from_fn(|at| sums[at] / scales[at]));
        let covariance = rescaled(&inverse(&products, [true; TERMS]));
        Some(Self { weights: from_fn(|at| weights[at] / scales[at]), covariance })
    }

    #[inline]
    pub fn time(&self, terms: &Terms) -> f64 {
        dot(&self.weights, terms)
    }

    /// The leverage of `terms`: far below 1 among many samples like them, and above it beyond them.
    #[inline]
    pub fn novelty(&self, terms: &Terms) -> f64 {
        dot(&times(&self.covariance, terms), terms).abs() / self.time(terms).powi(2)
    }
}

#[inline]
fn dot(a: &Terms, b: &Terms) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[inline]
fn times(matrix: &Matrix, vector: &Terms) -> Terms {
    from_fn(|row| dot(&matrix[row], vector))
}

/// Of the rows and columns that are `kept` of a positive definite matrix. The others are 0.
fn inverse(matrix: &Matrix, kept: [bool; TERMS]) -> Matrix {
    let own = |row: usize, column: usize| {
        if kept[row] && kept[column] { matrix[row][column] } else { 0.0 }
    };
    let mut result: Matrix = from_fn(|row| from_fn(|column| own(row, column)));
    for pivot in (0..TERMS).filter(|&at| kept[at]) {
        let scale = std::mem::replace(&mut result[pivot][pivot], 1.0).recip();
        let line = result[pivot].map(|value| value * scale);
        for row in (0..TERMS).filter(|&at| kept[at]) {
            let factor = std::mem::take(&mut result[row][pivot]);
            result[row] = from_fn(|column| result[row][column] - factor * line[column]);
        }
        result[pivot] = line;
    }
    result
}

/// Solves the normal equations with no weight below 0, by Lawson and Hanson's method.
fn without_negatives(products: &Matrix, sums: &Terms) -> Terms {
    let (mut weights, mut is_free) = ([0.0; TERMS], [false; TERMS]);
    for _ in 0..4 * TERMS {
        let wanted = times(&inverse(products, is_free), sums);
        let way = |at: usize| weights[at] / (weights[at] - wanted[at]);
        let negative = (0..TERMS).filter(|&at| wanted[at] < 0.0);
        if let Some(first) = negative.min_by(|&a, &b| way(a).total_cmp(&way(b))) {
            let way = way(first);
            weights = from_fn(|at| (weights[at] + way * (wanted[at] - weights[at])).max(0.0));
            (weights[first], is_free[first]) = (0.0, false);
            continue;
        }
        weights = wanted;
        let gain = |at: usize| sums[at] - dot(&products[at], &weights);
        let useful = (0..TERMS).filter(|&at| !is_free[at] && gain(at) > RIDGE);
        match useful.max_by(|&a, &b| gain(a).total_cmp(&gain(b))) {
            Some(best) => is_free[best] = true,
            None => break,
        }
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tune::Estimate;

    fn terms(a: f64, b: f64) -> Terms {
        Estimate::new(0.0).terms([a, b]).terms
    }

    fn fit(points: &[(f64, f64)], time: impl Fn(f64, f64) -> f64) -> Fit {
        let samples = Vec::from_iter(points.iter().map(|&(a, b)| (terms(a, b), time(a, b))));
        Fit::new(samples.iter().map(|(terms, time)| (terms, *time))).unwrap()
    }

    const SPREAD: [(f64, f64); 5] = [(1.0, 1e6), (9.0, 2e6), (3.0, 8e6), (20.0, 5e5), (7.0, 7e6)];

    #[test]
    fn it_finds_the_weights_in_any_unit() {
        let fit = fit(&SPREAD, |a, b| 5.0 + 2.0 * a + 3e-6 * b);
        assert!((fit.time(&terms(100.0, 1e8)) / 505.0 - 1.0).abs() < 1e-3);
    }

    #[test]
    fn a_term_that_would_save_time_gets_no_weight() {
        let fit = fit(&SPREAD, |a, b| 30.0 + 2.0 * a - 3e-6 * b);
        assert!(fit.weights[1] > 0.0 && fit.weights[2] == 0.0, "{:?}", fit.weights);
    }

    #[test]
    fn terms_that_always_went_together_say_nothing_of_one_alone() {
        let fit = fit(&[1.0, 2.0, 4.0, 8.0, 16.0].map(|a| (a, 3.0 * a)), |a, _| 5.0 + a);
        assert!(fit.novelty(&terms(5.0, 15.0)) < 0.5 && fit.novelty(&terms(5.0, 20.0)) > 100.0);
    }
}
