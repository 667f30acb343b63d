//! The numbers at which launches change from legal to illegal. The proptest strategies and the
//! Python package's both aim at them.

use crate::{Device, Limits};

const WRAPS: [u64; 2] = [1 << 31, 1 << 32];
const USUAL_BLOCKS: [u64; 6] = [32, 64, 128, 256, 512, 1024];

pub fn catalogue_limits() -> Vec<Limits> {
    Device::catalogue().map(|(_, device)| *device.limits()).collect()
}

pub fn edges<I: IntoIterator<Item = u64>>(
    limits: &[Limits],
    of: impl Fn(&Limits) -> I,
) -> Vec<u64> {
    limits.iter().flat_map(of).collect()
}

pub fn block_edges(limits: &[Limits]) -> Vec<u64> {
    let own = edges(limits, |limits| {
        [
            limits.lanes,
            limits.max_threads_per_block,
            limits.max_block.x,
            limits.max_block.y,
            limits.max_block.z,
        ]
    });
    [own.as_slice(), &USUAL_BLOCKS].concat()
}

pub fn grid_edges(limits: &[Limits]) -> Vec<u64> {
    let by_threads = edges(limits, |limits| {
        [limits.max_threads_per_axis, limits.max_threads_per_launch].into_iter().flatten()
    });
    let by_threads = by_threads
        .into_iter()
        .chain(WRAPS)
        .flat_map(|threads| USUAL_BLOCKS.map(|block| threads / block));
    by_threads
        .chain(edges(limits, |limits| <[u64; 3]>::from(limits.max_grid)))
        .chain(WRAPS)
        .collect()
}

pub fn item_edges(limits: &[Limits]) -> Vec<u64> {
    let blocks = edges(limits, |limits| <[u64; 3]>::from(limits.max_grid));
    let covered = blocks.iter().flat_map(|&blocks| USUAL_BLOCKS.map(|block| blocks * block));
    let threads = edges(limits, |limits| {
        [limits.max_threads_per_axis, limits.max_threads_per_launch].into_iter().flatten()
    });
    covered.chain(blocks.clone()).chain(threads).chain(block_edges(limits)).chain(WRAPS).collect()
}
