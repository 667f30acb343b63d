//! The smallest problem size at which a launch breaks.

use std::ops::RangeInclusive;

use super::{Break, Finding, Findings, catch_quietly};
use crate::{Device, Kernel, LaunchPlanner, Plan, PlanError, Report, Request, RuleSet, Warning};

/// Every one of the first sizes is tried.
const DENSE: u64 = 4096;
/// After those, this many sizes in each doubling, and their neighbours.
const STEPS: u64 = 16;

/// Runs your function from a problem size to a launch, and finds where that launch first breaks.
///
/// ```
/// use warpfit_core::testing::SizeSearch;
/// use warpfit_core::{Request, Rule};
///
/// let findings = SizeSearch::new().run(|batch, _device| Request::for_grid([8, batch]).block(128));
/// let on_h100 = findings.on("h100").and_then(|finding| finding.smallest.as_ref()).unwrap();
/// assert_eq!(on_h100.size, 65_536);
/// assert!(on_h100.report.as_ref().unwrap().breaks(Rule::GridDim));
/// ```
///
/// It tries the first 4,096 sizes, then 16 sizes and their neighbours in each doubling, and
/// bisects below the first that breaks. So the size it reports breaks, and the one before does
/// not. A fault that starts and stops between two of those sizes can be missed.
#[derive(Clone, Debug)]
#[must_use]
pub struct SizeSearch {
    kernel: Kernel,
    sizes: RangeInclusive<u64>,
    devices: Vec<(String, Device)>,
    repairs: bool,
    opts_in: bool,
}

impl Default for SizeSearch {
    fn default() -> Self {
        Self::new()
    }
}

impl SizeSearch {
    /// A search of the sizes 1 to 2^48 on every catalogue device, judging each launch as written.
    pub fn new() -> Self {
        let devices = Device::catalogue().collect();
        Self {
            kernel: Kernel::default(),
            sizes: 1..=1 << 48,
            devices,
            repairs: false,
            opts_in: false,
        }
    }

    /// The kernel's facts and contract.
    pub fn kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// The sizes that your function must handle.
    pub fn sizes(self, sizes: RangeInclusive<u64>) -> Self {
        Self { sizes, ..self }
    }

    /// These devices instead of the catalogue.
    pub fn devices(self, devices: impl IntoIterator<Item = Device>) -> Self {
        let named = |device: Device| (device.name().to_owned(), device);
        Self { devices: devices.into_iter().map(named).collect(), ..self }
    }

    /// A launch breaks only if [`plan`](LaunchPlanner::plan) cannot repair it.
    pub fn with_repairs(self) -> Self {
        Self { repairs: true, ..self }
    }

    /// The launch makes the opt-in for large shared memory, as every launch through warpfit does.
    /// [`with_repairs`](Self::with_repairs) implies it.
    pub fn with_opt_in(self) -> Self {
        Self { opts_in: true, ..self }
    }

    /// Searches each device. State the items in the request too, or a grid that is too small
    /// cannot be seen. A panic in `launch`, such as an overflow, counts as a break.
    pub fn run(&self, mut launch: impl FnMut(u64, &Device) -> Request) -> Findings {
        let sizes = probes(&self.sizes);
        let search = |(name, device): &(String, Device)| {
            let planner = LaunchPlanner::new(device.clone());
            search(name, device, &sizes, |size| match catch_quietly(|| launch(size, device)) {
                Ok(request) => self.judge(&planner, size, &request),
                Err(panic) => {
                    Seen { broken: Some(Break::panicked(size, &*panic)), ..Seen::default() }
                }
            })
        };
        Findings { sizes: self.sizes.clone(), findings: self.devices.iter().map(search).collect() }
    }

    fn judge(&self, planner: &LaunchPlanner, size: u64, request: &Request) -> Seen {
        let report = match self.repairs.then(|| planner.plan(&self.kernel, request)) {
            None => planner.check(&self.kernel, request),
            Some(Ok(plan)) => return Seen::planned(&plan),
            Some(Err(PlanError::Recompile(plan))) => return Seen::planned(&plan),
            Some(Err(PlanError::Refused(report))) => *report,
            Some(Err(PlanError::Invalid(invalid))) => Report::unjudged(invalid.to_string()),
        };
        let unchecked = report.unchecked();
        if !report.violations().is_empty() {
            let broken = Some(Break { size, report: Some(report), panic: None });
            return Seen { broken, unchecked, ..Seen::default() };
        }
        let smem = report.smem().saturating_add(self.kernel.facts().static_smem.unwrap_or(0));
        Seen {
            broken: None,
            undecided: report.undecided().map(str::to_owned),
            unchecked,
            warnings: report.warnings(),
            lacks_opt_in: !(self.opts_in || self.repairs || request.is_empty())
                && smem > planner.device().limits().default_smem_per_block,
        }
    }
}

/// What one size showed.
#[derive(Default)]
struct Seen {
    broken: Option<Break>,
    undecided: Option<String>,
    unchecked: RuleSet,
    warnings: Vec<Warning>,
    lacks_opt_in: bool,
}

impl Seen {
    fn planned<Stage>(plan: &Plan<Stage>) -> Self {
        Self { unchecked: plan.unchecked(), warnings: plan.warnings(), ..Self::default() }
    }
}

fn search(
    name: &str,
    device: &Device,
    probes: &[u64],
    mut judge: impl FnMut(u64) -> Seen,
) -> Finding {
    let (mut undecided, mut unchecked) = (None, RuleSet::default());
    let (mut opt_in, mut warnings) = (None, Vec::<(u64, Warning)>::new());
    let mut look = |size| {
        let seen = judge(size);
        unchecked = unchecked.union(seen.unchecked);
        undecided = undecided.take().or(seen.undecided.map(|reason| (size, reason)));
        opt_in = opt_in.or(seen.lacks_opt_in.then_some(size));
        for warning in seen.warnings {
            if warnings.iter().all(|(_, known)| known.rule != warning.rule) {
                warnings.push((size, warning));
            }
        }
        seen.broken
    };
    let first = probes.iter().find_map(|&size| Some((size, look(size)?)));
    let smallest = first.map(|first| narrow(probes, first, look).1);
    let opt_in = opt_in
        .map(|size| narrow(probes, (size, ()), |size| judge(size).lacks_opt_in.then_some(())).0);
    let narrow_warning = |first: (u64, Warning)| {
        let rule = first.1.rule;
        narrow(probes, first, |size| judge(size).warnings.into_iter().find(|own| own.rule == rule))
    };
    let warnings = warnings.into_iter().map(narrow_warning).collect();
    let (name, device) = (name.to_owned(), device.clone());
    Finding { name, device, smallest, undecided, unchecked, opt_in, warnings }
}

/// The sizes to try, in order.
fn probes(sizes: &RangeInclusive<u64>) -> Vec<u64> {
    let dense = (0..DENSE).filter_map(|step| sizes.start().checked_add(step));
    let ladder = (0..u64::BITS)
        .flat_map(|shift| (STEPS..2 * STEPS).filter_map(move |step| step.checked_mul(1 << shift)));
    let neighbours = ladder.flat_map(|size| [size - 1, size, size + 1]);
    let mut probes: Vec<u64> =
        dense.chain(neighbours).chain([*sizes.end()]).filter(|size| sizes.contains(size)).collect();
    probes.sort_unstable();
    probes.dedup();
    probes
}

/// Bisects between the size at which something was `found` and the probe before it.
fn narrow<T>(
    probes: &[u64],
    mut found: (u64, T),
    mut judge: impl FnMut(u64) -> Option<T>,
) -> (u64, T) {
    let mut sound = probes.iter().copied().rfind(|&size| size < found.0).unwrap_or(found.0);
    while found.0 - sound > 1 {
        let middle = sound.midpoint(found.0);
        match judge(middle) {
            Some(smaller) => found = (middle, smaller),
            None => sound = middle,
        }
    }
    found
}
