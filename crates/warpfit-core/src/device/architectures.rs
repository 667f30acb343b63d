//! The limits of each architecture. docs/devices.md lists the figures that are assumed.

use crate::{Arch, Dim3, Limits, Vendor};

const KIB: u64 = 1024;

/// HIP reports and accepts one more, but enforces it differently by version and GPU.
pub(super) const MAX_GRID_YZ: u64 = 65_535;
const MAX_GRID: Dim3 = Dim3::new(i32::MAX as u64, MAX_GRID_YZ, MAX_GRID_YZ);

/// Figures from CCCL's `cuda/__device/arch_traits.h`, with sm_72 taken as sm_70, and parameter bytes
/// from JuliaGPU/CUDA.jl#2180. The granules are fitted to 3,000 occupancy answers of an H200's driver.
const fn nvidia(
    major: u16,
    minor: u16,
    threads: u64,
    blocks: u64,
    smem_kib: u64,
) -> (Arch, Limits) {
    let reserved = if major >= 8 { KIB } else { 0 };
    let limits = Limits {
        lanes: 32,
        max_threads_per_block: 1024,
        max_block: Dim3::new(1024, 1024, 64),
        max_grid: MAX_GRID,
        max_threads_per_axis: None,
        max_threads_per_launch: None,
        max_smem_per_block: if major >= 7 { smem_kib * KIB - reserved } else { 48 * KIB },
        default_smem_per_block: 48 * KIB,
        max_param_bytes: Some(if major >= 7 { 32_764 } else { 4096 }),
        max_cluster: if major >= 9 { 8 } else { 1 },
        max_large_cluster: match major {
            ..9 => 1,
            9 | 10 => 16,
            _ => 8,
        },
        sm_count: None,
        max_threads_per_sm: threads,
        max_blocks_per_sm: blocks,
        max_multi_warp_blocks_per_sm: blocks,
        smem_per_sm: smem_kib * KIB,
        reserved_smem_per_block: reserved,
        smem_granule: if major >= 8 { 128 } else { 256 },
        partitions_per_sm: 4,
        registers_per_sm: 65_536,
        register_granule: 256,
        max_registers_per_thread: 255,
        scalar_registers_per_partition: None,
        cooperative_threads_per_sm: threads,
        cooperative_partitions_per_sm: 4,
    };
    (Arch::sm(major, minor), limits)
}

/// A SIMD's vector register file: registers a lane, and their allocation granule.
struct Vgprs(u64, u64);

/// Waves and registers are from the occupancy that LLVM 22 reports for swept kernels; for gfx906,
/// gfx1101 to gfx1103, gfx1150, gfx1200 and gfx1250, from its description of the target. The rest is
/// from HIP's target table and launch checks (ROCm/clr).
const fn amd(
    arch: Arch,
    waves: u64,
    vgprs: Vgprs,
    lds_kib: u64,
    lds_granule: u64,
) -> (Arch, Limits) {
    let rdna = arch.version().0 >= 10;
    let lanes = if rdna { 32 } else { 64 };
    let limits = Limits {
        lanes,
        max_threads_per_block: 1024,
        max_block: Dim3::new(1024, 1024, 1024),
        max_grid: MAX_GRID,
        max_threads_per_axis: Some(u32::MAX as u64),
        max_threads_per_launch: Some(u32::MAX as u64),
        max_smem_per_block: lds_kib * KIB,
        default_smem_per_block: lds_kib * KIB,
        max_param_bytes: None,
        max_cluster: 1,
        max_large_cluster: 1,
        sm_count: None,
        max_threads_per_sm: 4 * waves * lanes,
        max_blocks_per_sm: 4 * waves,
        max_multi_warp_blocks_per_sm: if rdna { 32 } else { 16 },
        smem_per_sm: lds_kib * KIB * if rdna { 2 } else { 1 },
        reserved_smem_per_block: 0,
        smem_granule: lds_granule,
        partitions_per_sm: 4,
        registers_per_sm: 4 * vgprs.0 * lanes,
        register_granule: vgprs.1 * lanes,
        max_registers_per_thread: if vgprs.0 == 512 { 512 } else { 256 },
        scalar_registers_per_partition: if rdna { None } else { Some(800) },
        // HIP grants 8 waves a SIMD on all of gfx9, and on RDNA one CU of each pair.
        cooperative_threads_per_sm: if rdna { 1024 } else { 2048 },
        cooperative_partitions_per_sm: if rdna { 2 } else { 4 },
    };
    (arch, limits)
}

/// It has RDNA's lanes, but one pool of shared memory for its four SIMDs, and clusters.
const fn gfx1250() -> (Arch, Limits) {
    let (arch, mut limits) = amd(Arch::gfx(12, 5, 0), 16, Vgprs(1024, 16), 320, 2048);
    limits.smem_per_sm = limits.max_smem_per_block;
    limits.max_registers_per_thread = 1024;
    limits.cooperative_partitions_per_sm = limits.partitions_per_sm;
    (limits.max_cluster, limits.max_large_cluster) = (16, 16);
    (arch, limits)
}

/// Oldest first within each vendor.
pub(super) static ARCHITECTURES: [(Arch, Limits); 33] = [
    nvidia(6, 0, 2048, 32, 64),
    nvidia(6, 1, 2048, 32, 96),
    nvidia(7, 0, 2048, 32, 96),
    nvidia(7, 2, 2048, 32, 96),
    nvidia(7, 5, 1024, 16, 64),
    nvidia(8, 0, 2048, 32, 164),
    nvidia(8, 6, 1536, 16, 100),
    nvidia(8, 7, 1536, 16, 164),
    nvidia(8, 8, 1536, 16, 100),
    nvidia(8, 9, 1536, 24, 100),
    nvidia(9, 0, 2048, 32, 228),
    nvidia(10, 0, 2048, 32, 228),
    // CUDA 13 renamed sm_101 to sm_110.
    nvidia(10, 1, 1536, 24, 228),
    nvidia(10, 3, 2048, 32, 228),
    nvidia(10, 7, 1024, 16, 228),
    nvidia(11, 0, 1536, 24, 228),
    nvidia(12, 0, 1536, 24, 100),
    nvidia(12, 1, 1536, 24, 100),
    amd(Arch::gfx(9, 0, 6), 10, Vgprs(256, 4), 64, 512),
    amd(Arch::gfx(9, 0, 8), 10, Vgprs(256, 4), 64, 512),
    amd(Arch::gfx(9, 0, 10), 8, Vgprs(512, 8), 64, 512),
    amd(Arch::gfx(9, 4, 2), 8, Vgprs(512, 8), 64, 512),
    amd(Arch::gfx(9, 5, 0), 8, Vgprs(512, 8), 160, 1280),
    amd(Arch::gfx(10, 3, 0), 16, Vgprs(1024, 16), 64, 1024),
    amd(Arch::gfx(11, 0, 0), 16, Vgprs(1536, 24), 64, 1024),
    amd(Arch::gfx(11, 0, 1), 16, Vgprs(1536, 24), 64, 1024),
    amd(Arch::gfx(11, 0, 2), 16, Vgprs(1024, 16), 64, 1024),
    amd(Arch::gfx(11, 0, 3), 16, Vgprs(1024, 16), 64, 1024),
    amd(Arch::gfx(11, 5, 0), 16, Vgprs(1024, 16), 64, 1024),
    amd(Arch::gfx(11, 5, 1), 16, Vgprs(1536, 24), 64, 1024),
    amd(Arch::gfx(12, 0, 0), 16, Vgprs(1536, 24), 64, 1024),
    amd(Arch::gfx(12, 0, 1), 16, Vgprs(1536, 24), 64, 1024),
    gfx1250(),
];

pub(super) fn known(arch: Arch) -> Option<Limits> {
    ARCHITECTURES.iter().find(|(known, _)| *known == arch.hardware()).map(|&(_, limits)| limits)
}

/// A starting point for a query: the architecture's limits, or those of its nearest older relative.
pub(super) fn nearest(arch: Arch) -> Limits {
    let relatives = || ARCHITECTURES.iter().filter(|(known, _)| known.vendor() == arch.vendor());
    let older = relatives().rfind(|(known, _)| known.version() <= arch.version());
    let mut limits = older.or(relatives().next()).unwrap_or(&ARCHITECTURES[0]).1;
    // Before gfx12 the register file differs within a generation, and no query reports it truly. The
    // smallest never overstates residency.
    if arch.vendor() == Vendor::Amd
        && matches!(arch.version().0, 10 | 11)
        && let Some(smallest) = known(Arch::gfx(10, 3, 0))
    {
        limits.registers_per_sm = smallest.registers_per_sm;
        limits.register_granule = smallest.register_granule;
    }
    known(arch).unwrap_or(limits)
}
