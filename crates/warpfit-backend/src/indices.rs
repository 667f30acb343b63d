//! Asks the core whether an index of a launch wraps, once its arguments are there.

use warpfit_core::reading::Outcome;
use warpfit_core::{Dim3, Kernel, LaunchPlanner, RuleSet};

use crate::values::{self, RawArgs};
use crate::wrap::Site;
use crate::{Error, Result, doubts};

/// What a launch covers, and the rules that it switches off.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub grid: Dim3,
    pub block: Dim3,
    pub allowed: RuleSet,
}

impl From<&warpfit_core::Plan> for Extent {
    #[inline(always)]
    fn from(plan: &warpfit_core::Plan) -> Self {
        Self { grid: plan.grid(), block: plan.block(), allowed: plan.allowed() }
    }
}

#[inline(always)]
pub(crate) fn outcome<'a>(kernel: &Kernel, launch: Extent, args: &impl RawArgs<'a>) -> Outcome {
    let Some(reading) = kernel.reading() else { return Outcome::Unknown };
    kernel.overflow_at_launch(launch.grid, launch.block, launch.allowed, &values::of(reading, args))
}

/// Refuses a launch that wraps, and logs one that may. Returns whether it is proved safe.
#[inline(always)]
pub(crate) fn judge<'a>(
    planner: &LaunchPlanner,
    kernel: &Kernel,
    launch: Extent,
    args: &impl RawArgs<'a>,
    site: Site,
) -> Result<bool> {
    match outcome(kernel, launch, args) {
        Outcome::Wraps(_) => explain(planner, kernel, launch, args, site).map(|()| false),
        outcome => Ok(outcome == Outcome::Safe),
    }
}

#[cold]
pub(crate) fn explain<'a>(
    planner: &LaunchPlanner,
    kernel: &Kernel,
    Extent { grid, block, allowed }: Extent,
    args: &impl RawArgs<'a>,
    site: Site,
) -> Result<()> {
    let Some(reading) = kernel.reading() else { return Ok(()) };
    let warning = planner
        .judge_launch(kernel, grid, block, allowed, &values::of(reading, args))
        .map_err(|report| Error::refused(kernel.name(), site, (*report).into()))?;
    warning.iter().for_each(|warning| doubts::log_warning(kernel.name(), site, warning));
    Ok(())
}
