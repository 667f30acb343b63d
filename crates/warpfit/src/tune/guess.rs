//! The variant for a shape that was not tuned: the author's, unless the timings know better.

use super::Estimate;
use super::fit::Fit;
use super::ranking::Timed;

/// The tuned shapes are guessed in this many parts, each by a fit to the others.
const FOLDS: usize = 8;
/// To replace the author's variant, another must promise this share of its time; and this much more for
/// each unit of the fits' novelty, and of what they lose against the rule at the tuned shapes around.
const LEAST_GAIN: f64 = 0.01;
const GAIN_BY_NOVELTY: f64 = 0.08;
const GAIN_BY_LOSS: f64 = 4.0;
/// Where the fits lose more than this, the rule decides alone.
const MOST_LOSS: f32 = 0.05;

pub(super) type Rule<'a, const N: usize> = &'a dyn Fn([u64; N], usize) -> Option<Estimate>;

/// Who chose a variant.
pub(super) enum Guess {
    Rule(usize),
    Fit(usize),
}

/// The variants that may be guessed, each with its fit if it has a time.
pub(super) struct Guesser(Vec<(usize, Option<Fit>)>);

impl Guesser {
    /// Also gives, for each of `timed`, what the fits lose against the rule at the shapes around it.
    pub fn new<const N: usize>(
        timed: &[Timed<N>],
        variants: &[usize],
        rule: Rule<N>,
    ) -> (Self, Vec<f32>) {
        let at_shape = |own: &Timed<N>| {
            let ran = variants
                .iter()
                .map(|&variant| Some((rule(own.shape, variant)?, own.times[variant]?)));
            Vec::from_iter(ran)
        };
        let samples = Vec::from_iter(timed.iter().map(at_shape));
        let fits_without = |fold: Option<usize>| {
            let kept = || samples.iter().enumerate().filter(|(at, _)| Some(at % FOLDS) != fold);
            let of = |column: usize| kept().filter_map(move |(_, own)| own[column].as_ref());
            let fit =
                |column| Fit::new(of(column).map(|(estimate, time)| (&estimate.terms, *time)));
            Vec::from_iter((0..variants.len()).map(fit))
        };

        let mut losses = vec![None; timed.len()];
        for fold in 0..FOLDS.min(timed.len()) {
            let fits = fits_without(Some(fold));
            for at in (fold..timed.len()).step_by(FOLDS) {
                let time_of_least = |key: &dyn Fn(&Estimate, Option<&Fit>) -> Option<f64>| {
                    let ran = samples[at].iter().zip(&fits).filter_map(|(own, fit)| {
                        own.as_ref().and_then(|(estimate, time)| {
                            Some((key(estimate, fit.as_ref())?, *time))
                        })
                    });
                    ran.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, time)| time)
                };
                let by_fit = time_of_least(&|estimate, fit| Some(fit?.time(&estimate.terms)));
                let by_rule = time_of_least(&|estimate, _| Some(estimate.cost));
                losses[at] =
                    by_fit.zip(by_rule).map(|(by_fit, by_rule)| (by_fit / by_rule).ln() as f32);
            }
        }
        let around =
            timed.iter().map(|here| here.mean_around(timed, &losses).unwrap_or(f32::INFINITY));
        (Self(variants.iter().copied().zip(fits_without(None)).collect()), around.collect())
    }

    /// `loss` is that of the nearest tuned shape.
    #[inline]
    pub fn guess(
        &self,
        loss: f32,
        mut estimate: impl FnMut(usize) -> Option<Estimate>,
    ) -> Option<Guess> {
        let doubt =
            |fit: &Fit, estimate: &Estimate| 1.0 + GAIN_BY_NOVELTY * fit.novelty(&estimate.terms);
        let (mut own, mut rival) = (None::<(usize, Option<&Fit>, Estimate)>, (0, f64::INFINITY));
        for (variant, fit) in &self.0 {
            let Some(estimate) = estimate(*variant) else { continue };
            if own.as_ref().is_none_or(|own| estimate.cost.total_cmp(&own.2.cost).is_lt()) {
                own = Some((*variant, fit.as_ref(), estimate));
            }
            let Some(fit) = fit.as_ref().filter(|_| loss <= MOST_LOSS) else { continue };
            let time = fit.time(&estimate.terms);
            let doubted = if time < rival.1 { time * doubt(fit, &estimate) } else { time };
            if doubted < rival.1 {
                rival = (*variant, doubted);
            }
        }
        let (variant, fit, estimate) = own?;
        let gain = 1.0 + LEAST_GAIN + GAIN_BY_LOSS * f64::from(loss.max(0.0));
        let is_beaten =
            |fit: &Fit| rival.1 * gain * doubt(fit, &estimate) < fit.time(&estimate.terms);
        Some(if fit.is_some_and(is_beaten) { Guess::Fit(rival.0) } else { Guess::Rule(variant) })
    }
}
