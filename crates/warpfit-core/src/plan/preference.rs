//! Which block is fast. Nothing here affects what is legal; docs/performance.md measures it.

use crate::dim::saturate;
use crate::judge::Case;
use crate::{Axis, Dim3, occupancy};

/// Smaller blocks cannot be issued as fast as they finish; larger ones idle while they drain.
const ELEMENTWISE_THREADS: u64 = 256;
const ROW_ELEMENTS_PER_THREAD: u64 = 16;
/// Stands in for the SM count of an architecture.
const TYPICAL_SM_COUNT: u64 = 128;

impl Case<'_> {
    /// A power of two of warps, of at most `largest` threads.
    pub(super) fn preferred_threads(&self, axis: Axis, largest: u64) -> u64 {
        let target = match self.request.row_len {
            Some(row_len) => self.row_threads(row_len),
            None => self.elementwise_threads(axis),
        };
        let in_pow2_warps = |threads: u64| self.lanes << (threads / self.lanes).max(1).ilog2();
        let target = in_pow2_warps(target.min(largest));
        let resident = |threads: u64| {
            let shape = self.shape(Dim3::ONE.with(axis, threads));
            occupancy::occupancy(self.limits, self.facts, shape.threads, shape.smem)
        };
        // Shared memory that is the same for any block can leave an SM with few warps.
        let (mut best, mut occupancy) = (target, resident(target));
        while occupancy.limited_by == crate::Resource::SharedMemory && best * 2 <= largest {
            let doubled = resident(best * 2);
            if doubled.warps_per_sm <= occupancy.warps_per_sm {
                break;
            }
            (best, occupancy) = (best * 2, doubled);
        }
        best
    }

    fn elementwise_threads(&self, axis: Axis) -> u64 {
        let one_thread = self.shape(Dim3::ONE);
        match self.request.items {
            Some(items) if self.tile_follows_block(axis) => {
                let needed = items[axis].div_ceil(one_thread.tile[axis]);
                needed.min(ELEMENTWISE_THREADS).next_power_of_two()
            }
            _ => ELEMENTWISE_THREADS,
        }
    }

    fn row_threads(&self, row_len: u64) -> u64 {
        let rows =
            self.grid_for(&self.shape(Dim3::ONE)).map_or(1, |grid| saturate(grid.product())).max(1);
        let sm_count = self.limits.sm_count.unwrap_or(TYPICAL_SM_COUNT);
        let to_fill = sm_count.saturating_mul(self.limits.max_threads_per_sm) / rows;
        (row_len / ROW_ELEMENTS_PER_THREAD).max(to_fill).max(64)
    }
}
