//! Resident blocks, and what limits them. `oracles.rs` holds NVIDIA's counts against a driver's.

use warpfit_core::Rule;

use crate::{assert_rows, check, query};

#[test]
fn each_resource_limits_the_resident_blocks() {
    assert_rows(
        |launch| {
            let (query, planner) = query(launch);
            let (kernel, request) = &query.launches().unwrap()[0];
            let block = planner.check(kernel, request).block().unwrap();
            let found = planner.occupancy(kernel, block, request.smem.unwrap_or(0));
            let (blocks, warps, most) =
                (found.blocks_per_sm, found.warps_per_sm, found.max_warps_per_sm);
            format!("{blocks} by {}, {warps} of {most} warps", found.limited_by)
        },
        "
        h100 block=256 => 8 by warps, 64 of 64 warps
        h100 block=256 registers=32 => 8 by warps, 64 of 64 warps
        h100 block=1025 => 0 by warps, 0 of 64 warps
        h100 block=32 => 32 by blocks, 32 of 64 warps
        h100 block=256 registers=33 => 6 by registers, 48 of 64 warps
        h100 block=256 smem=232448 => 1 by shared-memory, 8 of 64 warps
        h100 block=256 smem=232449 => 0 by shared-memory, 0 of 64 warps
        h100 block=256 blocks_per_sm=3 => 3 by driver, 24 of 64 warps
        # Only a block of several warps takes one of AMD's 16 barriers.
        mi300x block=64 => 32 by warps, 32 of 32 warps
        mi100 block=128 => 16 by blocks, 32 of 40 warps
        mi300x block=256 scalar_registers=97 => 7 by scalar-registers, 28 of 32 warps
        # RDNA's pair of units has twice what one block may use, and counts registers in 24s.
        rx7900xtx block=256 smem=65536 => 2 by shared-memory, 16 of 64 warps
        rx7900xtx block=256 smem=65537 => 0 by shared-memory, 0 of 64 warps
        rx7900xtx block=128 registers=120 => 12 by registers, 48 of 64 warps
        rx7900xtx block=128 registers=121 => 10 by registers, 40 of 64 warps
        ",
    );
}

#[test]
fn hip_grants_a_cooperative_launch_less_than_the_hardware_holds() {
    assert_rows(
        |launch| {
            let answer = check(&format!("{launch} grid=100000 cooperative"));
            let fault = answer.violations.iter().find(|each| each.rule() == Rule::Residency);
            let sm_count = query(launch).1.device().limits().sm_count.unwrap();
            (fault.unwrap().limit() / u128::from(sm_count)).to_string()
        },
        "
        mi100 block=256 => 8
        mi100 block=256 blocks_per_sm=10 => 8
        mi300x block=256 registers=64 => 8
        mi300x block=256 registers=65 => 7
        rx7900xtx block=64 => 16
        rx7900xtx block=64 smem=16384 => 4
        rx7900xtx block=64 smem=16384 blocks_per_sm=8 => 8
        # HIP's mask turns 100 registers into 104 and 105 into 128, where the hardware takes 120.
        rx7900xtx block=64 registers=100 => 12
        rx7900xtx block=64 registers=105 => 10
        ",
    );
}
