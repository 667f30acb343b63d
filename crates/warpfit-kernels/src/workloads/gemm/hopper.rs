//! What sets the variants on Hopper's `wgmma` apart from the portable ones.

use warpfit::{Arch, Source};

use super::variant::Tile;

/// Eight warps multiply, and a ninth feeds them.
pub(super) const TILES: &[Tile] = &[
    Tile { size: [128, 128, 64], warps: [9, 1, 1], stages: &[6] },
    Tile { size: [128, 256, 64], warps: [9, 1, 1], stages: &[4] },
];

/// The kernel's `Shared` after its stages: the slabs, then the maps and barriers with their padding.
pub(super) const SMEM_BESIDE_STAGES: u64 = 128 * (128 + 8) * 2 + 1024;

pub(super) const WHOLE_CHUNKS: &str = "a k that is a positive multiple of 8";
pub(super) const NEW_COMPILER: &str = "NVRTC 12.6 or later";

/// Code for it runs on sm_90 alone, so the planner passes over these variants everywhere else.
pub(super) fn arch() -> Arch {
    "sm_90a".parse().expect("it is an architecture")
}

pub(super) fn source(tile_n: u32, stages: u32, smem: u64) -> Source {
    Source::new("grouped_gemm_hopper.cu", include_str!("../../../kernels/grouped_gemm_hopper.cu"))
        .define("TILE_N", tile_n)
        .define("STAGES", stages)
        .define("SHARED_BYTES", smem)
}
