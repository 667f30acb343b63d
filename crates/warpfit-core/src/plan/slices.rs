//! The exhaustive search for slices, for when shrinking one axis at a time leaves too many.

use super::grid::Layout;
use crate::dim::{AXES, round_down, round_up, saturate};
use crate::judge::Case;
use crate::{Axis, Dim3};

impl Case<'_> {
    /// Looks for slices of at most `largest` and `budget` blocks that number at most `max_launches`.
    #[cold]
    pub(super) fn rebalance_slices(
        &self,
        layout: &mut Layout,
        largest: Dim3,
        budget: u64,
        max_launches: u64,
    ) {
        if layout.grid.product() > u128::from(budget) * u128::from(max_launches) {
            return;
        }
        let axes: Vec<_> = AXES.into_iter().filter(|&axis| self.can_slice(axis)).collect();
        let start = axes.iter().fold(layout.slice, |slice, &axis| slice.with(axis, largest[axis]));
        if let Some(slice) = self.search_slices(layout.grid, start, &axes, budget, max_launches) {
            layout.slice = slice;
        }
    }

    fn search_slices(
        &self,
        grid: Dim3,
        mut slice: Dim3,
        axes: &[Axis],
        budget: u64,
        launches: u64,
    ) -> Option<Dim3> {
        let (&axis, rest) = axes.split_first()?;
        let unit = self.unit(axis);
        if rest.is_empty() {
            let share = budget / saturate(slice.with(axis, 1).product());
            if slice[axis] > share {
                slice[axis] = round_down(share, unit);
            }
            return (slice[axis] != 0 && grid[axis].div_ceil(slice[axis]) <= launches)
                .then_some(slice);
        }
        // Each count of slices along this axis is tried once, with the smallest slice that gives it.
        while slice[axis] != 0 {
            let count = grid[axis].div_ceil(slice[axis]);
            if count > launches {
                break;
            }
            slice[axis] = slice[axis].min(round_up(grid[axis].div_ceil(count), unit));
            if let Some(found) = self.search_slices(grid, slice, rest, budget, launches / count) {
                return Some(found);
            }
            slice[axis] = round_down(slice[axis] - 1, unit);
        }
        None
    }
}
