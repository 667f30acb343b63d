//! What the user says of the kernels, and which of them are then judged as whose.

use warpfit_core::{Device, LaunchPlanner, Rule};

use crate::assessment::Assessment;
use crate::evidence::Evidence;
use crate::judge::Judge;
use crate::names::{Name, Pattern};
use crate::owner::Owner;
use crate::parallel::in_parallel;

/// What the user knows, and the evidence does not show.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whose a kernel is. The last match counts.
    pub owners: Vec<(Pattern, Owner)>,
    /// The kernels that are Triton's.
    pub triton: Vec<Pattern>,
    /// The kernels that are not, although a trace makes it likely.
    pub not_triton: Vec<Pattern>,
    /// The kernels to leave out.
    pub ignore: Vec<Pattern>,
    /// The policy rules that are switched off.
    pub allowed: Vec<Rule>,
}

pub(crate) struct Assessed<'a> {
    pub kernels: Vec<Assessment>,
    pub ignored: Vec<String>,
    pub unmatched: Vec<&'a Pattern>,
}

impl Options {
    /// A kernel's owner and whether it is Triton's, given what the evidence says of both. There is
    /// neither if it is ignored.
    pub fn classify(
        &self,
        stored: &str,
        name: &Name,
        owner: Option<Owner>,
        is_triton: bool,
    ) -> Option<(Owner, bool)> {
        let matches = |pattern: &Pattern| pattern.matches(stored, name);
        if self.ignore.iter().any(matches) {
            return None;
        }
        let guess = Owner::guess(name);
        let is_inductors = guess == Owner::Framework && name.qualified.starts_with("triton_");
        let is_triton = is_triton || is_inductors || self.triton.iter().any(matches);
        let stated =
            self.owners.iter().rfind(|(pattern, _)| matches(pattern)).map(|(_, owner)| *owner);
        // No vendor's library is written in Triton, whatever its name.
        let known = owner.or(is_triton.then_some(Owner::Yours));
        Some((stated.or(known.filter(|_| !is_inductors)).unwrap_or(guess), is_triton))
    }

    pub(crate) fn assess(&self, target: &Device, evidence: &Evidence) -> Assessed<'_> {
        let planner = &LaunchPlanner::new(target.clone());
        let judge = Judge { planner, sources: &evidence.sources, allowed: &self.allowed };
        let owned = self.owners.iter().map(|(pattern, _)| pattern);
        let mut unmatched: Vec<_> =
            owned.chain(&self.triton).chain(&self.not_triton).chain(&self.ignore).collect();
        let (mut kernels, mut ignored) = (Vec::new(), Vec::new());
        for (stored, kernel) in &evidence.kernels {
            let name = Name::new(stored);
            let matches = |pattern: &Pattern| pattern.matches(stored, &name);
            unmatched.retain(|pattern| !matches(pattern));
            match self.classify(stored, &name, kernel.owner, kernel.is_triton) {
                Some((owner, is_triton)) => {
                    kernels.push((stored, name, owner, is_triton, kernel));
                }
                None => ignored.push(stored.clone()),
            }
        }
        let kernels = in_parallel(&kernels, |(stored, name, owner, is_triton, kernel)| {
            judge.assess(stored, name, *owner, *is_triton, kernel)
        });
        Assessed { kernels, ignored, unmatched }
    }
}

impl Evidence {
    pub(crate) fn rule_out_triton(&mut self, patterns: &[Pattern]) {
        for (stored, kernel) in self.kernels.iter_mut().filter(|(_, own)| own.may_be_triton) {
            let name = Name::new(stored);
            kernel.may_be_triton = !patterns.iter().any(|pattern| pattern.matches(stored, &name));
        }
    }
}
