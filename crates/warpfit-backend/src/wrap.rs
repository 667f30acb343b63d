//! Way A: checks a launch as written.

use std::panic::Location;

use log::Level;
use warpfit_core::reading::Outcome;
use warpfit_core::{
    Contract, Dim3, Facts, Kernel, LaunchPlanner, Request, Rule, RuleSet, Variant, Verdict,
};

use crate::doubts::log_all;
use crate::indices::{self, Extent};
use crate::passed::Shape;
use crate::runtime::Function;
use crate::values::{self, RawArgs};
use crate::{Error, Result, hooks};

/// The call that asked for a launch.
pub type Site = &'static Location<'static>;

/// Checks a launch as written and makes its opt-in. Returns whether there is anything to launch.
#[inline]
pub fn check<'a>(
    function: &(impl Function + ?Sized),
    shape: Shape,
    args: &impl RawArgs<'a>,
    allowed: RuleSet,
    cooperative: bool,
    site: Site,
) -> Result<bool> {
    let mut request = shape.request();
    request.allowed = allowed;
    let (planner, request) = (function.planner(), &request);
    let with_residency;
    let kernel = if cooperative {
        let kernel = function.kernel().with_contract(Contract::new().cooperative());
        with_residency = with_driver_residency(function, planner, &kernel, request)?;
        &with_residency
    } else {
        function.kernel()
    };
    if hooks::recorder().is_some() {
        record(planner, &values::stated(kernel, args), request, site)?;
    }
    let launch = Extent { grid: shape.grid.into(), block: shape.block.into(), allowed };
    let outcome = indices::outcome(kernel, launch, args);
    // A proof leaves nothing to guess about the width.
    let request =
        &if outcome == Outcome::Safe { request.allow(Rule::IndexWidth) } else { *request };
    let is_settled = !log::log_enabled!(Level::Warn) && planner.fits(kernel, request);
    let has_work = is_settled || judge(planner, kernel, request, site)?;
    if matches!(outcome, Outcome::Wraps(_)) {
        indices::explain(planner, kernel, launch, args, site)?;
    }
    if has_work {
        function.prepare(shape.smem.into())?;
    }
    Ok(has_work)
}

#[cold]
fn judge(planner: &LaunchPlanner, kernel: &Kernel, request: &Request, site: Site) -> Result<bool> {
    let report = planner.check(kernel, request);
    match report.verdict() {
        Verdict::Fails => return Err(Error::refused(kernel.name(), site, report.into())),
        Verdict::Empty => return Ok(false),
        // Only an extra target can leave it undecided, and the driver has the last word here.
        Verdict::Unknown => log::warn!("`{}` at {site}: {report}", kernel.name()),
        _ => {}
    }
    log_all(kernel.name(), site, &report.warnings(), report.unchecked());
    Ok(true)
}

#[inline]
pub(crate) fn record(
    planner: &LaunchPlanner,
    kernel: &Kernel,
    request: &Request,
    site: Site,
) -> Result<()> {
    match hooks::recorder() {
        None => Ok(()),
        Some(recorder) => recorder.write_launch(
            planner.device(),
            std::iter::once(Variant::new(kernel, *request)),
            site,
        ),
    }
}

pub(crate) fn with_driver_residency(
    function: &(impl Function + ?Sized),
    planner: &LaunchPlanner,
    kernel: &Kernel,
    request: &Request,
) -> Result<Kernel> {
    with_residency(planner, kernel, request, |block, smem, cluster| {
        function.prepare(smem)?;
        function.resident_facts(block, smem, cluster)
    })
}

/// A cooperative `kernel` with the driver's count of resident blocks, which also knows what no
/// attribute shows, such as barriers. `count` gets the block, the shared memory and the cluster
/// that the request would get.
#[cold]
pub fn with_residency(
    planner: &LaunchPlanner,
    kernel: &Kernel,
    request: &Request,
    count: impl FnOnce(Dim3, u64, Option<Dim3>) -> Result<Facts>,
) -> Result<Kernel> {
    let mut contract = *kernel.contract();
    contract.cooperative = false;
    let alone = LaunchPlanner::new(planner.device().clone());
    let (block, smem) = match alone.plan(&kernel.with_contract(contract), request) {
        Ok(plan) if !plan.is_empty() => (plan.block(), plan.smem()),
        // What is refused without the residency rule is refused with it.
        _ => return Ok(kernel.clone()),
    };
    let cluster =
        request.cluster.or(kernel.facts().required_cluster).filter(|cluster| cluster.product() > 1);
    let resident = count(block, smem, cluster)?;
    let mut facts = *kernel.facts();
    (facts.blocks_per_sm, facts.resident_clusters) =
        (resident.blocks_per_sm, resident.resident_clusters);
    Ok(kernel.with_facts(facts))
}
