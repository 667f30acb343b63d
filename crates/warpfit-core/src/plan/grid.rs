//! Fits a grid to a block: reduces strided axes, then slices offset axes.

use crate::dim::{AXES, lcm, round_down, saturate};
use crate::judge::{Case, Ceiling, Shape};
use crate::{Axis, Dim3, GridPolicy, IndexWidth, Indexing, Rule, occupancy};

/// `always` gives each block at least this many tiles, which saves the time to issue blocks.
const TILES_PER_BLOCK: u64 = 16;
/// Beyond that it keeps up to this many times the resident blocks, so that they balance the load.
const MOST_WAVES: u64 = 64;

/// A grid as far as it could be fitted. The rules then judge it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    /// The logical grid.
    pub grid: Dim3,
    /// The grid of a full slice.
    pub slice: Dim3,
    pub grid_causes: [Option<Rule>; 3],
    pub slice_cause: Option<Rule>,
}

impl Layout {
    #[inline]
    pub fn whole(grid: Dim3) -> Self {
        Self { grid, slice: grid, grid_causes: [None; 3], slice_cause: None }
    }

    #[inline]
    pub fn launch_count(&self) -> u128 {
        match self.slice_cause {
            None => 1,
            Some(_) => Dim3::from_fn(|axis| self.grid[axis].div_ceil(self.slice[axis])).product(),
        }
    }
}

/// The most blocks that some rule allows, and that rule.
pub(crate) type Cap = (u64, Rule);

fn cap_of(ceiling: Ceiling) -> Cap {
    (ceiling.most_blocks(), ceiling.breach.rule())
}

impl Case<'_> {
    /// Caps and slices are multiples of this.
    pub(crate) fn unit(&self, axis: Axis) -> u64 {
        match self.cluster_along(axis) {
            1 => self.contract.granule[axis],
            cluster => lcm(self.contract.granule[axis], cluster),
        }
    }

    pub(crate) fn axis_cap(&self, shape: &Shape, axis: Axis) -> Cap {
        let caps = self.axis_ceilings(shape, axis).into_iter().flatten().map(cap_of);
        caps.fold((u64::MAX, Rule::GridDim), Cap::min)
    }

    /// The most blocks in one launch.
    fn total_cap(&self, shape: &Shape) -> Option<Cap> {
        // Without the SM count all that is certain is one SM's share, and that is no repair.
        let residency = self.residency(shape).filter(|_| self.limits.sm_count.is_some());
        let resident = residency.map(|residency| (residency.certain, Rule::Residency));
        let ceilings = self.thread_ceiling(shape).into_iter().chain(self.launcher_ceiling());
        ceilings.map(cap_of).chain(resident).min()
    }

    pub(super) fn can_slice(&self, axis: Axis) -> bool {
        self.indexing(axis) == Indexing::Offset && !self.contract.cooperative
    }

    pub(super) fn fit_grid(&self, shape: &Shape, grid: Dim3, max_launches: u64) -> Layout {
        let mut layout = Layout::whole(grid);
        // No repair cures a zero axis, and the arithmetic below would divide by it.
        if self.request.policy == GridPolicy::Never || grid.has_zero() {
            return layout;
        }
        for axis in AXES.into_iter().filter(|&axis| self.indexing(axis) != Indexing::Direct) {
            let (most, rule) = self.axis_cap(shape, axis);
            if grid[axis] > most {
                self.lower(&mut layout, shape, axis, (most, rule));
            } else if self.indexing(axis) == Indexing::Stride
                && !grid[axis].is_multiple_of(self.cluster_along(axis))
            {
                self.lower(&mut layout, shape, axis, (grid[axis], Rule::Cluster));
            }
        }
        if let Some(budget) = self.twin_budget(shape) {
            for axis in AXES.into_iter().filter(|&axis| self.indexing(axis) == Indexing::Stride) {
                if layout.grid.product() > budget.into() {
                    let share = budget / saturate(layout.grid.with(axis, 1).product());
                    let cap = (share.max(self.unit(axis)), Rule::IndexWidth);
                    self.lower(&mut layout, shape, axis, cap);
                }
            }
        }
        if let Some((budget, rule)) = self.total_cap(shape) {
            let before = layout.slice;
            for indexing in [Indexing::Stride, Indexing::Offset] {
                for axis in AXES.into_iter().filter(|&axis| self.indexing(axis) == indexing) {
                    if layout.slice.product() > budget.into() {
                        let share = budget / saturate(layout.slice.with(axis, 1).product());
                        self.lower(&mut layout, shape, axis, (share.max(self.unit(axis)), rule));
                    }
                }
            }
            if layout.launch_count() > max_launches.into() {
                self.rebalance_slices(&mut layout, before, budget, max_launches);
            }
        }
        if self.request.policy != GridPolicy::OverflowOnly {
            self.follow_policy(&mut layout, shape);
        }
        layout
    }

    /// Lowers one axis to at most the cap, in whole units, if the contract allows that.
    fn lower(&self, layout: &mut Layout, shape: &Shape, axis: Axis, (most, rule): Cap) {
        let (unit, strides) = (self.unit(axis), self.indexing(axis) == Indexing::Stride);
        let mut most = most.min(layout.slice[axis]);
        if strides && self.contract.index_width != Some(IndexWidth::U64) {
            // The stride must fit an int, in threads and where possible in items.
            let below_2p31 = |per_block: u64| IndexWidth::I32.max_index() / per_block;
            most =
                most.min(below_2p31(shape.block[axis])).min(below_2p31(shape.tile[axis]).max(unit));
        } else if strides {
            // Even a 64-bit loop often multiplies its step in 32 bits.
            most = most.min((IndexWidth::U32.max_index() / shape.tile[axis]).max(unit));
        }
        let lowered = round_down(most, unit);
        if lowered == 0 || lowered == layout.slice[axis] {
            return;
        }
        if strides {
            (layout.grid[axis], layout.slice[axis]) = (lowered, lowered);
            layout.grid_causes[axis as usize].get_or_insert(rule);
        } else if self.can_slice(axis) {
            layout.slice[axis] = lowered;
            layout.slice_cause.get_or_insert(rule);
        }
    }

    fn follow_policy(&self, layout: &mut Layout, shape: &Shape) {
        let Some(sm_count) = self.limits.sm_count else { return };
        let per_sm =
            occupancy::occupancy(self.limits, self.facts, shape.threads, shape.smem).blocks_per_sm;
        let resident = sm_count.saturating_mul(per_sm.max(1));
        for axis in AXES.into_iter().filter(|&axis| self.indexing(axis) == Indexing::Stride) {
            let (blocks, unit) = (layout.slice[axis], self.unit(axis));
            let most = if self.request.policy == GridPolicy::Fill {
                resident / saturate(layout.slice.with(axis, 1).product())
            } else {
                let wanted =
                    (blocks / TILES_PER_BLOCK).clamp(resident, resident.saturating_mul(MOST_WAVES));
                let whole_waves =
                    [lcm(resident, unit), resident].into_iter().find(|&wave| wave <= blocks);
                whole_waves.map_or(blocks, |wave| round_down(wanted.max(wave), wave))
            };
            if most < blocks {
                self.lower(layout, shape, axis, (most.max(unit), Rule::Residency));
            }
        }
    }
}
