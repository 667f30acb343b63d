//! What `check` finds, warns of and leaves unchecked.

use warpfit_core::{
    Contract, Device, Facts, Kernel, Lanes, LaunchPlanner, Request, RequiredBlock, Rule,
};

use crate::{assert_rows, check, fault, list, outcome, plan, query};

#[test]
fn each_rule_breaks_just_past_its_limit_and_gives_both_numbers() {
    assert_rows(
        |launch| outcome(check(launch)),
        "
        h100 grid=[1,65535] block=32 => fits
        h100 grid=[1,65536] block=32 => grid-dim.y 65536/65535
        h100 grid=[1,0] block=32 => empty-grid.y 0/1
        h100 grid=[1,0] block=32 allow=empty-grid => empty
        h100 items=0 block=32 => empty
        h100 items=0 grid=5 block=32 => empty
        h100 items=[0,99] grid=1 block=32 => empty
        h100 block=[1,1,65] => block-dim.z 65/64
        h100 block=[32,0] block_rule=pow2-warps => block-dim.y 0/1
        h100 block=1025 => threads-per-block 1025/1024; block-dim.x 1025/1024
        mi300x num_warps=16 => fits
        mi300x num_warps=32 => threads-per-block 2048/1024
        h100 block=257 max_threads=256 => launch-bounds 257/256
        h100 block=32 registers=256 => registers 256/255
        h100 block=1024 registers=64 => fits
        h100 block=1024 registers=65 => registers 73728/65536
        # 25 warps take the registers of 28.
        h100 block=768 registers=80 => fits
        h100 block=769 registers=80 => registers 71680/65536
        h100 block=[32,2] required_block=[32,4] => required-block.y 2/4
        h100 block=96 block_rule=any-warps => fits
        mi300x block=96 block_rule=any-warps => block-rule 96/64
        h100 block=192 block_rule=pow2-warps => block-rule 6/4
        mi300x lanes=32 => lanes 32/64
        h100 smem=232000 static_smem=448 => fits
        h100 smem=232000 static_smem=449 => shared-memory 232449/232448
        mi300x grid=16777215 block=256 => fits
        mi300x grid=16777216 block=256 allow=threads-per-launch => threads-per-axis.x 4294967296/4294967295
        mi300x grid=[8388608,2] block=256 => threads-per-launch 4294967296/4294967295
        mi300x grid=[8388608,2] block=256 allow=threads-per-launch => fits
        h100 items=64 grid=2 block=32 => fits
        h100 items=65 grid=2 block=32 => coverage.x 65/64
        h100 items=65 grid=2 block=32 indexing=stride => fits
        h100 items=65 grid=0 block=32 indexing=stride => empty-grid.x 0/1; coverage.x 65/0
        h100 items=2147483647 block=256 index_width=i32 => fits
        h100 items=2147483648 block=256 index_width=i32 => index-width.x 2147483648/2147483647
        h100 items=2147483647 block=192 index_width=i32 => index-width.x 2147483711/2147483647
        h100 items=2147483392 grid=1 block=256 index_width=i32 indexing=stride => fits
        h100 items=2147483393 grid=1 block=256 index_width=i32 indexing=stride => index-width.x 2147483648/2147483647
        h100 items=1 grid=8388609 block=256 index_width=i32 indexing=stride => index-width.x 2147483904/2147483647
        h100 grid=[1,9] block=32 indexing=direct,offset max_logical_grid=[1,8] => grid-dim.y 9/8
        h100 grid=[4096,2048] block=256 rewritten => index-width 2147483648/2147483647
        h100 grid=9 block=32 cluster=9 => cluster 9/8
        h100 grid=16 block=32 cluster=16 large_clusters => fits
        h100 grid=[2,3] block=32 cluster=[2,2] => cluster.y 3/2
        h100 cluster=0 => cluster 0/1
        h100 param_bytes=32765 => param-bytes 32765/32764
        a100 arch=sm_90 => arch 90/80
        b200 tensor_memory=512 => fits
        b200 tensor_memory=528 => tensor-memory 528/512
        h100 tensor_memory=0 => fits
        h100 tensor_memory=32 => tensor-memory 32/0
        b200 block=32 tensor_memory=32 also=h100 => fits
        h100 stack_bytes=524288 => fits
        h100 stack_bytes=524289 => stack 524289/524288
        ",
    );
}

#[test]
fn a_block_too_large_for_64_bits_is_still_counted_in_warps() {
    assert_rows(
        |launch| list(check(launch).violations.iter().filter(|each| each.rule() == Rule::BlockRule).map(fault)),
        "
        h100 block=[4294967296,4294967296] block_rule=pow2-warps =>
        h100 block=[4294967296,12884901888] block_rule=pow2-warps => block-rule 1729382256910270464/1152921504606846976
        h100 block=[4294967297,4294967297] block_rule=any-warps => block-rule 18446744082299486209/32
        ",
    );
}

#[test]
fn warps_need_not_have_a_power_of_two_of_lanes() {
    let h100 = Device::named("h100").unwrap();
    let mut limits = *h100.limits();
    limits.lanes = 24;
    let planner = LaunchPlanner::new(Device::new("odd", h100.arch(), limits).unwrap());
    assert_rows(
        |launch| outcome(query(launch).0.check(&planner).unwrap()),
        "
        h100 block=96 block_rule=pow2-warps => fits
        h100 block=72 block_rule=pow2-warps => block-rule 3/2
        h100 block=64 block_rule=any-warps => block-rule 64/24
        ",
    );
}

#[test]
fn a_lowered_device_breaks_rules_that_no_real_one_does() {
    let planner = query("h100").1.lowered(|limits| {
        (limits.max_block.x, limits.cooperative_threads_per_sm) = (512, 0);
    });
    assert_rows(
        |launch| outcome(query(launch).0.check(planner.as_ref().unwrap()).unwrap()),
        "
        h100 num_warps=32 => block-dim.x 1024/512
        h100 grid=1 block=32 cooperative => residency 1/0
        ",
    );
}

#[test]
fn without_a_block_only_what_every_block_breaks_is_a_violation() {
    assert_rows(
        |launch| outcome(check(launch)),
        "
        h100 => unknown
        h100 policy=fill allow=empty-grid => unknown
        h100 smem=1 => fits
        h100 registers=32 => fits
        h100 lanes=32 => fits
        h100 grid=0 => empty-grid.x 0/1
        h100 required_block=256 block_rule=pow2-warps => fits
        h100 smem=300000 => shared-memory 300000/232448
        h100 grid=[1,65536] => grid-dim.y 65536/65535
        h100 items=100 grid=1 => fits
        h100 items=100 grid=1 items_per_block=99 => coverage.x 100/99
        h100 items=3000000000 => fits
        h100 items=3000000000 items_per_block=1 => grid-dim.x 3000000000/2147483647
        h100 items=3000000000 row_len=64 => grid-dim.x 3000000000/2147483647
        h100 items=3000000000 index_width=i32 => index-width.x 3000000000/2147483647
        h100 items=2000000000 index_width=i32 indexing=stride => fits
        h100 items=100000 cooperative => fits
        h100 items=100000 cooperative items_per_block=1 => residency 100000/4224
        h100 items=[4,100000] row_len=64 => grid-dim.y 100000/65535
        h100 items=[4,100000] row_len=64 block_axis=y => grid-dim.y 100000/65535
        h100 items=[4,100000] item_per_block_row=y => fits
        h100 items=[4,100000] item_per_block_row=x => grid-dim.y 100000/65535
        mi300x items=4294967296 item_per_block_row=x allow=threads-per-launch => fits
        mi300x items=4294967296 => threads-per-axis.x 4294967296/4294967295; threads-per-launch 4294967296/4294967295
        mi300x items=4294967296 indexing=stride => fits
        mi300x items=[1048576,4096] items_per_thread=1 item_per_block_row=x block_axis=y => fits
        mi300x items=[65536,65536] indexing=direct,stride => fits
        mi300x grid=[4294967296] indexing=stride => grid-dim.x 4294967296/2147483647; threads-per-axis.x 4294967296/4294967295; threads-per-launch 4294967296/4294967295
        ",
    );
}

#[test]
fn a_cooperative_grid_fits_fails_or_is_unknown() {
    assert_rows(
        |launch| outcome(check(&format!("{launch} cooperative"))),
        "
        h100 grid=132 block=256 => fits
        h100 grid=133 block=256 => unknown
        h100 grid=133 block=256 registers=64 => fits
        h100 grid=133 block=256 static_smem=0 => unknown
        h100 grid=1056 block=256 => unknown
        h100 grid=1057 block=256 => residency 1057/1056
        h100 grid=528 block=256 registers=64 static_smem=0 => fits
        h100 grid=529 block=256 registers=64 static_smem=0 => residency 529/528
        h100 grid=396 block=256 blocks_per_sm=3 => fits
        h100 grid=397 block=256 blocks_per_sm=3 => residency 397/396
        h100 grid=4 block=256 blocks_per_sm=3 cluster=4 => fits
        h100 grid=8 block=256 blocks_per_sm=3 cluster=4 => unknown
        sm_90 grid=3 block=256 blocks_per_sm=3 => fits
        sm_90 grid=4 block=256 blocks_per_sm=3 => unknown
        sm_90 grid=1 block=256 blocks_per_sm=0 => residency 1/0
        ",
    );
    for (launch, missing) in [
        ("sm_90 grid=2", "the SM count"),
        ("h100 grid=8 cluster=4", "resident clusters"),
        ("h100 grid=133", "registers"),
    ] {
        let reason = check(&format!("{launch} block=256 cooperative")).undecided.unwrap();
        assert!(reason.contains(missing), "{reason}");
    }
}

#[test]
fn a_launch_is_held_to_the_cluster_and_the_shared_memory_that_its_kernel_needs() {
    let mut facts = Facts::new();
    (facts.required_cluster, facts.resident_clusters) = (Some(4.into()), Some(5));
    let kernel = Kernel::new("k", facts, Contract::new().cooperative().smem(0, 0, 4));
    let launch = Request::for_grid(20).block(32);
    for (request, expected) in [
        (launch, ""),
        (launch.cluster(4).smem(128), ""),
        (launch.grid(24), "residency 24/20"),
        (launch.grid(2).cluster(2), "cluster 2/4"),
        (launch.smem(127), "shared-memory 127/128"),
    ] {
        let report = query("h100").1.check(&kernel, &request);
        assert_eq!(list(report.violations().iter().map(fault)), expected);
        assert_eq!(report.undecided(), None);
    }
}

#[test]
fn warnings_start_where_the_risk_does() {
    let rules = |answer: crate::Answer| list(answer.warnings.iter().map(|warning| warning.rule));
    let both = "
        h100 items=1073741824 block=256 =>
        h100 items=1073741825 block=256 => index-width
        h100 grid=4194304 block=256 =>
        h100 grid=4194305 block=256 => index-width
        h100 items=2000000000 block=256 index_width=i32 =>
        h100 items=[65536,32768] block=256 index_width=i32 =>
        h100 items=[65537,32768] block=256 index_width=i32 => index-width
        h100 items=[65537,1,32768] block=256 index_width=i32 => index-width
        h100 items=3000000000 block=256 index_width=i32 =>
        h100 grid=1 block=32 static_smem=49152 =>
        h100 grid=1 block=32 static_smem=49153 => shared-memory
        h100 grid=1 block=32 static_smem=232448 => shared-memory
        h100 grid=1 block=32 static_smem=232449 =>
        h100 grid=1 block=1 stack_bytes=15887 =>
        h100 grid=1 block=1 stack_bytes=15888 => stack
        sm_90 grid=1 block=32 indexing=stride policy=fill => residency
        sm_90 grid=1 block=32 indexing=stride policy=always => residency
        sm_90 grid=1 block=32 indexing=stride =>
        sm_90 grid=1 block=32 policy=fill =>
        h100 grid=1 block=32 indexing=stride policy=fill =>
        ";
    assert_rows(|launch| rules(check(launch)), both);
    assert_rows(|launch| rules(plan(launch)), both);
    assert_rows(
        |launch| rules(plan(launch)),
        "
        h100 grid=0 block=32 => empty-grid
        h100 grid=0 block=32 allow=empty-grid =>
        h100 items=0 block=32 =>
        # A cap does not make the work smaller.
        h100 grid=4194305 block=256 indexing=stride policy=fill => index-width
        ",
    );
}

#[test]
fn what_is_not_stated_is_listed_as_unchecked() {
    let unchecked = |device: &str, change: fn(&mut Facts, &mut Contract, &mut Request)| {
        let planner = query(device).1;
        let mut facts = Facts::new()
            .registers(32)
            .static_smem(0)
            .max_threads(256)
            .param_bytes(8)
            .stack_bytes(0);
        (facts.arch, facts.required_block) = (Some(planner.device().arch()), RequiredBlock::None);
        let mut contract =
            Contract::new().lanes(Lanes::Any).index_width(warpfit_core::IndexWidth::U64);
        let mut request = Request::for_items(64).block(64);
        change(&mut facts, &mut contract, &mut request);
        list(planner.check(&Kernel::new("k", facts, contract), &request).unchecked().iter())
    };
    assert_eq!(unchecked("h100", |_, _, _| {}), "");
    assert_eq!(unchecked("mi300x", |_, _, _| {}), "param-bytes");
    assert_eq!(
        unchecked("h100", |_, _, request| *request = Request::for_grid(1).block(64)),
        "coverage; index-width"
    );
    assert_eq!(
        unchecked("h100", |_, contract, _| *contract = Contract::new()),
        "lanes; index-width"
    );
    assert_eq!(
        unchecked("h100", |facts, _, _| *facts = Facts::new()),
        "launch-bounds; registers; required-block; shared-memory; param-bytes; arch; stack"
    );
}

#[test]
fn a_rule_is_unchecked_only_where_it_applies() {
    assert_rows(
        |row| {
            let (rule, launch) = row.split_once(':').unwrap();
            let is_unchecked = check(launch).unchecked.contains(&rule.parse().unwrap());
            (if is_unchecked { "unchecked" } else { "judged" }).into()
        },
        "
        threads-per-block: h100 grid=1 => unchecked
        block-rule: h100 grid=1 => judged
        block-rule: h100 grid=1 block_rule=any-warps => unchecked
        block-rule: h100 block=32 block_rule=any-warps => judged
        shared-memory: h100 grid=1 static_smem=0 => judged
        shared-memory: h100 grid=1 static_smem=0 smem_per_warp=4 => unchecked
        grid-dim: h100 block=32 => unchecked
        grid-dim: h100 items=64 => unchecked
        grid-dim: h100 items=64 items_per_block=1 => judged
        grid-dim: h100 grid=1 => judged
        cluster: h100 block=32 => judged
        cluster: h100 block=32 cluster=2 => unchecked
        threads-per-axis: h100 block=64 => judged
        threads-per-axis: mi300x block=64 => unchecked
        threads-per-axis: mi300x grid=1 => unchecked
        threads-per-axis: mi300x grid=1 block=64 => judged
        threads-per-launch: h100 block=64 => judged
        threads-per-launch: mi300x block=64 => unchecked
        threads-per-launch: mi300x grid=1 block=64 => judged
        coverage: h100 items=64 grid=1 => unchecked
        residency: h100 grid=1 block=64 => judged
        residency: h100 grid=1 block=64 cooperative => unchecked
        residency: h100 grid=1 cooperative blocks_per_sm=1 => unchecked
        residency: h100 grid=1 block=64 cooperative registers=8 static_smem=0 => judged
        residency: mi300x grid=1 block=64 cooperative registers=8 static_smem=0 => unchecked
        residency: mi300x grid=1 block=64 cooperative registers=8 static_smem=0 scalar_registers=8 => judged
        residency: mi300x grid=1 block=64 cooperative blocks_per_sm=1 => judged
        tensor-memory: h100 block=64 => judged
        tensor-memory: b200 block=64 => unchecked
        tensor-memory: b200 block=64 tensor_memory=0 => judged
        stack: h100 block=64 => unchecked
        stack: h100 block=64 stack_bytes=0 => judged
        param-bytes: h100 block=64 param_bytes=8 also=mi300x => unchecked
        ",
    );
}
