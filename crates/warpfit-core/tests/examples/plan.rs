//! Which repair `plan` makes, for which rule, and what a refusal still holds against a launch.

use warpfit_core::{Contract, Dim3, Facts, Kernel, PlanError, Request, Rule};

use crate::{assert_rows, list, outcome, plan, query};

#[test]
fn a_block_shrinks_as_little_as_it_can() {
    assert_rows(
        |launch| outcome(plan(launch)),
        "
        mi300x grid=4096 num_warps=32 => threads-per-block: num_warps 32 → 16
        h100 grid=4 block=1024 items_per_block=1 registers=80 block_rule=any-warps => registers: block.x 1,024 → 768
        h100 grid=4 block=1024 items_per_block=1 registers=80 block_rule=pow2-warps => registers: block.x 1,024 → 512
        h100 grid=4 block=2048 items_per_thread=1 block_rule=any-warps => threads-per-block: block.x 2,048 → 1,024; threads-per-block: grid.x 4 → 8
        h100 grid=4 block=2048 items_per_thread=1 block_rule=any-warps indexing=stride => threads-per-block: block.x 2,048 → 1,024
        h100 grid=4 block=[8,200] items_per_block=1 block_rule=any-warps block_axis=y => threads-per-block: block.y 200 → 128
        h100 grid=4 block=1024 items_per_block=1 block_rule=any-warps smem_per_thread=256 => shared-memory: block.x 1,024 → 896; shared-memory: shared memory 262,144 → 229,376
        ",
    );
}

#[test]
fn a_grid_is_capped_or_sliced_as_little_as_it_can_be() {
    assert_rows(
        |launch| outcome(plan(launch)),
        "
        h100 grid=[1,70000] block=32 indexing=direct,stride => grid-dim: grid.y 70,000 → 65,535
        h100 grid=[1,70000] block=32 indexing=direct,stride granule=[1,8] => grid-dim: grid.y 70,000 → 65,528
        h100 grid=[1,65535] block=32 indexing=direct,stride granule=[1,8] policy=never => fits
        h100 grid=[65535,70000] block=32 indexing=stride,stride granule=8 => grid-dim: grid.y 70,000 → 65,535
        h100 grid=[70000,65535,70000] block=32 indexing=direct,stride,stride granule=[1,8] => grid-dim: grid.z 70,000 → 65,535
        h100 grid=7 block=32 indexing=stride cluster=2 => cluster: grid.x 7 → 6
        mi300x items=5000000000 block=256 indexing=stride index_width=u64 => threads-per-axis: grid.x 19,531,250 → 16,777,215
        mi300x items=5000000000 block=256 indexing=stride => threads-per-axis: grid.x 19,531,250 → 8,388,607
        mi300x grid=19531250 block=256 items_per_thread=4 indexing=stride => threads-per-axis: grid.x 19,531,250 → 2,097,151
        h100 items=2147480000 block=256 indexing=stride index_width=i32 => index-width: grid.x 8,388,594 → 14
        mi300x grid=[100000,1000] block=256 indexing=stride => threads-per-launch: grid.x 100,000 → 16,777
        mi300x grid=[100000,1000] block=256 indexing=offset,stride => threads-per-launch: grid.y 1,000 → 167
        mi300x grid=[100000,1000] block=256 indexing=offset => threads-per-launch: launches 1 → 6
        mi300x items=5000000000 block=256 indexing=offset => threads-per-axis: launches 1 → 2
        h100 grid=[1,131071] block=32 indexing=direct,offset => grid-dim: launches 1 → 3
        h100 grid=[1,68718428160] block=32 indexing=direct,offset => grid-dim: launches 1 → 1,048,576
        h100 grid=5000 block=256 indexing=stride cooperative blocks_per_sm=3 => residency: grid.x 5,000 → 396
        h100 grid=5000 block=256 indexing=stride cooperative => residency: grid.x 5,000 → 132
        h100 grid=[5,132] block=256 indexing=stride,stride granule=[1,8] cooperative => residency: grid.x 5 → 1
        ",
    );
}

/// An H100 holds 132 × 8 = 1,056 of these blocks.
#[test]
fn a_policy_reduces_strided_axes_to_the_resident_blocks() {
    assert_rows(
        |launch| outcome(plan(&format!("h100 block=256 indexing=stride {launch}"))),
        "
        policy=fill grid=1056 => fits
        policy=fill grid=1056 granule=100 => fits
        policy=fill grid=5000 => residency: grid.x 5,000 → 1,056
        policy=fill grid=5000 registers=64 => residency: grid.x 5,000 → 528
        policy=fill grid=5000 granule=100 => residency: grid.x 5,000 → 1,000
        policy=fill grid=[5000,10] => residency: grid.x 5,000 → 105
        policy=fill grid=[5000,2000] => residency: grid.x 5,000 → 1
        policy=fill grid=[5000,2000] granule=4 => residency: grid.x 5,000 → 4
        policy=fill grid=5000 indexing=direct => fits
        policy=fill grid=5000 indexing=offset => fits
        policy=always grid=1000 => fits
        policy=always grid=1056 => fits
        policy=always grid=2000 => residency: grid.x 2,000 → 1,056
        policy=always grid=6000 granule=5 => residency: grid.x 6,000 → 5,280
        policy=always grid=5000 granule=5 => residency: grid.x 5,000 → 1,055
        # It keeps 16 tiles a block, and at most 64 waves.
        policy=always grid=100000 => residency: grid.x 100,000 → 5,280
        policy=always grid=5000000 => residency: grid.x 5,000,000 → 67,584
        ",
    );
}

#[test]
fn a_refusal_holds_what_no_repair_cures() {
    assert_rows(
        |launch| outcome(plan(launch)),
        "
        h100 grid=[1,70000] block=32 indexing=direct,stride policy=never => grid-dim.y 70000/65535
        h100 grid=[1,70000] block=32 indexing=direct,stride granule=[1,65536] => grid-dim.y 70000/65535
        h100 grid=[1,70000,70000] block=32 indexing=direct,stride => grid-dim.z 70000/65535
        h100 grid=[1,70000] block=2048 items_per_block=1 block_rule=any-warps => grid-dim.y 70000/65535
        h100 grid=[1,70000] num_warps=64 block_rule=fixed => threads-per-block 2048/1024; grid-dim.y 70000/65535
        h100 grid=[1,70000] => grid-dim.y 70000/65535
        h100 grid=[1,68718428161] block=32 indexing=direct,offset => too-many-launches 1048577/1048576
        h100 grid=1 items=5000 block=2048 block_rule=any-warps items_per_block=4999 => threads-per-block 2048/1024; block-dim.x 2048/1024; coverage.x 5000/4999
        h100 items=100 required_block=[32,64] => threads-per-block 2048/1024
        h100 items=100 smem=300000 => shared-memory 300000/232448
        h100 grid=2000 block=256 indexing=offset cooperative => residency 2000/1056
        h100 grid=133 block=256 cooperative => unknown
        sm_90 grid=133 block=256 cooperative indexing=stride => unknown
        h100 grid=133 block=256 cooperative lanes=64 => lanes 64/32
        ",
    );
}

#[test]
fn a_refusal_says_which_launch_it_judged() {
    let (query, planner) =
        query("h100 items=[4096,70000] block=2048 block_rule=any-warps smem_per_warp=4");
    let (kernel, request) = &query.launches().unwrap()[0];
    let error = planner.plan(kernel, request).unwrap_err();
    let report = error.report().unwrap();
    assert_eq!(
        (report.grid(), report.block(), report.smem()),
        (Some(Dim3::new(4, 70_000, 1)), Some(1024.into()), 128)
    );
}

#[test]
fn a_refusal_without_a_block_is_of_one_that_the_planner_chose() {
    let refusal = plan("h100 items=[4096,70000]");
    assert!(!refusal.unchecked.contains(&Rule::GridDim), "{:?}", refusal.unchecked);
    let refusal = plan("h100 grid=133 cooperative smem=200000 static_smem=0 registers=8");
    assert_eq!((refusal.violations[0].rule(), refusal.undecided), (Rule::Residency, None));
}

#[test]
fn only_a_new_block_under_the_recompile_rule_needs_a_compile() {
    assert_rows(
        |launch| plan(launch).needs_recompile.to_string(),
        "
        h100 grid=4 num_warps=64 => true
        h100 grid=4 block_rule=recompile => true
        h100 grid=0 block_rule=recompile => false
        h100 grid=[1,70000] num_warps=4 indexing=direct,stride => false
        h100 grid=4 num_warps=64 block_rule=pow2-warps items_per_block=1 => false
        ",
    );
}

#[test]
fn an_open_block_keeps_to_the_bounds_and_the_row() {
    assert_rows(
        |launch| list(plan(launch).launches.iter().map(|launch| launch.block.product())),
        "
        h100 items=1000 max_threads=20 => 20
        h100 items=1000 max_threads=20 block_rule=any-warps =>
        h100 items=1000 max_threads=32 => 32
        h100 items=1000 max_threads=63 => 32
        h100 items=1000 required_block=[8,3] => 24
        h100 items=4 row_len=5 => 32
        mi300x items=4 row_len=5 => 64
        # Only the largest blocks cover these.
        h100 grid=1 items=1024 => 1024
        h100 grid=1 items=990 => 992
        h100 grid=1 items=990 block_rule=pow2-warps => 1024
        h100 grid=1 items=1025 =>
        # Only small blocks fit these, and the largest of them is taken.
        h100 items=100000 smem_per_warp=77000 => 96
        h100 items=100000 smem_per_warp=200000 => 32
        ",
    );
}

#[test]
fn a_block_may_reach_the_row_rounded_up_and_no_further() {
    assert_rows(
        |launch| {
            plan(&format!("h100 grid=1 row_len=96 block_axis=y item_per_block_row=y {launch}"))
                .verdict
                .to_string()
        },
        "
        items=[1,96] block_rule=any-warps => fits
        items=[1,97] block_rule=any-warps => fails
        items=[1,128] block_rule=pow2-warps => fits
        items=[1,129] block_rule=pow2-warps => fails
        ",
    );
}

#[test]
fn an_axis_that_stays_whole_need_not_be_whole_granules() {
    let (query, planner) =
        query("h100 grid=[2,3,3] block=1 indexing=offset,offset,offset granule=[1,1,2]");
    let planner = planner.lowered(|limits| limits.max_threads_per_launch = Some(6)).unwrap();
    let launches = query.plan(&planner.max_launches(3)).unwrap().launches;
    assert_eq!(Vec::from_iter(launches.iter().map(|each| each.grid)), [Dim3::new(2, 1, 3); 3]);
}

#[test]
fn slices_come_in_order_with_x_fastest() {
    let (query, planner) = query("h100 grid=[5,3] block=32 indexing=offset,offset");
    let planner = planner.lowered(|limits| limits.max_grid = Dim3::new(3, 2, 1)).unwrap();
    let launches = query.plan(&planner).unwrap().launches;
    let slices =
        launches.iter().map(|each| [each.offset.x, each.offset.y, each.grid.x, each.grid.y]);
    assert_eq!(Vec::from_iter(slices), [[0, 0, 3, 2], [3, 0, 2, 2], [0, 2, 3, 1], [3, 2, 2, 1]]);
}

#[test]
fn a_request_without_work_or_meaning_is_invalid() {
    let planner = query("h100").1;
    let no_granule = Kernel::new("k", Facts::new(), Contract::new().granule(0));
    for (kernel, request) in [
        (&Kernel::default(), Request::new().block(32)),
        (&no_granule, Request::for_grid(1).block(32)),
    ] {
        assert!(matches!(planner.plan(kernel, &request), Err(PlanError::Invalid(_))));
    }
    assert!(!planner.fits(&no_granule, &Request::for_grid(1).block(32)));
}
