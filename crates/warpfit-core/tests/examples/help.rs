//! What help leads with. The guarantees show that its figures pass.

use crate::{Answer, assert_rows, check, plan};

fn lead(answer: &Answer) -> String {
    answer.violations[0].help().split("; ").next().unwrap().to_owned()
}

#[test]
fn help_leads_with_the_usual_cure() {
    assert_rows(
        |launch| lead(&check(launch)),
        "
        mi300x grid=1 block=256 items=16777217 items_per_block=1 => a grid that covers them breaks threads-per-axis, threads-per-launch: make the kernel stride and declare it, or give each block more work
        h100 grid=[8,70000] block=128 cluster=[1,2] indexing=direct,stride => grid.y = 65,534 fits
        mi300a grid=116 block=[1,1024] registers=132 => a block of 1 × 768 fits, if the kernel is right for it: declare a block rule
        mi300x items=2^32 items_per_block=128 num_warps=2 => num_warps = 1 fits (recompile the kernel)
        h100 grid=[1,88320] block=256 => swap y with x, the longest axis, in the launch and in the kernel: a grid of 88,320 fits
        h100 grid=34 block=1024 items_per_thread=1 block_rule=any-warps registers=72 => a block of 544 fits with a grid of 64
        h100 grid=12 block=32 cluster=12 => a cluster of 6 fits
        h100 grid=2000 block=256 cooperative => grid.x = 132 fits
        h100 block=1024 registers=300 => recompile with at most 64 registers
        ",
    );
    assert_eq!(
        lead(&plan("h100 items=8589934592 block=384 index_width=i32 cluster=2")),
        "index in 64 bits, or give each call at most 2,147,483,136 items"
    );
}

#[test]
fn the_second_limit_on_shared_memory_is_named_where_it_would_hold() {
    assert_rows(
        |launch| check(launch).violations[0].to_string().contains("oversized mode").to_string(),
        "
        sm_107 block=128 smem=334848 => true
        sm_107 block=128 smem=334849 => false
        sm_100 block=128 smem=334848 => false
        ",
    );
}
