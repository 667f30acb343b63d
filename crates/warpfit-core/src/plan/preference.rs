//! Which block is fast. Nothing here affects what is legal; docs/performance.md measures it.

use super::search::MAX_LAUNCHES;
use super::timing::Load;
use crate::dim::saturate;
use crate::judge::{Case, Shape};
use crate::reading::{Effort, Work};
use crate::{Axis, BlockRule, Contract, Dim3, Facts, Indexing, Resource, occupancy};

/// The best guess where nothing says how the work follows the block.
const USUAL_THREADS: u64 = 256;
/// Smaller blocks of threads that each take their own items are never faster.
const LEAST_ELEMENTWISE_THREADS: u64 = 128;
/// Stands in for the SM count of an architecture.
const TYPICAL_SM_COUNT: u64 = 128;
/// A reading with more waits than this for an element has summed paths that exclude each other.
const MOST_WAITS: f32 = 8.0;

/// An item of a kernel that was not read. It is light, since light kernels lose most by a block
/// that is too small, and heavy ones little by one that is too large.
const TYPICAL_ITEM: Effort =
    Effort { instructions: 16.0, waits: 1.0, loaded: 1.5, stored: 1.5, ..Effort::NONE };
/// Under a reduced grid the largest block costs little, and saves much if each ends in atomics.
const TYPICAL_STRIDE_END: Effort = Effort { contended: 4.0, ..Effort::NONE };
/// A kernel over rows that was not read: a reduction, and further passes that use it.
const TYPICAL_ROWS: Work = Work {
    once: Effort { instructions: 96.0, barriers: 5.0, ..Effort::NONE },
    per_item: Effort::NONE,
    per_element: Effort {
        instructions: 25.0,
        waits: 2.2,
        loaded: 3.1,
        reloaded: 6.5,
        stored: 3.3,
        ..Effort::NONE
    },
    width: 1.0,
};

impl Case<'_> {
    /// Whole warps, of at most `largest` threads.
    pub(super) fn preferred_threads(&self, axis: Axis, largest: u64) -> u64 {
        // A driver counts the resident blocks for the block that is chosen without its count and without
        // the rule that needs it, so neither may change the choice.
        let facts = Facts { blocks_per_sm: None, resident_clusters: None, ..*self.facts };
        let contract = Contract { cooperative: false, ..*self.contract };
        self.under(&contract, self.request)
            .changed(&facts, self.request)
            .fastest_threads(axis, largest)
    }

    fn fastest_threads(&self, axis: Axis, largest: u64) -> u64 {
        let in_pow2_warps = |threads: u64| self.lanes << (threads / self.lanes).max(1).ilog2();
        // Half a wave would leave the other half idle.
        let within = |threads: u64| in_pow2_warps(threads.max(self.real_lanes()).min(largest));
        let usual = within(USUAL_THREADS);
        let is_rows = self.request.row_len.is_some();
        if !is_rows && (self.request.grid.is_some() || !self.tile_follows_block(axis)) {
            return self.grown_for_shared_memory(usual, axis, largest);
        }
        // The search goes on to the largest block that can run at all.
        if self.resident(&self.shape_along(axis, usual)) == 0 {
            return usual;
        }

        let threads = self.grid_for(&self.shape(Dim3::ONE)).unwrap_or(Dim3::ONE);
        // Only where each row ends in idle threads can a block between the powers of two be better.
        let is_ragged = is_rows || threads.with(axis, 1).product() > 1;
        let largest = match is_rows {
            true => largest,
            false => threads[axis].min(largest).next_power_of_two().clamp(within(1), largest),
        };
        let least = within(if is_ragged { 1 } else { LEAST_ELEMENTWISE_THREADS.min(largest) });
        let powers = std::iter::successors(Some(least), |&block| Some(2 * block));
        let powers = powers.take_while(|&block| block <= largest);
        let between = powers.clone().flat_map(|block| [block * 5 / 4, block * 3 / 2]);
        let between = between.chain([largest]).filter(|&block| {
            is_ragged
                && self.takes_any_warps()
                && block <= largest
                && block % self.real_lanes() == 0
        });

        let (work, threads) = (self.expected_work(axis), saturate(threads.product()));
        let time = |block| self.load(&self.shape_along(axis, block), axis, threads).time(&work);
        let timed = powers.chain(between).map(|block| (time(block), block));
        timed.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(usual, |(_, block)| block)
    }

    fn takes_any_warps(&self) -> bool {
        matches!(self.contract.block, BlockRule::AnyWarps | BlockRule::Any)
            && !self.contract.no_bounds_check
            && !self.contract.block_sizes.is_stated()
    }

    fn shape_along(&self, axis: Axis, threads: u64) -> Shape {
        self.shape(Dim3::ONE.with(axis, threads))
    }

    fn resident(&self, shape: &Shape) -> u64 {
        occupancy::occupancy(self.limits, self.facts, shape.threads, shape.smem).blocks_per_sm
    }

    /// Shared memory that is the same for any block can leave an SM with few warps.
    fn grown_for_shared_memory(&self, mut threads: u64, axis: Axis, largest: u64) -> u64 {
        let occupancy = |threads| {
            let shape = self.shape_along(axis, threads);
            occupancy::occupancy(self.limits, self.facts, shape.threads, shape.smem)
        };
        while 2 * threads <= largest
            && occupancy(threads).limited_by == Resource::SharedMemory
            && occupancy(2 * threads).warps_per_sm > occupancy(threads).warps_per_sm
        {
            threads *= 2;
        }
        threads
    }

    /// What the code shows, or else what is typical.
    fn expected_work(&self, axis: Axis) -> Work {
        let read = self.kernel.reading().and_then(|reading| reading.work);
        if self.request.row_len.is_some() {
            let is_clear = |work: &Work| work.width > 0.0 && work.per_element.waits <= MOST_WAITS;
            return read.filter(is_clear).unwrap_or(TYPICAL_ROWS);
        }
        read.unwrap_or_else(|| {
            let items = self.shape(Dim3::ONE).tile[axis] as f32;
            // A thread has the loads of all its items in flight together.
            let per_item = Effort { waits: 1.0, ..TYPICAL_ITEM * items };
            let is_reduced = !self.keeps_legal_grid() && self.indexing(axis) == Indexing::Stride;
            let once = if is_reduced { TYPICAL_STRIDE_END } else { Effort::NONE };
            Work { once, per_item, ..Work::default() }
        })
    }

    /// `needed` is the threads that have items, unless blocks take rows.
    fn load(&self, shape: &Shape, axis: Axis, needed: u64) -> Load {
        let covering = self.grid_for(shape).unwrap_or(Dim3::ONE);
        let grid = match self.keeps_legal_grid() {
            true => covering,
            false => self.fit_grid(shape, covering, MAX_LAUNCHES).grid,
        };
        let count = |size: u128| saturate(size).max(1) as f32;
        let (threads, tiles) = (count(shape.threads), count(covering.product()));
        let (elements, busy) = match self.request.row_len {
            Some(row_len) => (row_len as f32, 1.0),
            None => (shape.tile[axis] as f32, (needed as f32 / (tiles * threads)).min(1.0)),
        };
        Load {
            sm_count: self.limits.sm_count.unwrap_or(TYPICAL_SM_COUNT) as f32,
            resident: self.resident(shape) as f32,
            threads,
            warps: threads / self.real_lanes() as f32,
            is_pow2: (shape.block[axis] / self.lanes).is_power_of_two(),
            takes_rows: self.request.row_len.is_some(),
            blocks: count(grid.product()),
            tiles,
            elements,
            busy,
        }
    }

    #[inline]
    pub(crate) fn resident_threads(&self) -> u64 {
        self.limits
            .sm_count
            .unwrap_or(TYPICAL_SM_COUNT)
            .saturating_mul(self.limits.max_threads_per_sm)
    }
}
