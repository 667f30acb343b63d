//! Weighing what is known of one kernel against the target.
//!
//! The core decides whether a launch breaks a rule, and whether that is a fact or a forecast. Here
//! each kind of evidence becomes launches, and what it leaves open becomes a doubt.

mod code;
mod compiled;
mod largest;
mod launched;
mod traced;

use std::collections::HashMap;

use warpfit_core::{
    Arch, Block, BlockRule, Contract, Crossing, Device, Facts, Kernel, LaunchPlanner, Report,
    Request, Rule, Violation,
};

use self::code::Read;
use self::largest::Largest;
use crate::assessment::{Assessment, BlockHeadroom, Finding, Nearest, Verdict};
use crate::evidence::{KernelEvidence, Seen, Source, TritonEntry, records};
use crate::names::Name;
use crate::owner::Owner;
use crate::repair;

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
    /// One for each build that may be the one that was launched.
    readings: Vec<Read>,
    largest: Largest,
    /// For each site with too many warps, the line that picks them by the GPU.
    choices: HashMap<String, Option<String>>,
    /// Whether the source that a cache leads to does. A trace names no site of its own.
    source_picks_warps: bool,
    is_judged: bool,
    result: Assessment,
}

/// A limit of the target that a launch breaks.
struct Broken {
    violation: Violation,
    is_forecast: bool,
}

impl Broken {
    fn all(report: &Report) -> impl Iterator<Item = Self> {
        [(report.violations(), false), (report.forecasts(), true)].into_iter().flat_map(
            |(list, is_forecast)| {
                list.iter().cloned().map(move |violation| Self { violation, is_forecast })
            },
        )
    }
}

impl Judge<'_> {
    pub fn assess(
        &self,
        stored: &str,
        name: &Name,
        owner: Owner,
        is_triton: bool,
        evidence: &KernelEvidence,
    ) -> Assessment {
        let target = self.planner.device();
        let native = evidence
            .triton
            .iter()
            .filter(|entry| self.sources[entry.source].gpu.crossing(target).is_native());
        let result = Assessment {
            name: stored.to_owned(),
            short_name: name.short.clone(),
            verdict: Verdict::Unknown,
            owner,
            triton: is_triton,
            launches: evidence.launches,
            launches_with_geometry: evidence.launches_with_geometry,
            violations: Vec::new(),
            forecasts: Vec::new(),
            warnings: Vec::new(),
            reading: None,
            unread: None,
            undecided: Vec::new(),
            notes: Vec::new(),
            sites: Vec::new(),
            headroom: None,
            block_headroom: None,
            is_likely_triton: false,
            max_grid_x: None,
            smem: None,
            readable_name: name.readable.clone(),
        };
        let native_entries = native.map(|entry| &entry.what).collect();
        let mut hearing = Hearing {
            judge: self,
            target,
            evidence,
            native_entries,
            readings: Vec::new(),
            largest: Largest::default(),
            choices: HashMap::new(),
            source_picks_warps: false,
            is_judged: false,
            result,
        };
        hearing.read_code();
        evidence.triton.iter().for_each(|entry| hearing.triton_entry(entry));
        evidence.traced.iter().for_each(|launch| hearing.traced(launch));
        evidence.launched.iter().for_each(|launch| hearing.launched(launch));
        for &Seen { source, ref what, launches } in &evidence.recorded {
            match records::read(what) {
                Ok((_, what)) => hearing.launched(&Seen { source, what, launches }),
                Err(error) => hearing.doubt(error.to_string()),
            }
        }
        if let Some(build) =
            evidence.builds.iter().max_by_key(|build| build.what.preference(target.arch()))
        {
            hearing.build(build);
        }
        hearing.code_alone();
        for (kernel, request) in std::mem::take(&mut hearing.largest).launches() {
            hearing.measure_grid(&kernel, &request);
        }
        hearing.conclude()
    }
}

impl<'a> Hearing<'a> {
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
            if self.admits(self.crossing_of(seen).is_native()) && is_unseen {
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

    fn crossing(&self, from: Option<Arch>) -> Crossing<'a> {
        Crossing::new(from, self.target).retuned(self.result.owner == Owner::Framework)
    }

    /// The way from the GPU that a file names.
    fn crossing_of<T>(&self, seen: &Seen<T>) -> Crossing<'a> {
        self.crossing(self.judge.sources[seen.source].gpu.arch)
    }

    /// The kernel of a trace or a binary, which states no contract.
    fn kernel(&self, mut facts: Facts, mut contract: Contract) -> Kernel {
        contract.triton = self.result.triton;
        // The permission is given when the kernel is launched, and no file records it.
        facts.large_clusters = true;
        Kernel::new(&self.result.short_name, facts, contract)
    }

    fn doubt_foreign_triton(&mut self, is_native: bool) {
        if !is_native && self.result.owner == Owner::Yours {
            let arch = self.target.arch();
            self.doubt(format!("Triton chose its shared memory for another architecture, so that is only a forecast: compile it for {arch}, as `python -m warpfit run --dry {arch}` does"));
        }
    }

    /// For warps that would be too many, if the line `choice` did not pick others on the target.
    fn doubt_warps(&mut self, choice: &str) {
        let arch = self.target.arch();
        self.doubt(format!("its warps would be too many, but {choice} picks warps by the GPU: `python -m warpfit run --dry {arch}` tells what it launches there"));
    }

    fn with_allowed(&self, request: &Request) -> Request {
        self.judge.allowed.iter().fold(*request, |request, &rule| request.allow(rule))
    }

    fn check(&self, crossing: Crossing, kernel: &Kernel, request: &Request) -> Vec<Broken> {
        let report = crossing.check(kernel, &self.with_allowed(request));
        // Triton compiled this kernel, so warps that are no power of two are its own warp specialisation.
        Broken::all(&report).filter(|broken| broken.violation.rule() != Rule::BlockRule).collect()
    }

    fn measure(&mut self, kernel: &Kernel, request: &Request) {
        let max_threads = self.target.limits().max_threads_per_block;
        if let Block::Threads(block) = request.block
            && let Ok(threads) = block.product().try_into()
        {
            let own = Some(BlockHeadroom { threads, max_threads });
            self.result.block_headroom = self.result.block_headroom.max(own);
        }
        let is_left_for_later = self.largest.takes(kernel, request);
        let request = if is_left_for_later { request.allow(Rule::IndexWidth) } else { *request };
        self.measure_grid(kernel, &request);
    }

    fn measure_grid(&mut self, kernel: &Kernel, request: &Request) {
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
            &self.result,
            seen.launches,
            &self.judge.sources[seen.source].path,
        )
    }

    /// Keeps the worst finding of each rule, axis and site, and counts the launches of all.
    fn record(&mut self, mut finding: Finding, is_forecast: bool) {
        if is_forecast {
            repair::call_it_a_forecast(&mut finding, self.result.owner, self.target);
        }
        let findings =
            if is_forecast { &mut self.result.forecasts } else { &mut self.result.violations };
        let key = |finding: &Finding| {
            let violation = &finding.violation;
            // One launch can have several things that a compiler refuses.
            let cause = (violation.rule() == Rule::Arch && finding.site.is_some())
                .then(|| violation.message().to_owned());
            (violation.rule(), violation.axis(), finding.site.clone(), cause)
        };
        let Some(known) = findings.iter_mut().find(|known| key(known) == key(&finding)) else {
            return findings.push(finding);
        };
        let launches = known.launches.saturating_add(finding.launches);
        if finding.violation.requested() > known.violation.requested() {
            *known = finding;
        }
        known.launches = launches;
    }

    fn warn_of_spare(&mut self, name: &str, violation: &Violation, site: Option<&str>) {
        let warning = repair::spare_warning(name, violation.rule(), violation.message(), site);
        if !self.result.warnings.contains(&warning) {
            self.result.warnings.push(warning);
        }
    }

    /// A framework's build for another GPU says nothing of the stack that it has on the target.
    fn heed_stack(&mut self, crossing: Crossing, report: &Report) {
        let carries_over = crossing.is_native() || self.result.owner == Owner::Yours;
        if carries_over && self.result.warnings.iter().all(|known| known.rule != Rule::Stack) {
            let warnings = report.warnings().into_iter();
            self.result.warnings.extend(warnings.filter(|own| own.rule == Rule::Stack).take(1));
        }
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

pub fn push_new(list: &mut Vec<String>, text: String) {
    if !list.contains(&text) {
        list.push(text);
    }
}

fn triton_contract() -> Contract {
    Contract::new().block(BlockRule::Recompile)
}
