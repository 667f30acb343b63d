//! The evidence of a run.

use std::collections::BTreeMap;
use std::fmt;

use crate::launch::Launch;
use crate::source::Kernel;

/// What a reading can say that execution can refute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// From `judge`.
    Safe,
    /// From `judge_often`.
    SafeInARange,
    /// A safe size that is proved.
    SafeSize,
    /// A witness that needs no data.
    Wraps,
    /// A witness behind a branch on data.
    WrapsOnSomeData,
    /// No cap changes the result.
    Stride,
    /// Some cap does.
    Direct,
    /// The block index changes no write.
    Unused,
}

/// A claim that execution refuted. A kernel has at most one for each kind of claim.
#[derive(Debug)]
pub struct Fault {
    /// The kernel's.
    pub seed: u64,
    /// What was claimed.
    pub claim: Claim,
    /// The launch, and what happened.
    pub detail: String,
}

/// How many of the true things of one kind the reading found.
#[derive(Default)]
struct Share {
    found: usize,
    all: usize,
    /// The shortest kernel with a miss: its length, and how to repeat it.
    example: Option<(usize, String)>,
}

/// Counts of what was claimed and run.
#[derive(Default)]
pub struct Tally {
    /// Every refuted claim.
    pub faults: Vec<Fault>,
    confirmed: BTreeMap<Claim, usize>,
    counts: BTreeMap<&'static str, usize>,
    /// By what was to be found, and by idiom. The empty idiom stands for all kernels.
    shares: BTreeMap<(&'static str, &'static str), Share>,
}

impl Tally {
    /// How often execution bore out a claim.
    pub fn confirmed(&self, claim: Claim) -> usize {
        self.confirmed.get(&claim).copied().unwrap_or(0)
    }

    /// One of the other counts that are printed, by its label.
    pub fn counted(&self, label: &str) -> usize {
        self.counts.get(label).copied().unwrap_or(0)
    }

    /// For each idiom, how much the reading missed, and a kernel that shows it.
    pub fn misses(&self) -> String {
        let line = |(&(what, idiom), share): (&(&str, &str), &Share)| {
            let (Share { found, all, .. }, (_, example)) = (share, share.example.as_ref()?);
            Some(format!("{what}, {idiom}: missed {} of {all}, as in {example}\n", all - found))
        };
        self.shares.iter().filter(|(key, _)| !key.1.is_empty()).filter_map(line).collect()
    }

    pub(super) fn confirm(&mut self, claim: Claim) {
        *self.confirmed.entry(claim).or_default() += 1;
    }

    pub(super) fn count(&mut self, label: &'static str) {
        *self.counts.entry(label).or_default() += 1;
    }

    pub(super) fn attempt(
        &mut self,
        what: &'static str,
        kernel: &Kernel,
        launch: &Launch,
        found: bool,
    ) {
        let length = if found { usize::MAX } else { crate::module([kernel]).len() };
        for &idiom in kernel.idioms.iter().chain(&[""]) {
            let share = self.shares.entry((what, idiom)).or_default();
            share.all += 1;
            share.found += usize::from(found);
            if length < share.example.as_ref().map_or(usize::MAX, |example| example.0) {
                share.example = Some((length, format!("{} at {launch:?}", kernel.name)));
            }
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (label, count) in &self.counts {
            writeln!(f, "{count:>8} {label}")?;
        }
        for (claim, count) in &self.confirmed {
            writeln!(f, "{count:>8} confirmed: {claim:?}")?;
        }
        for ((what, _), share) in self.shares.iter().filter(|(key, _)| key.1.is_empty()) {
            writeln!(f, "{:>8} of {} true {what} decided", share.found, share.all)?;
        }
        writeln!(f, "{:>8} faults", self.faults.len())
    }
}
