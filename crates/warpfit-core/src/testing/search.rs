//! The smallest problem size at which a launch breaks.

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Break, Finding, Findings};
use crate::{Device, Kernel, LaunchPlanner, PlanError, Report, Request, RuleSet, Verdict};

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
        Self { kernel: Kernel::default(), sizes: 1..=1 << 48, devices, repairs: false }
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

    /// Searches each device. State the items in the request too, or a grid that is too small
    /// cannot be seen. A panic in `launch`, such as an overflow, counts as a break.
    pub fn run(&self, mut launch: impl FnMut(u64, &Device) -> Request) -> Findings {
        let sizes = probes(&self.sizes);
        let search = |(name, device): &(String, Device)| {
            let planner = LaunchPlanner::new(device.clone());
            let mut finding = Finding {
                name: name.clone(),
                device: device.clone(),
                smallest: None,
                undecided: None,
                unchecked: RuleSet::default(),
            };
            finding.smallest = smallest(&sizes, |size| {
                match catch_unwind(AssertUnwindSafe(|| launch(size, device))) {
                    Ok(request) => self.judge(&planner, size, &request, &mut finding),
                    Err(panic) => Some(Break::panicked(size, &*panic)),
                }
            });
            finding
        };
        Findings { sizes: self.sizes.clone(), findings: self.devices.iter().map(search).collect() }
    }

    /// The break at `size`, if there is one. What could not be judged goes into `finding`.
    fn judge(
        &self,
        planner: &LaunchPlanner,
        size: u64,
        request: &Request,
        finding: &mut Finding,
    ) -> Option<Break> {
        let report = match self.repairs.then(|| planner.plan(&self.kernel, request)) {
            None => planner.check(&self.kernel, request),
            Some(Err(PlanError::Refused(report))) => *report,
            Some(Err(PlanError::Invalid(invalid))) => Report::unjudged(invalid.to_string()),
            Some(planned) => {
                let unchecked = match planned {
                    Err(PlanError::Recompile(plan)) => plan.unchecked(),
                    _ => planned.map(|plan| plan.unchecked()).unwrap_or_default(),
                };
                finding.unchecked = finding.unchecked.union(unchecked);
                return None;
            }
        };
        finding.unchecked = finding.unchecked.union(report.unchecked());
        if report.verdict() == Verdict::Unknown && finding.undecided.is_none() {
            finding.undecided = report.undecided().map(|reason| (size, reason.to_owned()));
        }
        (report.verdict() == Verdict::Fails).then_some(Break {
            size,
            report: Some(report),
            panic: None,
        })
    }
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

fn smallest(probes: &[u64], mut judge: impl FnMut(u64) -> Option<Break>) -> Option<Break> {
    let (index, mut broken) =
        probes.iter().enumerate().find_map(|(index, &size)| Some((index, judge(size)?)))?;
    let mut sound = index.checked_sub(1).map_or(broken.size, |before| probes[before]);
    while broken.size - sound > 1 {
        let middle = sound.midpoint(broken.size);
        match judge(middle) {
            Some(smaller) => broken = smaller,
            None => sound = middle,
        }
    }
    Some(broken)
}
