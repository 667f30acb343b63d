//! Kernels whose source sees narrower warps than the hardware runs.

use warpfit_core::{
    BlockRule, Contract, Device, Facts, Kernel, Lanes, LaunchPlanner, Request, Rule,
};

#[test]
fn blocks_count_logical_warps_and_resources_count_real_ones() {
    let planner = LaunchPlanner::new(Device::named("mi300x").unwrap());
    let contract = Contract::new().items_per_thread(1).block(BlockRule::AnyWarps);
    let kernel = |registers, logical_lanes: Option<u64>| {
        let mut facts = Facts::new().registers(registers).static_smem(0);
        facts.logical_lanes = logical_lanes;
        Kernel::new("k", facts, contract.lanes(logical_lanes.map_or(Lanes::Any, Lanes::Exactly)))
    };
    let (halves, whole) = (kernel(64, Some(32)), kernel(64, None));
    let plan = planner.plan(&halves, &Request::for_items(1 << 20).num_warps(3)).unwrap();
    assert_eq!((plan.block().x, plan.num_warps()), (96, 3));
    assert_eq!(planner.plan(&halves, &Request::for_items(5)).unwrap().block().x, 64);

    // A wave's registers are taken even if half of it is idle.
    assert_eq!(planner.occupancy(&halves, 96, 0), planner.occupancy(&whole, 128, 0));
    let rules = |threads| {
        let report = planner.check(&kernel(256, Some(32)), &Request::for_grid(1).block(threads));
        Vec::from_iter(report.violations().iter().map(|violation| violation.rule()))
    };
    assert_eq!((rules(512), rules(544)), (vec![], vec![Rule::Registers]));
}
