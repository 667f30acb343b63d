//! Which block is fast. Nothing here affects what is legal; docs/performance.md measures it.

use crate::dim::saturate;
use crate::judge::Case;
use crate::{Axis, Dim3, Resource, occupancy};

/// Smaller blocks finish faster than they can be issued; larger ones idle while they drain.
const ELEMENTWISE_THREADS: u64 = 256;
/// Work of up to this many times the resident threads is likely to be in cache, where blocks
/// finish so fast that it pays to issue half as many.
const CACHED_WAVES: u64 = 32;
/// A thread gets this many to twice as many elements of a row: enough loads in flight, and few
/// enough rows in flight for a second pass to hit cache.
const ROW_ELEMENTS_PER_THREAD: u64 = 12;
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
        // Half a wave would leave the other half idle.
        let target = in_pow2_warps(target.max(self.real_lanes()).min(largest));
        let resident = |threads: u64| {
            let shape = self.shape(Dim3::ONE.with(axis, threads));
            occupancy::occupancy(self.limits, self.facts, shape.threads, shape.smem)
        };
        let (mut best, mut occupancy) = (target, resident(target));
        loop {
            let (next, gain) = match occupancy.limited_by {
                // Shared memory that is the same for any block can leave an SM with few warps.
                Resource::SharedMemory => (best * 2, 0),
                // So can a large block that does not divide an SM's warps or registers.
                _ if best > ELEMENTWISE_THREADS && self.fills_the_device(best, axis) => {
                    (best / 2, occupancy.warps_per_sm / 4)
                }
                _ => return best,
            };
            let then = resident(next);
            if !(self.lanes..=largest).contains(&next)
                || then.warps_per_sm <= occupancy.warps_per_sm + gain
            {
                return best;
            }
            (best, occupancy) = (next, then);
        }
    }

    fn fills_the_device(&self, threads: u64, axis: Axis) -> bool {
        let grid = self.grid_for(&self.shape(Dim3::ONE.with(axis, threads)));
        grid.is_some_and(|grid| {
            grid.product().saturating_mul(threads.into()) >= self.resident_threads().into()
        })
    }

    #[inline]
    pub(crate) fn resident_threads(&self) -> u64 {
        self.limits
            .sm_count
            .unwrap_or(TYPICAL_SM_COUNT)
            .saturating_mul(self.limits.max_threads_per_sm)
    }

    /// The grid if each block were one thread.
    fn grid_of_threads(&self) -> Dim3 {
        self.grid_for(&self.shape(Dim3::ONE)).unwrap_or(Dim3::ONE)
    }

    fn elementwise_threads(&self, axis: Axis) -> u64 {
        if self.request.grid.is_some() || !self.tile_follows_block(axis) {
            return ELEMENTWISE_THREADS;
        }
        let (threads, resident) = (self.grid_of_threads(), self.resident_threads());
        let is_cached = (resident / 2..resident.saturating_mul(CACHED_WAVES))
            .contains(&saturate(threads.product()));
        threads[axis].min(ELEMENTWISE_THREADS << u32::from(is_cached)).next_power_of_two()
    }

    fn row_threads(&self, row_len: u64) -> u64 {
        let to_fill = self.resident_threads() / saturate(self.grid_of_threads().product()).max(1);
        // An SM runs out of block slots before one-warp blocks fill it.
        let least = if row_len < 1024 { 64 } else { 128 };
        let by_row = row_len / ROW_ELEMENTS_PER_THREAD;
        // Half of the threads are worth it where all rows are then resident at once.
        let is_one_wave = to_fill.max(1).ilog2() + 1 >= by_row.max(1).ilog2();
        if is_one_wave { to_fill } else { by_row }.max(least)
    }
}
