//! How many blocks an SM holds at once, on either vendor.

use crate::dim::{round_up, saturate};
use crate::text::keyword_enum;
use crate::{Facts, Limits};

keyword_enum! {
    /// What an SM runs out of first.
    #[non_exhaustive]
    Resource, "resource" {
        /// Warp slots.
        Warps = "warps",
        /// Block slots, or barriers on AMD.
        Blocks = "blocks",
        /// Registers.
        Registers = "registers",
        /// Scalar registers, on AMD.
        ScalarRegisters = "scalar-registers",
        /// Shared memory.
        SharedMemory = "shared-memory",
        /// Something that only the driver's own count shows.
        Driver = "driver",
    }
}

/// Resident blocks on one SM. A fact that is not stated constrains nothing, so without the
/// registers and static shared memory this is an upper bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// Resident blocks; 0 if the block cannot run.
    pub blocks_per_sm: u64,
    /// The warps of those blocks.
    pub warps_per_sm: u64,
    /// The warps that an SM can hold.
    pub max_warps_per_sm: u64,
    /// What stops one more block.
    pub limited_by: Resource,
}

/// AMD allocates scalar registers in multiples of this.
const SCALAR_GRANULE: u64 = 16;

/// The lanes of the kernel's warps as its source counts them.
#[inline]
pub(crate) fn logical_lanes(limits: &Limits, facts: &Facts) -> u64 {
    let real = lanes(limits, facts);
    facts.logical_lanes.map_or(real, |lanes| lanes.clamp(1, real.max(1)))
}

/// The lanes of the hardware's warps that run the kernel on this device.
#[inline]
pub(crate) fn lanes(limits: &Limits, facts: &Facts) -> u64 {
    facts.lanes.map_or(limits.lanes, |lanes| lanes.clamp(1, 1024))
}

#[inline]
pub(crate) fn registers_per_warp(limits: &Limits, lanes: u64, registers: u64) -> u64 {
    let (wanted, granule) = (registers.max(1).saturating_mul(lanes), limits.register_granule);
    // Most granules are powers of two, which spares every launch a division.
    match granule.is_power_of_two() {
        true => wanted.saturating_add(granule - 1) & !(granule - 1),
        false => round_up(wanted, granule),
    }
}

/// The most threads that a block can have at this many registers per thread.
pub(crate) fn threads_by_registers(limits: &Limits, lanes: u64, registers: u64) -> u64 {
    let per_partition = limits.registers_per_sm / limits.partitions_per_sm;
    per_partition / registers_per_warp(limits, lanes, registers) * limits.partitions_per_sm * lanes
}

/// The part of an SM that a launch may count on.
struct Share {
    warps: u64,
    partitions: u64,
    registers: Option<u64>,
}

pub(crate) fn occupancy(limits: &Limits, facts: &Facts, threads: u128, smem: u64) -> Occupancy {
    let warps = limits.max_threads_per_sm / limits.lanes;
    let whole = Share { warps, partitions: limits.partitions_per_sm, registers: facts.registers };
    occupancy_of(&whole, limits, facts, threads, smem)
}

/// Blocks an SM that both the hardware holds and the runtime grants to a cooperative launch.
pub(crate) fn cooperative_blocks(limits: &Limits, facts: &Facts, threads: u128, smem: u64) -> u64 {
    let partitions = limits.cooperative_partitions_per_sm.min(limits.partitions_per_sm);
    let warps = |threads: u64| threads.min(limits.max_threads_per_sm) / limits.lanes;
    if facts.blocks_per_sm.is_some() {
        // The runtime has said what it grants, which on RDNA may be both units of a pair.
        let whole = Share {
            warps: warps(limits.cooperative_threads_per_sm * limits.partitions_per_sm / partitions),
            partitions: limits.partitions_per_sm,
            registers: facts.registers,
        };
        return occupancy_of(&whole, limits, facts, threads, smem).blocks_per_sm;
    }
    // HIP rounds registers up with a bit mask, which overshoots where the granule is 24.
    let mask = (limits.register_granule / lanes(limits, facts)).saturating_sub(1);
    let granted = Share {
        warps: warps(limits.cooperative_threads_per_sm),
        partitions,
        registers: facts.registers.map(|count| count.max(count.saturating_add(mask) & !mask)),
    };
    let blocks = occupancy_of(&granted, limits, facts, threads, smem).blocks_per_sm;
    if lanes(limits, facts) == limits.lanes {
        return blocks;
    }
    // HIP counts in the device's own warps, also for a kernel that was built with wider ones.
    blocks.min(cooperative_blocks(limits, &Facts { lanes: None, ..*facts }, threads, smem))
}

fn occupancy_of(
    share: &Share,
    limits: &Limits,
    facts: &Facts,
    threads: u128,
    smem: u64,
) -> Occupancy {
    let (lanes, threads) = (lanes(limits, facts), saturate(threads));
    let warps = threads.div_ceil(lanes).max(1);
    let by_file = |file: u64, per_warp: u64| file / per_warp * share.partitions / warps;

    let is_legal = (1..=limits.max_threads_per_block).contains(&threads);
    let by_warps = if is_legal { share.warps / warps } else { 0 };
    let by_blocks = match warps {
        1 => limits.max_blocks_per_sm,
        _ => limits.max_blocks_per_sm.min(limits.max_multi_warp_blocks_per_sm),
    };
    let by_registers = share.registers.map(|registers| {
        let file = limits.registers_per_sm / limits.partitions_per_sm;
        by_file(file, registers_per_warp(limits, lanes, registers))
    });
    let by_scalars =
        limits.scalar_registers_per_partition.zip(facts.scalar_registers).map(|(file, used)| {
            by_file(file.min(u32::MAX.into()), round_up(used.max(1), SCALAR_GRANULE))
        });
    let smem = smem.saturating_add(facts.static_smem.unwrap_or(0));
    let by_smem = if smem > limits.max_smem_per_block {
        Some(0)
    } else {
        let pool = limits.smem_per_sm * share.partitions / limits.partitions_per_sm;
        pool.checked_div(round_up(smem + limits.reserved_smem_per_block, limits.smem_granule))
    };

    let mut least = (by_warps, Resource::Warps);
    for (blocks, resource) in [
        (Some(by_blocks), Resource::Blocks),
        (by_registers, Resource::Registers),
        (by_scalars, Resource::ScalarRegisters),
        (by_smem, Resource::SharedMemory),
        (facts.blocks_per_sm, Resource::Driver),
    ] {
        if let Some(blocks) = blocks.filter(|&blocks| blocks < least.0) {
            least = (blocks, resource);
        }
    }
    let (blocks_per_sm, limited_by) = least;
    Occupancy {
        blocks_per_sm,
        warps_per_sm: blocks_per_sm * warps,
        max_warps_per_sm: share.warps,
        limited_by,
    }
}

#[cfg(test)]
mod tests {
    use super::cooperative_blocks;
    use crate::{Device, Facts};

    #[test]
    fn rdna_grants_half_a_pair_unless_the_runtime_says_more() {
        let device = Device::named("rx7900xtx").unwrap();
        let blocks = |facts| cooperative_blocks(device.limits(), &facts, 256, 0);
        let facts = Facts::new().registers(32).static_smem(0);
        assert_eq!(blocks(facts), 4);
        assert_eq!(blocks(Facts { lanes: Some(64), ..facts }), 4);
        assert_eq!([3, 8, 9].map(|count| blocks(facts.blocks_per_sm(count))), [3, 8, 8]);
    }
}
