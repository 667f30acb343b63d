//! The recorded H200: its attributes, its occupancy, and which launches it refuses.

use std::ffi::c_int;
use std::sync::LazyLock;

use serde_json::Value;

use crate::ptx::Entry;
use crate::state::Function;
use crate::status::*;

pub static RECORDED: LazyLock<Value> = LazyLock::new(|| {
    let text = include_str!("../../../crates/warpfit-core/tests/data/cuda-h200/device.json");
    serde_json::from_str(text).expect("the recording is JSON")
});

/// The values of `CUdevice_attribute` that are answered.
const ATTRIBUTES: &[(c_int, &str)] = &[
    (1, "MAX_THREADS_PER_BLOCK"),
    (2, "MAX_BLOCK_DIM_X"),
    (3, "MAX_BLOCK_DIM_Y"),
    (4, "MAX_BLOCK_DIM_Z"),
    (5, "MAX_GRID_DIM_X"),
    (6, "MAX_GRID_DIM_Y"),
    (7, "MAX_GRID_DIM_Z"),
    (8, "MAX_SHARED_MEMORY_PER_BLOCK"),
    (10, "WARP_SIZE"),
    (12, "MAX_REGISTERS_PER_BLOCK"),
    (16, "MULTIPROCESSOR_COUNT"),
    (38, "L2_CACHE_SIZE"),
    (39, "MAX_THREADS_PER_MULTIPROCESSOR"),
    (75, "COMPUTE_CAPABILITY_MAJOR"),
    (76, "COMPUTE_CAPABILITY_MINOR"),
    (81, "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"),
    (82, "MAX_REGISTERS_PER_MULTIPROCESSOR"),
    (95, "COOPERATIVE_LAUNCH"),
    (97, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
    (106, "MAX_BLOCKS_PER_MULTIPROCESSOR"),
    (111, "RESERVED_SHARED_MEMORY_PER_BLOCK"),
    (115, "MEMORY_POOLS_SUPPORTED"),
    (120, "CLUSTER_LAUNCH"),
];

pub fn limit(name: &str) -> u64 {
    RECORDED[name].as_u64().expect("the attribute is recorded")
}

pub fn attribute(which: c_int) -> Result<u64> {
    let known = ATTRIBUTES.iter().find(|(id, _)| *id == which);
    known.map(|(_, name)| limit(name)).ok_or(INVALID_VALUE)
}

/// Each quarter of an SM has its own registers, and gives a warp a multiple of 256.
fn warps_by_registers(entry: &Entry) -> u64 {
    let per_warp = (entry.registers.max(1) * 32).next_multiple_of(256);
    limit("MAX_REGISTERS_PER_MULTIPROCESSOR") / 4 / per_warp * 4
}

pub fn max_threads(entry: &Entry) -> u64 {
    let bound = entry.max_threads.unwrap_or(u64::MAX);
    (warps_by_registers(entry) * 32).min(bound).min(limit("MAX_THREADS_PER_BLOCK"))
}

pub fn blocks_per_sm(function: &Function, threads: u64, dynamic_smem: u64) -> u64 {
    if dynamic_smem > function.max_dynamic_smem {
        return 0;
    }
    let (entry, warps) = (&function.entry, threads.div_ceil(32));
    let smem = entry.static_smem + dynamic_smem + limit("RESERVED_SHARED_MEMORY_PER_BLOCK");
    (warps_by_registers(entry).min(limit("MAX_THREADS_PER_MULTIPROCESSOR") / 32) / warps)
        .min(limit("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR") / smem.next_multiple_of(128))
        .min(limit("MAX_BLOCKS_PER_MULTIPROCESSOR"))
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub smem: u32,
    pub cluster: Option<[u32; 3]>,
    pub cooperative: bool,
    pub dependent: bool,
}

pub fn product(size: [u32; 3]) -> u64 {
    size.into_iter().fold(1, |product, axis| product.saturating_mul(axis.into()))
}

/// The order of the checks decides the code of a launch that has several faults.
pub fn admit(function: &Function, shape: &Shape) -> Result {
    let within = |size: [u32; 3], limits: [&str; 3]| {
        size.into_iter().zip(limits).all(|(size, name)| (1..=limit(name)).contains(&size.into()))
    };
    let (entry, threads) = (&function.entry, product(shape.block));
    let is_shaped = within(shape.grid, ["MAX_GRID_DIM_X", "MAX_GRID_DIM_Y", "MAX_GRID_DIM_Z"])
        && within(shape.block, ["MAX_BLOCK_DIM_X", "MAX_BLOCK_DIM_Y", "MAX_BLOCK_DIM_Z"])
        && threads <= limit("MAX_THREADS_PER_BLOCK").min(entry.max_threads.unwrap_or(u64::MAX))
        && entry.required_block.is_none_or(|block| block == shape.block);
    require(is_shaped, INVALID_VALUE)?;
    if let Some(cluster) = shape.cluster.or(entry.required_cluster) {
        let most = if function.large_clusters { 16 } else { 8 };
        let is_legal = (1..=most).contains(&product(cluster))
            && shape.grid.into_iter().zip(cluster).all(|(grid, cluster)| grid % cluster == 0)
            && entry.required_cluster.is_none_or(|required| required == cluster);
        require(is_legal, INVALID_CLUSTER_SIZE)?;
    }
    if shape.cooperative {
        let resident =
            blocks_per_sm(function, threads, shape.smem.into()) * limit("MULTIPROCESSOR_COUNT");
        require(product(shape.grid) <= resident, COOPERATIVE_LAUNCH_TOO_LARGE)?;
    }
    require(u64::from(shape.smem) <= function.max_dynamic_smem, INVALID_VALUE)?;
    require(threads <= max_threads(entry), LAUNCH_OUT_OF_RESOURCES)
}
