//! A report or a plan as plain numbers, which cost no allocation.

use std::ffi::c_int;

use warpfit_core::{Contract, Kernel, Plan, Report, Request, Verdict};

use crate::abi::{Outcome, Triple, flag, verdict};
use crate::boundary::{guard, null, read};
use crate::request::bits;

#[inline]
pub fn code(verdict: Verdict) -> c_int {
    match verdict {
        Verdict::Fits => verdict::FITS,
        Verdict::Repaired => verdict::REPAIRED,
        Verdict::Empty => verdict::EMPTY,
        Verdict::Fails => verdict::FAILS,
        _ => verdict::UNKNOWN,
    }
}

#[inline]
fn flag_if(flag: u64, condition: bool) -> u64 {
    if condition { flag } else { 0 }
}

impl Outcome {
    /// `runs_here` says whether the planner's own device takes the launch.
    pub fn of_check(report: &Report, runs_here: bool, kernel: &Kernel, request: &Request) -> Self {
        let is_silent = code(report.verdict()) >= 0 && report.warnings().is_empty();
        let mut outcome = Self {
            flags: flag_if(flag::SILENT, is_silent),
            unchecked: bits(report.unchecked()),
            ..Self::default()
        };
        let (true, Some(grid), Some(block)) = (runs_here, report.grid(), report.block()) else {
            return outcome;
        };
        let cluster = request.cluster.or(kernel.facts().required_cluster);
        // Every rule and every warning is then an upper bound on the grid and the shared memory.
        let covers_smaller = is_silent
            && *kernel.contract() == Contract::new()
            && cluster.is_none()
            && request.items.is_none();
        outcome.flags |= flag_if(flag::COVERS_SMALLER, covers_smaller)
            | flag_if(flag::COOPERATIVE, kernel.contract().cooperative);
        Self {
            launch_count: 1,
            grid: grid.into(),
            slice_grid: grid.into(),
            block: block.into(),
            smem: report.smem(),
            cluster: cluster.filter(|cluster| cluster.product() > 1).map_or([0; 3], Into::into),
            ..outcome
        }
    }

    /// A plan's figures, with nothing to launch.
    #[inline]
    pub fn of_outline<Stage>(plan: &Plan<Stage>) -> Self {
        Self {
            variant: plan.variant() as u64,
            grid: plan.grid().into(),
            block: plan.block().into(),
            smem: plan.smem(),
            num_warps: plan.num_warps(),
            unchecked: bits(plan.unchecked()),
            ..Self::default()
        }
    }

    #[inline]
    pub fn of_plan(plan: &Plan) -> Self {
        let mut outcome = Self::of_outline(plan);
        outcome.flags = flag_if(flag::SILENT, !plan.has_warnings());
        if let Some(first) = plan.launches().next() {
            outcome.flags |= flag_if(flag::COOPERATIVE, first.cooperative);
            outcome.launch_count = plan.launch_count();
            outcome.slice_grid = first.grid.into();
            outcome.cluster = first.cluster.map_or([0; 3], Into::into);
        }
        outcome
    }

    /// The grid and the offset of a launch. x varies fastest, as in `Plan::launches`.
    fn slice(&self, index: u64) -> Option<(Triple, Triple)> {
        let mut rest = (index < self.launch_count).then_some(index)?;
        let (mut grid, mut offset) = ([0; 3], [0; 3]);
        for axis in 0..3 {
            let (whole, full) = (self.grid[axis], self.slice_grid[axis]);
            let count = (full != 0).then(|| whole.div_ceil(full))?;
            offset[axis] = rest.checked_rem(count)? * full;
            grid[axis] = full.min(whole - offset[axis]);
            rest /= count;
        }
        (rest == 0).then_some((grid, offset))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_slice(
    outcome: *const Outcome,
    index: u64,
    grid: *mut Triple,
    offset: *mut Triple,
) -> c_int {
    // SAFETY: the pointers are as the header says.
    unsafe {
        guard(std::ptr::null_mut(), verdict::ERROR, |_| {
            if grid.is_null() || offset.is_null() {
                return Err(null("the grid or the offset"));
            }
            let Some(slice) = read(outcome)?.slice(index) else { return Ok(verdict::ERROR) };
            grid.write_unaligned(slice.0);
            offset.write_unaligned(slice.1);
            Ok(0)
        })
    }
}
