//! A model of how long a launch takes, good enough to compare one block with another.
//!
//! A launch is bound by how fast blocks are issued, by how long its resident blocks wait, by its
//! instructions or by its bytes. Times are in microseconds and rates are those of one SM. The figures
//! were fitted to the choices that they lead to on an H100 and an H200, in `cargo xtask bench blocks`.

use crate::reading::{Effort, Work};

const LAUNCH: f32 = 0.31;
/// An SM is given a block this often at most.
const ISSUE: f32 = 0.086;
/// Atomics on one address take turns, across the whole GPU.
const ATOMIC: f32 = 0.0033;

/// What a block takes to start and to retire.
const BLOCK: f32 = 0.12;
/// A wait for the first cache, and what a miss there and in the last cache adds to it.
const NEAR_WAIT: f32 = 0.036;
const FAR_WAIT: f32 = 0.064;
const MEMORY_WAIT: f32 = 0.24;
/// A block holds its place until its slowest warp is done: this share of a wait for each doubling.
const ITEM_STRAGGLING: f32 = 0.42;
const ROW_STRAGGLING: f32 = 0.24;
/// One instruction after another in a thread, and a barrier for each warp that it gathers.
const DEPENDENT_INSTRUCTION: f32 = 0.006;
const BARRIER: f32 = 0.0034;
/// A block of one warp skips the second half of each reduction.
const ONE_WARP_SHARE: f32 = 0.5;
/// Beyond so many instructions, code has this many at a time that do not depend on each other.
const SHORT_CODE: f32 = 128.0;
const INDEPENDENT: f32 = 4.0;

const INSTRUCTIONS_RATE: f32 = 152_000.0;
const CACHE_RATE: f32 = 98_000.0;
const MEMORY_RATE: f32 = 42_000.0;
/// With this many bytes in use for each SM, half of the reads miss the first and the last cache.
const NEAR_BYTES: f32 = 99_000.0;
const FAR_BYTES: f32 = 420_000.0;

/// A small block loses much if the work is lighter than it seemed, so each halving below
/// `SAFE_THREADS` must promise this much, unless the block still takes its row in one turn. So must a
/// block between the powers of two.
const SAFE_THREADS: f32 = 256.0;
const SMALL_ITEM_BLOCK_RISK: f32 = 0.12;
const SMALL_ROW_BLOCK_RISK: f32 = 0.047;
const ODD_BLOCK_RISK: f32 = 0.024;

/// How one block spreads a request over a device.
pub(super) struct Load {
    pub sm_count: f32,
    /// The blocks that an SM holds.
    pub resident: f32,
    pub threads: f32,
    pub warps: f32,
    pub is_pow2: bool,
    pub takes_rows: bool,
    /// The blocks that are launched, and the tiles or rows that they share.
    pub blocks: f32,
    pub tiles: f32,
    /// The elements of each tile or row, and the share of the threads that have any.
    pub elements: f32,
    pub busy: f32,
}

impl Load {
    pub fn time(&self, work: &Work) -> f32 {
        if self.resident == 0.0 {
            return f32::INFINITY;
        }
        let (rounds, width) = (self.tiles / self.blocks, work.width.max(1.0));
        let most_elements = (self.elements / (self.threads * width)).ceil() * width;
        let mut once = work.once;
        if self.warps <= 1.0 && once.barriers > 0.0 {
            once.instructions *= ONE_WARP_SHARE;
        }
        let (straggling, small_risk, safe_threads) = match self.takes_rows {
            true => (ROW_STRAGGLING, SMALL_ROW_BLOCK_RISK, SAFE_THREADS.min(self.elements / width)),
            false => (ITEM_STRAGGLING, SMALL_ITEM_BLOCK_RISK, SAFE_THREADS),
        };
        // What the slowest thread does outside the row's loops and inside, and what a whole block does.
        let outside = once + work.per_item * rounds.ceil();
        let inside = work.per_element * (most_elements * rounds.ceil());
        let block = (once + work.per_item * rounds) * (self.threads * self.busy)
            + work.per_element * (self.elements * rounds);

        let (share, blocks) = (self.blocks / self.sm_count, (self.blocks / self.sm_count).ceil());
        let (fresh, again) = (share * (block.loaded + block.stored), share * block.reloaded);
        // Data that fits the cache is taken to be there, from the kernel that made it.
        let fresh_miss = miss(fresh / FAR_BYTES);
        // A later pass finds its row in a cache that holds the rows of all resident blocks.
        let open_rows = blocks.min(self.resident) * self.elements * work.per_element.loaded;
        let (near_miss, far_miss) = (miss(open_rows / NEAR_BYTES), miss(open_rows / FAR_BYTES));

        let fresh_wait = NEAR_WAIT + FAR_WAIT + fresh_miss * MEMORY_WAIT;
        let later_wait = NEAR_WAIT + near_miss * FAR_WAIT + far_miss * MEMORY_WAIT;
        let later = inside.reloaded / (inside.loaded + inside.reloaded).max(f32::MIN_POSITIVE);
        let Effort { instructions, waits, barriers, contended, .. } = outside + inside;
        let overlapping = (outside.instructions - SHORT_CODE).max(0.0) * (1.0 - 1.0 / INDEPENDENT);
        let lifetime = BLOCK
            + waits * fresh_wait
            + inside.waits * later * (later_wait - fresh_wait)
            + waits.min(1.0) * fresh_wait * straggling * self.warps.max(1.0).log2()
            + (instructions - overlapping) * DEPENDENT_INSTRUCTION
            + barriers * BARRIER * self.warps;

        let by_issue = (blocks * ISSUE).max(self.blocks * contended * ATOMIC);
        let by_waiting = (blocks / self.resident).ceil() * lifetime;
        let by_instructions = blocks * block.instructions / INSTRUCTIONS_RATE;
        let by_bytes = (fresh * fresh_miss + again * far_miss) / MEMORY_RATE
            + (fresh + again * near_miss) / CACHE_RATE;
        let risk = small_risk * (safe_threads / self.threads).max(1.0).log2()
            + if self.is_pow2 { 0.0 } else { ODD_BLOCK_RISK };
        (LAUNCH + by_issue.max(overlapped([by_waiting, by_instructions, by_bytes]))) * (1.0 + risk)
    }
}

/// The share of reads that miss a cache, from their bytes over its own.
fn miss(fullness: f32) -> f32 {
    1.0 - 1.0 / (1.0 + fullness.powi(4))
}

/// The longest of `times`, and a little more where another comes near it.
fn overlapped(times: [f32; 3]) -> f32 {
    let fourth = |time: f32| f64::from(time).powi(4);
    times.map(fourth).iter().sum::<f64>().sqrt().sqrt() as f32
}
