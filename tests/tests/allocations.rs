//! Planning with a stated block, and checking a legal launch, allocate nothing.

use warpfit::{
    Axis, BlockRule, Contract, Device, Facts, GridPolicy, Kernel, LaunchPlanner, Request, Variant,
};
use warpfit_tests::allocations::{self, Counting};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_plan_allocates_nothing_even_with_repairs_warnings_and_slices() {
    let planner = LaunchPlanner::new(Device::named("mi300x").unwrap());
    let contract = Contract::new()
        .items_per_thread(1)
        .block(BlockRule::AnyWarps)
        .stride(Axis::X)
        .offset(Axis::Y);
    let kernel = Kernel::new("k", Facts::new().registers(40), contract);
    let legal = Request::for_items(1_000_003).block(256);
    for request in [
        legal,
        legal.num_warps(32),
        legal.items(1 << 40),
        legal.items([9, 1 << 20]),
        legal.items(0),
        legal.policy(GridPolicy::Fill),
    ] {
        let count = allocations::during(|| {
            let plan = planner.plan(&kernel, &request).unwrap();
            assert_eq!(plan.launches().count() as u64, plan.launch_count());
            planner.choose([Variant::new(&kernel, request)]).unwrap();
        });
        assert_eq!(count, 0, "{request:?}");
    }
    assert_eq!(allocations::during(|| drop(planner.check(&kernel, &legal))), 0);
}
