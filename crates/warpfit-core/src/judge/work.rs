//! The rules on the work, over all slices.

use super::{Breach, Case, Fault, Shape};
use crate::dim::{AXES, each_axis, saturate, times};
use crate::{Axis, Dim3, IndexWidth, Indexing, Mapping, Rule};

impl Case<'_> {
    /// The rules on the logical grid, which slices do not cure.
    #[inline(always)]
    pub(crate) fn work_faults(&self, shape: &Shape, grid: Dim3, report: &mut impl FnMut(Fault)) {
        if grid.has_zero()
            && let Some(axis) = AXES.into_iter().find(|&axis| grid[axis] == 0)
            && self.enforces(Rule::EmptyGrid)
        {
            report(Breach::EmptyGrid(axis).with(0_u64, 1_u64));
        }
        each_axis!(|axis| self.axis_work_faults(shape, grid[axis], axis, report));
        if self.contract.no_bounds_check {
            each_axis!(|axis| self.overrun_faults(shape, grid[axis], axis, report));
        }
        if let Some((row_len, width)) = self.request.row_len.zip(self.contract.index_width)
            && self.enforces(Rule::IndexWidth)
        {
            Breach::RowLength.if_above(row_len, width.max_index(), report);
        }
        if self.contract.rewritten || self.facts.max_logical_grid.is_some() {
            self.twin_faults(shape, grid, report);
        }
    }

    #[inline(always)]
    fn axis_work_faults(
        &self,
        shape: &Shape,
        blocks: u64,
        axis: Axis,
        report: &mut impl FnMut(Fault),
    ) {
        let cluster = self.cluster_along(axis);
        if cluster != 1 && !blocks.is_multiple_of(cluster) {
            report(Breach::ClusterRemainder(axis).with(blocks, cluster));
        }
        let strides = self.indexing(axis) == Indexing::Stride;
        let covered = u128::from(blocks) * u128::from(shape.tile[axis]);
        let items = self.request.items.map(|items| items[axis]);
        if let Some(items) = items
            && u128::from(items) > covered
            && !(strides && covered > 0)
            && !self.request.is_empty()
        {
            report(Breach::Coverage(axis).with(items, covered));
        }
        let Some(max_index) = self.contract.index_width.map(IndexWidth::max_index) else { return };
        match items {
            _ if !self.enforces(Rule::IndexWidth) => {}
            Some(items) if items > max_index => {
                report(Breach::ItemCount(axis).with(items, max_index))
            }
            _ if strides => {}
            _ => Breach::PaddedIndex(axis).if_above(covered.saturating_sub(1), max_index, report),
        }
    }

    /// The limits of code that was not written for a grid beyond the hardware's.
    fn twin_faults(&self, shape: &Shape, grid: Dim3, report: &mut impl FnMut(Fault)) {
        if let Some(most) = self.facts.max_logical_grid {
            for axis in AXES.into_iter().filter(|&axis| self.indexing(axis) == Indexing::Offset) {
                Breach::LogicalGrid(axis).if_above(grid[axis], most[axis], report);
            }
        }
        if let Some(max_index) = self.twin_max_index() {
            let threads = times(grid.product(), self.numbered_threads(shape));
            Breach::FlatIndex.if_above(
                threads.max(self.twin_items(shape, grid)),
                max_index,
                report,
            );
        }
    }

    fn twin_max_index(&self) -> Option<u64> {
        let width = self.contract.index_width.unwrap_or(IndexWidth::I32);
        (self.contract.rewritten && self.enforces(Rule::IndexWidth)).then(|| width.max_index())
    }

    /// The threads of a block that a twin's index counts. Blocks that take whole rows number none
    /// across the grid, and a stated width is then held to the rows' elements alone.
    fn numbered_threads(&self, shape: &Shape) -> u128 {
        let is_per_thread = |axis| matches!(self.mapping(axis), Mapping::PerThread(_));
        let takes_rows = self.request.row_len.is_some() && !AXES.into_iter().any(is_per_thread);
        if takes_rows && self.contract.index_width.is_some() { 1 } else { shape.threads }
    }

    /// A strided grid only hints at its work. With no width either, that is too little to refuse on.
    fn guesses_strided_work(&self) -> bool {
        self.request.items.is_none() && self.contract.index_width.is_none()
    }

    /// The items of all axes and rows, however they are written.
    fn twin_items(&self, shape: &Shape, grid: Dim3) -> u128 {
        let along = |axis| match self.indexing(axis) {
            Indexing::Stride if self.guesses_strided_work() => {
                u128::from(grid[axis]) * u128::from(shape.tile[axis])
            }
            _ => self.work(shape, axis),
        };
        AXES.into_iter().map(along).fold(self.row_len().into(), times)
    }

    /// The most blocks that a twin may have over all slices, for `plan` to solve.
    pub(crate) fn twin_budget(&self, shape: &Shape) -> Option<u64> {
        let max_index = self.twin_max_index()?;
        let items = times(shape.tile.product(), self.row_len().into());
        let weight =
            self.numbered_threads(shape).max(if self.guesses_strided_work() { items } else { 0 });
        Some(max_index / saturate(weight).max(1))
    }

    /// The elements of one item.
    #[inline(always)]
    pub(super) fn row_len(&self) -> u64 {
        self.request.row_len.unwrap_or(1).max(1)
    }

    /// A grid with no items may be all that bounds its kernel, so a repair must add no thread.
    pub(crate) fn added_thread_faults(
        &self,
        shape: &Shape,
        grid: Dim3,
        report: &mut impl FnMut(Fault),
    ) {
        for axis in AXES.into_iter().filter(|&axis| self.indexing(axis) != Indexing::Stride) {
            self.overrun_faults(shape, grid[axis], axis, report);
        }
    }

    #[inline(never)]
    fn overrun_faults(
        &self,
        shape: &Shape,
        blocks: u64,
        axis: Axis,
        report: &mut impl FnMut(Fault),
    ) {
        let (strides, tile) =
            (self.indexing(axis) == Indexing::Stride, u128::from(shape.tile[axis]));
        // All that is known of a strided grid's work is that it is whole tiles.
        let work = match self.request.items {
            None if strides => self.written_tile(shape, axis).into(),
            _ => self.work(shape, axis),
        };
        let reached = tile * if strides { work.div_ceil(tile) } else { blocks.into() };
        if reached > work && !self.request.is_empty() {
            report(Breach::Overrun(axis).with(reached, work));
        }
    }
}
