//! Weighing what is known of one kernel against the target.
//!
//! The core decides whether a launch breaks a rule. Here it is decided which facts carry over to
//! the target, and so whether a broken rule is a failure, a forecast or a doubt.

mod compiled;
mod recorded;
mod traced;

use warpfit::{BlockRule, Contract, Device, Kernel, LaunchPlanner, Request, Rule, Violation};

use super::assessment::{Assessment, Finding, Nearest, Verdict};
use super::evidence::{KernelEvidence, Seen, Source, TritonEntry};
use super::owner::Owner;
use super::repair;
use crate::compiled::preference;
use crate::names::Name;

pub struct Judge<'a> {
    pub planner: &'a LaunchPlanner,
    pub sources: &'a [Source],
    pub allowed: &'a [Rule],
}

/// One kernel's assessment in the making.
struct Hearing<'a> {
    judge: &'a Judge<'a>,
    target: &'a Device,
    evidence: &'a KernelEvidence,
    /// The Triton cache entries that were compiled for the target.
    native_entries: Vec<&'a TritonEntry>,
    is_judged: bool,
    result: Assessment,
}

impl Judge<'_> {
    pub fn assess(
        &self,
        stored: &str,
        name: Name,
        owner: Owner,
        is_triton: bool,
        evidence: &KernelEvidence,
    ) -> Assessment {
        let target = self.planner.device();
        let native =
            evidence.triton.iter().filter(|entry| self.sources[entry.source].gpu.is(target));
        let result = Assessment {
            name: stored.to_owned(),
            short_name: name.short,
            verdict: Verdict::Unknown,
            owner,
            triton: is_triton,
            launches: evidence.launches,
            launches_with_geometry: evidence.launches_with_geometry,
            violations: Vec::new(),
            forecasts: Vec::new(),
            undecided: Vec::new(),
            notes: Vec::new(),
            headroom: None,
            max_grid_x: None,
            smem: None,
            readable_name: name.readable,
        };
        let native_entries = native.map(|entry| &entry.what).collect();
        let mut hearing =
            Hearing { judge: self, target, evidence, native_entries, is_judged: false, result };
        evidence.triton.iter().for_each(|entry| hearing.triton_entry(entry));
        evidence.traced.iter().for_each(|launch| hearing.traced(launch));
        evidence.recorded.iter().for_each(|launch| hearing.recorded(launch));
        if let Some(build) =
            evidence.builds.iter().max_by_key(|build| preference(&build.what, target))
        {
            hearing.build(build);
        }
        hearing.conclude()
    }
}

impl Hearing<'_> {
    /// Whether to judge something seen on the target's own architecture, or on another.
    fn admits(&mut self, is_native: bool) -> bool {
        let admitted = is_native || self.result.owner != Owner::Library;
        self.is_judged |= admitted;
        admitted
    }

    fn conclude(mut self) -> Assessment {
        // A kernel with some launches in sight is judged on those, and the report counts the rest.
        let is_unseen = self.evidence.launches_with_geometry == 0 && self.native_entries.is_empty();
        for seen in &self.evidence.shapeless {
            if self.admits(self.judge.sources[seen.source].gpu.is(self.target)) && is_unseen {
                self.doubt("the trace has no grid or block for it, as with graph replays on ROCm");
            }
        }
        let result = &mut self.result;
        let is_certain =
            |rule| result.violations.iter().any(|finding| finding.violation.rule() == rule);
        result.forecasts.retain(|forecast| !is_certain(forecast.violation.rule()));
        result.verdict = if !self.is_judged {
            Verdict::Replaced
        } else if !result.violations.is_empty() {
            Verdict::Fails
        } else if result.forecasts.is_empty() && result.undecided.is_empty() {
            Verdict::Fits
        } else {
            Verdict::Unknown
        };
        self.result
    }

    /// Whether the figure behind a violation is one that will be chosen afresh for the target.
    fn is_forecast(&self, violation: &Violation, is_native: bool) -> bool {
        let is_triton = self.result.triton;
        let by_compiler = violation.rule() == Rule::Registers
            || (is_triton && violation.rule() == Rule::SharedMemory);
        // A framework's grid follows from the user's tensors, unless it generates the kernel too.
        let by_framework = self.result.owner == Owner::Framework
            && (is_triton || !repair::is_grid_rule(violation.rule()));
        !is_native && (by_compiler || by_framework)
    }

    fn doubt_foreign_triton(&mut self, is_native: bool) {
        if !is_native && self.result.owner == Owner::Yours {
            let arch = self.target.arch();
            self.doubt(format!("Triton chose its shared memory for another architecture, so that is only a forecast: compile it for {arch}"));
        }
    }

    fn with_allowed(&self, request: &Request) -> Request {
        self.judge.allowed.iter().fold(*request, |request, &rule| request.allow(rule))
    }

    fn check(&self, kernel: &Kernel, request: &Request) -> Vec<Violation> {
        let report = self.judge.planner.check(kernel, &self.with_allowed(request));
        // Triton compiled this kernel, so warps that are no power of two are its own warp specialisation.
        report
            .violations()
            .iter()
            .filter(|violation| violation.rule() != Rule::BlockRule)
            .cloned()
            .collect()
    }

    fn measure(&mut self, kernel: &Kernel, request: &Request) {
        let Some(limit) = self.judge.planner.headroom(kernel, &self.with_allowed(request)) else {
            return;
        };
        let nearest = Nearest { multiple: limit.multiple(), limit };
        if self.result.headroom.is_none_or(|known| nearest.multiple < known.multiple) {
            self.result.headroom = Some(nearest);
        }
    }

    fn finding<T>(&self, violation: Violation, seen: &Seen<T>) -> Finding {
        repair::finding(
            violation,
            self.result.triton,
            seen.launches,
            &self.judge.sources[seen.source].path,
        )
    }

    /// Keeps the worst finding of each rule and axis, and counts the launches of all.
    fn record(&mut self, mut finding: Finding, is_forecast: bool) {
        if is_forecast {
            repair::call_it_a_forecast(&mut finding, self.result.owner, self.target);
        }
        let findings =
            if is_forecast { &mut self.result.forecasts } else { &mut self.result.violations };
        let key = |finding: &Finding| (finding.violation.rule(), finding.violation.axis());
        let Some(known) = findings.iter_mut().find(|known| key(known) == key(&finding)) else {
            return findings.push(finding);
        };
        let launches = known.launches.saturating_add(finding.launches);
        if finding.violation.requested() > known.violation.requested() {
            *known = finding;
        }
        known.launches = launches;
    }

    fn saw_smem(&mut self, bytes: u64) {
        self.result.smem = self.result.smem.max(Some(bytes));
    }

    fn doubt(&mut self, reason: impl Into<String>) {
        push_new(&mut self.result.undecided, reason.into());
    }

    fn note(&mut self, note: impl Into<String>) {
        push_new(&mut self.result.notes, note.into());
    }
}

fn push_new(list: &mut Vec<String>, text: String) {
    if !list.contains(&text) {
        list.push(text);
    }
}

fn triton_contract() -> Contract {
    Contract::new().block(BlockRule::Recompile)
}
