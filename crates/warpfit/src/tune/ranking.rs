//! The order of the variants at each tuned shape.

use std::collections::HashSet;

use super::bucket::bucket;
use super::table::Section;
use super::{Outcome, Space};

/// Variants this near to the winner's time are as good a guess for a shape that was not tuned.
const NEAR_TIE: f32 = 1.05;
/// A neighbour's weight halves with each so many buckets between the shapes.
const HALVING: f32 = 3.0;
/// Beyond this many buckets a neighbour has no weight to speak of.
const REACH: u32 = 32;
/// Fewer tuned shapes cannot show that the author's order guesses better than they do.
const LEAST_WITNESSES: usize = 6;

pub(super) struct Ranking<const N: usize> {
    pub shape: [u64; N],
    /// By time. A variant with no time here comes last, but stays: it may fit the real shape.
    pub order: Vec<usize>,
    /// The same, with the near ties in the order of their times at the shapes around.
    pub order_nearby: Vec<usize>,
    /// Whether the author's order does better at the shapes around than their neighbours' orders do.
    pub is_outguessed: bool,
    /// What fitted times lose against the author's rule at the shapes around.
    pub loss_of_fits: f32,
}

pub(super) struct Timed<const N: usize> {
    pub shape: [u64; N],
    id: [u8; N],
    /// For each variant, in seconds.
    pub times: Vec<Option<f64>>,
    /// For each variant, the logarithm of its time over the winner's.
    losses: Vec<Option<f32>>,
}

/// The author's order, without the variants that were wrong at some shape.
pub(super) fn trusted<const N: usize>(section: &Section, space: &Space<N>) -> Vec<usize> {
    let wrong: HashSet<_> = (section.values().flatten())
        .filter(|(_, found)| matches!(found.outcome, Outcome::Wrong(_)))
        .map(|(name, _)| name)
        .collect();
    let names = space.variants();
    (0..names.len()).filter(|&variant| !wrong.contains(&names[variant])).collect()
}

/// One for each shape at which some of `variants` has a time.
pub(super) fn timed<const N: usize>(
    section: &Section,
    space: &Space<N>,
    variants: &[usize],
) -> Vec<Timed<N>> {
    (section.iter())
        .filter_map(|(shape, findings)| {
            let time = |name| Some(findings.get(name)?.outcome.time()?.as_secs_f64());
            let times: Vec<_> = space.variants().iter().map(time).collect();
            let least = variants.iter().filter_map(|&variant| times[variant]).reduce(f64::min)?;
            let losses = times.iter().map(|time| time.map(|time| (time / least).ln() as f32));
            let shape: [u64; N] = shape[..].try_into().ok()?;
            Some(Timed { shape, id: shape.map(bucket), losses: losses.collect(), times })
        })
        .collect()
}

/// One for each of `timed`.
pub(super) fn rankings<const N: usize>(timed: &[Timed<N>], variants: &[usize]) -> Vec<Ranking<N>> {
    let mut rankings = Vec::from_iter(timed.iter().map(|here| here.rank(variants, timed)));
    if timed.len() < LEAST_WITNESSES {
        return rankings;
    }
    // Each shape is guessed as if it had not been tuned.
    let loss_of_neighbour = |here: &Timed<N>| {
        let others = timed.iter().zip(&rankings).filter(|(other, _)| other.id != here.id);
        let (_, nearest) = others.min_by_key(|(other, _)| here.apart(other))?;
        let loss = |order: &[usize]| order.iter().find_map(|&variant| here.losses[variant]);
        Some(loss(&nearest.order)? - loss(variants)?)
    };
    let losses = Vec::from_iter(timed.iter().map(loss_of_neighbour));
    for (here, ranking) in timed.iter().zip(&mut rankings) {
        // Left out, a shape is further from the others than those between them are, hence the allowance.
        ranking.is_outguessed =
            here.mean_around(timed, &losses).is_some_and(|loss| loss > NEAR_TIE.ln());
    }
    rankings
}

impl<const N: usize> Timed<N> {
    fn rank(&self, variants: &[usize], all: &[Self]) -> Ranking<N> {
        let loss = |variant: usize| self.losses[variant].unwrap_or(f32::INFINITY);
        let order = sorted_by(variants, loss);
        let (ties, rest) =
            order.split_at(order.partition_point(|&variant| loss(variant) <= NEAR_TIE.ln()));

        let around: Vec<_> =
            all.iter().filter_map(|other| Some((self.weight_of(other)?, other))).collect();
        let mean_loss_around = |variant: usize| {
            let known = || {
                around.iter().filter_map(|(weight, other)| Some((weight, other.losses[variant]?)))
            };
            known().map(|(weight, loss)| weight * loss).sum::<f32>()
                / known().map(|(weight, _)| weight).sum::<f32>()
        };
        let order_nearby = [&sorted_by(ties, mean_loss_around), rest].concat();
        Ranking {
            shape: self.shape,
            order,
            order_nearby,
            is_outguessed: false,
            loss_of_fits: f32::INFINITY,
        }
    }

    /// The mean of `values`, one for each of `all`, over a wide neighbourhood: one guess says little.
    pub fn mean_around(&self, all: &[Self], values: &[Option<f32>]) -> Option<f32> {
        let known = all
            .iter()
            .zip(values)
            .filter_map(|(other, &value)| Some((self.weight_of(other)?.sqrt(), value?)));
        let (weights, sum) = known.fold((0.0, 0.0), |(weights, sum), (weight, value)| {
            (weights + weight, sum + weight * value)
        });
        (weights > 0.0).then(|| sum / weights)
    }

    fn apart(&self, other: &Self) -> u32 {
        self.id.iter().zip(other.id).map(|(a, b)| u32::from(a.abs_diff(b))).sum()
    }

    fn weight_of(&self, other: &Self) -> Option<f32> {
        let apart = self.apart(other);
        (apart <= REACH).then(|| (-(apart as f32) / HALVING).exp2())
    }
}

/// Equal ones keep their order.
fn sorted_by(variants: &[usize], key: impl Fn(usize) -> f32) -> Vec<usize> {
    let mut keyed: Vec<_> = variants.iter().map(|&variant| (key(variant), variant)).collect();
    keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
    keyed.into_iter().map(|(_, variant)| variant).collect()
}
