//! The search at one shape: check, compile, compare, time.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::lookup::{is_misfit, reason};
use super::table::{Key, ShapeText};
use super::{Outcome, Progress, Space, Stage, Trial, Tunable, Tuner};
use crate::{Error, Result};

/// After this many rounds, a variant leaves if even its best time is this much above the leader's median.
const CUTS: [(usize, f64); 2] = [(2, 1.3), (5, 1.08)];
/// A long kernel's time is steady, so it is not run for much longer than this in all.
const ENOUGH: Duration = Duration::from_millis(200);
const LEAST_ROUNDS: usize = 3;

pub(super) struct Search<'a, 'tuner, 'trial, K, D, const N: usize> {
    tuner: &'a mut Tuner<'tuner>,
    kernel: &'a K,
    trial: &'a mut Trial<'trial, D, N>,
    outcomes: BTreeMap<usize, Outcome>,
    /// The variants that ran, and agreed with the first of them.
    sound: Vec<usize>,
}

impl<'a, 'tuner, 'trial, K: Tunable<N>, D, const N: usize> Search<'a, 'tuner, 'trial, K, D, N> {
    pub fn new(
        tuner: &'a mut Tuner<'tuner>,
        kernel: &'a K,
        trial: &'a mut Trial<'trial, D, N>,
    ) -> Self {
        Self { tuner, kernel, trial, outcomes: BTreeMap::new(), sound: Vec::new() }
    }

    pub fn run(mut self) -> Result<BTreeMap<usize, Outcome>> {
        let (kernel, shape) = (self.kernel, self.trial.shape);
        let all = 0..kernel.space().variants().len();
        let fitting =
            self.drop_misfits(all.map(|variant| (variant, kernel.check(variant, shape))))?;
        self.admit_the_best(fitting)?;

        let wrong = self.outcomes.values().filter(|found| matches!(found, Outcome::Wrong(_)));
        if self.sound.is_empty() {
            return Err(self.failure("no variant runs"));
        } else if wrong.count() > self.sound.len() {
            return Err(self.failure(
                "most outputs differ from the first variant's, so that one may be the wrong one, \
                 or the comparison too strict",
            ));
        }
        self.race()?;
        Ok(self.outcomes)
    }

    /// Admits all that fit, or the seeds. A seed that is dropped after all makes room for the next.
    fn admit_the_best(&mut self, fitting: Vec<usize>) -> Result<()> {
        let space = self.kernel.space();
        let own = Key::new(self.tuner.gpu.device(), space);
        let seeded = (self.tuner.seed)
            .and_then(|(table, best)| Some((table.seeds(&own, space, self.trial.shape)?, best)));
        let Some((mut seeds, best)) = seeded else { return self.admit(fitting) };
        seeds.timed.retain(|variant| fitting.contains(variant));
        seeds.untimed.retain(|variant| fitting.contains(variant));

        let mut waiting = seeds.timed.iter().copied();
        let mut batch: Vec<_> = waiting.by_ref().take(best).chain(seeds.untimed).collect();
        self.report(Stage::Seeded(seeds.device), batch.len(), fitting.len());
        while !batch.is_empty() {
            batch.sort_unstable();
            self.admit(batch)?;
            let found = self.sound.iter().filter(|variant| seeds.timed.contains(variant)).count();
            batch = waiting.by_ref().take(best - found).collect();
        }
        Ok(())
    }

    /// Compiles the variants and runs each once.
    fn admit(&mut self, variants: Vec<usize>) -> Result<()> {
        let compiled = self.compile(&variants);
        let variants = self.drop_misfits(compiled)?;
        for (done, &variant) in variants.iter().enumerate() {
            self.report(Stage::Checking, done, variants.len());
            self.trial.reset(&self.tuner.gpu)?;
            let (launched, is_seen) = self.tuner.gpu.activity.watch(|| self.trial.launch(variant));
            self.tuner.gpu.synchronize().map_err(|error| self.blame(variant, error))?;
            let outcome = match launched {
                // The GPU is sound, so the driver has refused only this launch.
                Err(error) if is_misfit(&error) || matches!(error, Error::Driver { .. }) => {
                    Some(Outcome::Dropped(reason(&error)))
                }
                Err(error) => return Err(error),
                Ok(()) if !is_seen => {
                    return Err(self.failure(&format!(
                        "`{}` launched nothing on the tuner's `Gpu`, whose stream is the only one \
                         that is timed; launch on that `Gpu` or a clone of it",
                        self.name(variant)
                    )));
                }
                Ok(()) => self.trial.difference(&self.tuner.gpu)?.map(|difference| {
                    Outcome::Wrong(format!("{difference} as with `{}`", self.name(self.sound[0])))
                }),
            };
            match outcome {
                Some(outcome) => drop(self.outcomes.insert(variant, outcome)),
                None => self.sound.push(variant),
            }
        }
        Ok(())
    }

    fn compile(&mut self, variants: &[usize]) -> BTreeMap<usize, Result<()>> {
        let (kernel, shape, next) = (self.kernel, self.trial.shape, &AtomicUsize::new(0));
        let threads = thread::available_parallelism().map_or(1, usize::from).min(variants.len());
        let (sender, results) = mpsc::channel();
        thread::scope(|scope| {
            for sender in vec![sender; threads] {
                scope.spawn(move || {
                    while let Some(&variant) = variants.get(next.fetch_add(1, Relaxed)) {
                        let _ = sender.send((variant, kernel.compile(variant, shape)));
                    }
                });
            }
            self.report(Stage::Compiling, 0, variants.len());
            let report = |(result, done)| {
                self.report(Stage::Compiling, done, variants.len());
                result
            };
            results.into_iter().zip(1..).map(report).collect()
        })
    }

    fn drop_misfits(
        &mut self,
        results: impl IntoIterator<Item = (usize, Result<()>)>,
    ) -> Result<Vec<usize>> {
        let mut fitting = Vec::new();
        for (variant, result) in results {
            match result {
                Ok(()) => fitting.push(variant),
                Err(error) if is_misfit(&error) => {
                    self.outcomes.insert(variant, Outcome::Dropped(reason(&error)));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(fitting)
    }

    /// Times the variants in turns, so that a drifting clock or another program weighs on all alike.
    fn race(&mut self) -> Result<()> {
        let mut runners: Vec<_> = self.sound.iter().map(|&variant| (variant, Vec::new())).collect();
        for round in 1..=self.tuner.rounds {
            self.report(Stage::Timing, round - 1, self.tuner.rounds);
            for (variant, times) in &mut runners {
                let time = self.time(*variant).map_err(|error| self.blame(*variant, error))?;
                times.insert(times.partition_point(|&known| known < time), time);
                self.outcomes.insert(*variant, Outcome::Timed(median(times)));
            }
            runners.rotate_left(1);
            if self.tuner.exhaustive {
                continue;
            }
            // The upper of two middle values, so that one lucky time throws out nobody.
            let leader =
                runners.iter().map(|(_, times)| times[round / 2]).min().unwrap_or_default();
            if let Some((_, margin)) = CUTS.iter().rfind(|(after, _)| round >= *after) {
                runners
                    .retain(|(_, times)| times[0].as_secs_f64() <= leader.as_secs_f64() * margin);
            }
            if round >= LEAST_ROUNDS && leader.saturating_mul(round as u32) >= ENOUGH {
                break;
            }
        }
        Ok(())
    }

    fn time(&mut self, variant: usize) -> Result<Duration> {
        self.trial.reset(&self.tuner.gpu)?;
        self.tuner.flush_cache()?;
        self.tuner.gpu.time(|| self.trial.launch(variant))
    }

    fn report(&mut self, stage: Stage, done: usize, total: usize) {
        let (kernel, shape) = (self.kernel.space().name(), &self.trial.shape);
        (self.tuner.progress)(&Progress { kernel, shape, stage, done, total });
    }

    fn name(&self, variant: usize) -> &str {
        &self.kernel.space().variants()[variant]
    }

    /// A driver reports a fault at some later call, and never says whose it was.
    fn blame(&self, variant: usize, mut error: Error) -> Error {
        if let Error::Driver { description, .. } = &mut error {
            let (name, shape) = (self.name(variant), ShapeText(&self.trial.shape));
            *description += &format!(", while tuning `{name}` at {shape}");
        }
        error
    }

    fn failure(&self, why: &str) -> Error {
        let each =
            self.outcomes.iter().map(|(&at, found)| format!("\n  `{}` is {found}", self.name(at)));
        cannot_tune(
            self.kernel.space(),
            &self.trial.shape,
            format!("{why}{}", each.collect::<String>()),
        )
    }
}

/// The lower of two middle values, since noise only ever adds time.
fn median(sorted: &[Duration]) -> Duration {
    sorted[(sorted.len() - 1) / 2]
}

pub(super) fn cannot_tune<const N: usize>(
    space: &Space<N>,
    shape: &[u64],
    why: impl Display,
) -> Error {
    Error::invalid(format!("cannot tune `{}` at {}: {why}", space.name(), ShapeText(shape)))
}
