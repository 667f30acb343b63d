//! The block that the planner prefers for a kernel whose code it has not read.

use crate::{assert_rows, list, plan};

fn block(launch: &str) -> String {
    list(plan(launch).launches.iter().map(|launch| launch.block.product()))
}

#[test]
fn items_get_a_larger_block_while_they_fit_the_cache() {
    assert_rows(
        block,
        "
        h100 items=40 => 64
        h100 items=50000 => 256
        h100 items=5000000 => 512
        h100 items=200000000 => 256
        mi300x items=40 => 64
        mi300x items=1000000000 => 256
        # Nothing says how the work follows the block.
        h100 grid=100000 => 256
        h100 grid=100000 smem=100000 => 1024
        ",
    );
}

#[test]
fn few_rows_get_large_blocks_and_many_get_small_ones() {
    assert_rows(
        block,
        "
        h100 items=16 row_len=4096 => 1024
        h100 items=65536 row_len=4096 => 256
        h100 items=65536 row_len=384 => 64
        mi300x items=16 row_len=4096 => 1024
        mi300x items=65536 row_len=384 => 64
        ",
    );
}

#[test]
fn only_a_contract_for_any_warps_gets_a_block_between_the_powers_of_two() {
    assert_rows(
        |rule| {
            let launches = ["items=[320,20000]", "items=16 row_len=320"];
            let blocks =
                launches.map(|launch| plan(&format!("h100 {launch} {rule}")).launches[0].block.x);
            list(blocks.map(u64::is_power_of_two))
        },
        "
        block_rule=any-warps => false; false
        block_rule=pow2-warps => true; true
        block_rule=fixed => true; true
        ",
    );
}

#[test]
fn the_drivers_count_of_resident_blocks_is_for_the_block_that_is_chosen_without_it() {
    for work in ["items=[5000000,1,4]", "items=3000000 policy=always", "items=9000 row_len=2048"] {
        let launch = format!("h100 {work} block_rule=any-warps indexing=stride,stride,stride");
        for count in [1, 2, 3] {
            let counted = format!("{launch} cooperative blocks_per_sm={count}");
            assert_eq!(block(&counted), block(&launch), "{counted}");
        }
    }
}
