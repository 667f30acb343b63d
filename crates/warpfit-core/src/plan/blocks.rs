//! The blocks that a contract allows, in the order in which they are tried.

use crate::dim::{gcd, round_down, round_up, saturate};
use crate::judge::{Case, Shape};
use crate::{Axis, BlockRule, Dim3, Mapping, RequiredBlock};

impl Case<'_> {
    /// The axis along which a stated block may shrink, if it may.
    pub(crate) fn flexible_axis(&self, block: Dim3) -> Option<Axis> {
        if self.contract.block == BlockRule::Fixed {
            return None;
        }
        let axis = self.contract.block_axis.or((block.y == 1 && block.z == 1).then_some(Axis::X))?;
        let rows_take_items = self.contract.mapping.contains(&Mapping::PerBlockRow);
        let is_mapped = self.mapping(axis) != Mapping::Unstated || rows_take_items;
        (is_mapped || self.request.grid.is_none()).then_some(axis)
    }

    /// `block` and every smaller one along `axis` that is whole warps, largest first. Those above
    /// the device's limit are skipped.
    pub(crate) fn whole_warp_shapes(&self, block: Dim3, axis: Axis) -> impl Iterator<Item = Shape> {
        let across = saturate(block.with(axis, 1).product()).max(1);
        let step = self.lanes / gcd(self.lanes, across);
        let longest = block[axis].min(self.limits.max_threads_per_block / across);
        (1..=longest / step).rev().map(move |steps| self.shape(block.with(axis, steps * step)))
    }

    /// The blocks for a request that leaves the choice open: the preferred one, then the smaller
    /// ones, then the larger ones.
    pub(super) fn open_shapes(&self) -> impl Iterator<Item = Shape> {
        let axis = self.contract.block_axis.unwrap_or(Axis::X);
        let along = move |threads| Dim3::ONE.with(axis, threads);
        let most = self.most_threads(axis);
        let (first, largest) = match self.facts.required_block {
            RequiredBlock::Exactly(required) => (required, 0),
            _ if most < self.lanes && self.contract.block == BlockRule::Fixed => {
                (along(most.max(1)), 0)
            }
            _ => {
                let largest = round_down(most, self.lanes).min(self.row_bound()).max(self.lanes);
                (along(self.preferred_threads(axis, largest)), largest)
            }
        };
        let warps = first[axis].min(largest) / self.lanes;
        let others = (1..warps).rev().chain(warps + 1..=largest / self.lanes);
        std::iter::once(first)
            .chain(others.map(move |warps| along(warps * self.lanes)))
            .map(|block| self.shape(block))
    }

    fn most_threads(&self, axis: Axis) -> u64 {
        let by_device = self.limits.max_threads_per_block.min(self.limits.max_block[axis]);
        by_device.min(self.facts.max_threads.unwrap_or(u64::MAX))
    }

    /// The row, rounded up to a legal block.
    fn row_bound(&self) -> u64 {
        let Some(row_len) = self.request.row_len else { return u64::MAX };
        let whole_warps = round_up(row_len.max(1), self.lanes);
        match self.contract.block {
            BlockRule::Fixed | BlockRule::AnyWarps => whole_warps,
            _ => (whole_warps / self.lanes)
                .checked_next_power_of_two()
                .map_or(u64::MAX, |warps| warps.saturating_mul(self.lanes)),
        }
    }
}
