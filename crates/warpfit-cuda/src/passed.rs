//! Each thread's memory of launches that passed, which spares most launches the check.
//!
//! The driver's launch code pushes ours out of the processor's caches, so a check costs several
//! times what it does in a loop. Under an empty contract and without a cluster, every rule is an
//! upper bound, so a launch no larger than one that passed with the same block passes too.

use std::cell::Cell;

use cudarc::driver::LaunchConfig;

use crate::cache::{self, Key};

const SLOTS: usize = 64;

type Triple = (u32, u32, u32);

#[derive(Clone, Copy)]
struct Slot {
    key: Key,
    /// The handle may mean another function once the cache has been cleared.
    generation: u64,
    largest: LaunchConfig,
}

thread_local! {
    static PASSED: [Cell<Slot>; SLOTS] = const {
        [const { Cell::new(Slot { key: (0, 0), generation: 0, largest: NOTHING }) }; SLOTS]
    };
}

const NOTHING: LaunchConfig =
    LaunchConfig { grid_dim: (0, 0, 0), block_dim: (0, 0, 0), shared_mem_bytes: 0 };

#[inline(always)]
fn position(key: Key, block: Triple) -> usize {
    let mixed = (key.0 as u64 ^ u64::from(block.0) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> (64 - SLOTS.ilog2())) as usize
}

#[inline(always)]
fn largest(key: Key, block: Triple) -> Option<LaunchConfig> {
    let slot = PASSED.with(|slots| slots[position(key, block)].get());
    (slot.key == key && slot.generation == cache::generation() && slot.largest.block_dim == block)
        .then_some(slot.largest)
}

/// Whether `config` is within a launch that passed, and whose opt-in was made.
#[inline(always)]
pub(crate) fn covers(key: Key, config: &LaunchConfig) -> bool {
    // Zero wraps to the top, so an empty grid is never covered.
    let within = |blocks: u32, most: u32| blocks.wrapping_sub(1) < most;
    largest(key, config.block_dim).is_some_and(
        |LaunchConfig { grid_dim: most, shared_mem_bytes, .. }| {
            let (x, y, z) = config.grid_dim;
            within(x, most.0)
                & within(y, most.1)
                & within(z, most.2)
                & (config.shared_mem_bytes <= shared_mem_bytes)
        },
    )
}

/// The smallest launch that is as large as `config` and as the one remembered.
pub(crate) fn joined(key: Key, config: LaunchConfig) -> LaunchConfig {
    let LaunchConfig { grid_dim: old, shared_mem_bytes, .. } =
        largest(key, config.block_dim).unwrap_or(NOTHING);
    let (x, y, z) = config.grid_dim;
    let shared_mem_bytes = shared_mem_bytes.max(config.shared_mem_bytes);
    LaunchConfig {
        grid_dim: (x.max(old.0), y.max(old.1), z.max(old.2)),
        shared_mem_bytes,
        ..config
    }
}

/// `generation` must have been read before the function's facts were.
pub(crate) fn remember(key: Key, generation: u64, largest: LaunchConfig) {
    PASSED.with(|slots| {
        slots[position(key, largest.block_dim)].set(Slot { key, generation, largest })
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_smaller_launches_of_the_same_function_and_block_are_covered() {
        let config = |grid_dim, threads, shared_mem_bytes| LaunchConfig {
            grid_dim,
            block_dim: (threads, 1, 1),
            shared_mem_bytes,
        };
        let key = (0x1000, 0x2000);
        assert!(!covers(key, &config((1, 1, 1), 0, 0)) && !covers((0, 0), &NOTHING));
        remember(key, cache::generation(), config((8, 1, 1), 64, 100));
        remember(key, cache::generation(), joined(key, config((2, 3, 1), 64, 0)));
        assert!(covers(key, &config((8, 3, 1), 64, 100)) && covers(key, &config((1, 1, 1), 64, 0)));
        for larger in [
            config((9, 1, 1), 64, 0),
            config((1, 1, 2), 64, 0),
            config((0, 1, 1), 64, 0),
            config((1, 1, 1), 32, 0),
            config((1, 1, 1), 64, 101),
        ] {
            assert!(!covers(key, &larger), "{larger:?}");
        }
        assert!(!covers((0x1000, 0x3000), &config((1, 1, 1), 64, 0)));
        crate::clear_cache();
        assert!(!covers(key, &config((1, 1, 1), 64, 0)));
    }
}
