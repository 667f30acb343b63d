//! The rules on the grid of one launch.

use super::{Breach, Case, Fault, Shape};
use crate::dim::{each_axis, saturate, times};
use crate::{Axis, Dim3, Grouped, Indexing, Rule, occupancy};

/// A limit on one launch, of the form `blocks × weight + base <= limit`. `check` tests it and
/// `plan` solves it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ceiling {
    pub breach: Breach,
    weight: u128,
    base: u128,
    limit: u64,
}

impl Ceiling {
    #[inline(always)]
    pub fn new(breach: Breach, weight: impl Into<u128>, limit: u64) -> Self {
        Self { breach, weight: weight.into(), base: 0, limit }
    }

    #[inline(always)]
    fn test(ceiling: Option<Self>, blocks: u128, report: &mut impl FnMut(Fault)) {
        if let Some(Self { breach, weight, base, limit }) = ceiling {
            breach.if_above(times(blocks, weight).saturating_add(base), limit, report);
        }
    }

    pub fn most_blocks(self) -> u64 {
        self.limit.saturating_sub(saturate(self.base)) / saturate(self.weight).max(1)
    }
}

/// What is known of the blocks that a cooperative launch may have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Residency {
    pub certain: u64,
    pub at_most: Option<u64>,
}

impl Case<'_> {
    #[inline(always)]
    pub(crate) fn grid_faults(&self, shape: &Shape, grid: Dim3, report: &mut impl FnMut(Fault)) {
        self.launch_faults(shape, grid, report);
        self.work_faults(shape, grid, report);
    }

    /// The limits on a single launch, which a cap or slices can cure.
    #[inline(always)]
    pub(crate) fn launch_faults(&self, shape: &Shape, grid: Dim3, report: &mut impl FnMut(Fault)) {
        each_axis!(|axis| {
            let [by_grid, by_threads, by_index] = self.axis_ceilings(shape, axis);
            Ceiling::test(by_grid, grid[axis].into(), report);
            Ceiling::test(by_threads, grid[axis].into(), report);
            Ceiling::test(by_index, grid[axis].into(), report);
        });
        Ceiling::test(self.thread_ceiling(shape), grid.product(), report);
        self.launcher_faults(grid, report);
        if let Some(at_most) = self.residency(shape).and_then(|residency| residency.at_most) {
            Breach::Residency.if_above(grid.product(), at_most, report);
        }
    }

    #[inline(always)]
    pub(crate) fn axis_ceilings(&self, shape: &Shape, axis: Axis) -> [Option<Ceiling>; 3] {
        let by_grid = Ceiling::new(Breach::GridDim(axis), 1_u64, self.limits.max_grid[axis]);
        let by_threads = (self.limits.max_threads_per_axis)
            .map(|limit| Ceiling::new(Breach::ThreadsPerAxis(axis), shape.block[axis], limit));
        let by_index = match (self.indexing(axis), self.contract.index_width) {
            // The loop's last increment must not wrap.
            (Indexing::Stride, Some(width)) if self.enforces(Rule::IndexWidth) => Some(Ceiling {
                base: self.work(shape, axis).saturating_sub(1),
                ..Ceiling::new(Breach::StrideIndex(axis), shape.tile[axis], width.max_index())
            }),
            _ => None,
        };
        [Some(by_grid), by_threads, by_index]
    }

    #[inline(always)]
    pub(crate) fn thread_ceiling(&self, shape: &Shape) -> Option<Ceiling> {
        let limit = self.limits.max_threads_per_launch?;
        let is_enforced = self.enforces(Rule::ThreadsPerLaunch);
        is_enforced.then(|| Ceiling::new(Breach::ThreadsPerLaunch, shape.threads, limit))
    }

    /// Whether the resident blocks of an SM follow from the facts. Every kernel has registers,
    /// but many have no static shared memory, so that is only listed as unchecked.
    #[inline(always)]
    pub(crate) fn knows_occupancy(&self) -> bool {
        let facts = self.facts;
        facts.blocks_per_sm.is_some() || facts.registers.is_some()
    }

    #[inline(always)]
    pub(crate) fn residency(&self, shape: &Shape) -> Option<Residency> {
        let is_cooperative =
            self.contract.cooperative && self.limits.cooperative_threads_per_sm != 0;
        is_cooperative.then(|| self.cooperative_residency(shape))
    }

    fn cooperative_residency(&self, shape: &Shape) -> Residency {
        let per_sm =
            occupancy::cooperative_blocks(self.limits, self.facts, shape.threads, shape.smem);
        let sm_count = self.limits.sm_count;
        let mut at_most =
            sm_count.map(|count| count.saturating_mul(per_sm)).or((per_sm == 0).then_some(0));
        let certain_per_sm = if self.knows_occupancy() { per_sm } else { per_sm.min(1) };
        let mut certain = sm_count.unwrap_or(1).saturating_mul(certain_per_sm);
        if let Some(cluster) = self.cluster().map(|cluster| saturate(cluster.product())) {
            // A cluster must sit within one group of SMs, and only the driver knows the groups.
            certain = self.facts.resident_clusters.unwrap_or(1).saturating_mul(cluster);
            if self.facts.resident_clusters.is_some() {
                at_most = Some(at_most.unwrap_or(u64::MAX).min(certain));
            }
        }
        Residency { certain: certain.min(at_most.unwrap_or(u64::MAX)), at_most }
    }

    /// Why it cannot be decided that a cooperative grid is resident, if it cannot.
    #[inline(always)]
    pub(crate) fn undecided_residency(&self, shape: &Shape, grid: Dim3) -> Option<Box<str>> {
        self.doubt(self.residency(shape)?, grid.product())
    }

    fn doubt(&self, Residency { certain, at_most }: Residency, blocks: u128) -> Option<Box<str>> {
        if blocks <= certain.into() || at_most.is_some_and(|most| blocks > most.into()) {
            return None;
        }
        let missing = if self.limits.sm_count.is_none() {
            "the SM count: name a product and not an architecture"
        } else if self.cluster().is_some() {
            "the driver's count of resident clusters"
        } else {
            "the kernel's block and registers, or its blocks per SM"
        };
        let (blocks, certain) = (Grouped(blocks), Grouped(certain));
        let device = self.device;
        Some(format!("{blocks} blocks must be resident at once, but on {device} only {certain} are certain to be; deciding needs {missing}").into())
    }
}
