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

    /// Whether a block that the planner picks may end in a partial warp.
    fn takes_partial_warps(&self) -> bool {
        let contract = self.contract;
        let is_allowed = matches!(contract.block, BlockRule::Any | BlockRule::Pow2Threads)
            || contract.block_sizes.is_stated();
        is_allowed && !self.counts_warps()
    }

    /// `block` and every smaller one along `axis`, largest first: whole warps, unless the contract
    /// takes others. Those above the device's limit are skipped.
    pub(crate) fn smaller_shapes(&self, block: Dim3, axis: Axis) -> impl Iterator<Item = Shape> {
        let across = saturate(block.with(axis, 1).product()).max(1);
        let step =
            if self.takes_partial_warps() { 1 } else { self.lanes / gcd(self.lanes, across) };
        let longest = block[axis].min(self.limits.max_threads_per_block / across);
        (1..=longest / step).rev().map(move |steps| self.shape(block.with(axis, steps * step)))
    }

    /// The blocks for a request that leaves the choice open: the preferred one, then the smaller
    /// ones, then the larger ones, and last those that are not whole warps.
    pub(super) fn open_shapes(&self) -> impl Iterator<Item = Shape> {
        let axis = self.contract.block_axis.unwrap_or(Axis::X);
        let along = move |threads| Dim3::ONE.with(axis, threads);
        let (most, listed) = (self.most_threads(axis), &self.contract.block_sizes);
        let bound = most.min(self.row_bound());
        let largest = round_down(bound, self.lanes).max(self.lanes);
        let preferred =
            || self.under(self.contract, &self.coarse_request()).preferred_threads(axis, largest);
        let largest_odd = if self.takes_partial_warps() { bound } else { 0 };
        let (first, largest, largest_odd) = match self.facts.required_block {
            RequiredBlock::Exactly(required) => (required, 0, 0),
            _ if listed.is_stated() => (along(listed.nearest(preferred())), 0, most),
            _ if most < self.lanes && self.contract.block == BlockRule::Fixed => {
                (along(most.max(1)), 0, 0)
            }
            _ => (along(preferred()), largest, largest_odd),
        };
        let warps = first[axis].min(largest) / self.lanes;
        let others = (1..warps).rev().chain(warps + 1..=largest / self.lanes);
        let odd = (1..=largest_odd).rev().filter(move |&threads| match listed.is_stated() {
            true => listed.contains(threads.into()),
            false => !threads.is_multiple_of(self.lanes),
        });
        std::iter::once(first)
            .chain(others.map(move |warps| warps * self.lanes).chain(odd).map(along))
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
            BlockRule::Fixed | BlockRule::AnyWarps | BlockRule::Any => whole_warps,
            _ => (whole_warps / self.lanes)
                .checked_next_power_of_two()
                .map_or(u64::MAX, |warps| warps.saturating_mul(self.lanes)),
        }
    }
}
