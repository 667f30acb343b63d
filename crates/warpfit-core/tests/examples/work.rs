//! Work that is written as rows, strides or a bare grid, and the blocks that a contract can name.

use warpfit_core::batch::Query;
use warpfit_core::{Contract, Facts, Kernel, PlanError, Request, Rule};

use crate::{assert_rows, check, list, outcome, plan, query};

#[test]
fn an_index_that_may_wrap_is_warned_of_and_not_counted_as_checked() {
    let rows = "
        h100 items=1048576 row_len=4096 block=1024 index_width=u32 =>
        h100 items=1048641 row_len=4096 block=1024 index_width=u32 => index-width
        h100 items=14200 row_len=152064 block=1024 index_width=i32 => index-width
        h100 grid=33554431 block=128 items=4294967168 indexing=stride index_width=u64 =>
        h100 grid=2^25 block=128 items=4294967168 indexing=stride index_width=u64 => index-width
        h100 grid=2^25 block=128 items=1000 indexing=stride => index-width
        ";
    for verb in [check, plan] {
        assert_rows(|launch| list(verb(launch).warnings.iter().map(|own| own.rule)), rows);
        assert_rows(
            |launch| list(verb(launch).unchecked.iter().filter(|&&rule| rule == Rule::IndexWidth)),
            rows,
        );
    }
    assert_eq!(
        outcome(check("h100 items=1 row_len=2^31 index_width=i32")),
        "index-width 2147483648/2147483647"
    );
    let capped = plan("h100 items=2^42 block=256 indexing=stride index_width=u64");
    assert_eq!((capped.launches[0].grid.x, capped.warnings.len()), (16_777_215, 0));
}

#[test]
fn a_twin_is_held_to_all_its_work() {
    assert_rows(
        |launch| outcome(plan(&format!("h100 block=256 rewritten {launch}"))),
        "
        items=[32768,100000] items_per_thread=4 indexing=offset,offset index_width=i32 => index-width 3276800000/2147483647
        grid=[32,100000] items_per_thread=4 indexing=offset,offset index_width=i32 => index-width 3276800000/2147483647
        grid=[128,100000] indexing=stride,offset index_width=i32 => index-width 3276800000/2147483647
        grid=[128,100000] indexing=stride,offset index_width=i32 policy=fill => index-width 3276800000/2147483647
        items=[1,100000] row_len=32768 indexing=offset,offset index_width=i32 => index-width 3276800000/2147483647
        # With neither items nor a width, a strided axis is held to what is launched.
        grid=[100000,70000] indexing=stride,offset => index-width: grid.x 100,000 → 119; grid-dim: launches 1 → 2
        ",
    );
    let guessed = plan("h100 block=256 rewritten grid=[100000,70000] indexing=stride,offset");
    assert_eq!(list(guessed.warnings.iter().map(|own| own.rule)), "index-width");
    assert!(guessed.unchecked.contains(&Rule::IndexWidth));
}

#[test]
fn a_twin_that_takes_rows_is_held_to_their_elements_and_not_to_its_threads() {
    assert_rows(
        |launch| outcome(plan(&format!("mi300x block=1024 rewritten indexing=offset {launch}"))),
        "
        items=2^23 row_len=64 index_width=u32 => threads-per-axis: launches 1 → 3
        items=2^23 row_len=512 index_width=u32 => index-width 4294967296/4294967295
        items=2^23 row_len=64 => index-width 8589934592/2147483647
        items=2^23 items_per_block=1 index_width=u32 => index-width 8589934592/4294967295
        ",
    );
}

#[test]
fn an_exact_grid_stays_exact() {
    assert_rows(
        |launch| outcome(plan(&format!("h100 items_per_thread=1 block_rule=any-warps {launch}"))),
        "
        grid=34 block=1024 registers=72 => registers: block.x 1,024 → 544; registers: grid.x 34 → 64
        grid=34 block=1024 registers=72 items=34816 => registers: block.x 1,024 → 896; registers: grid.x 34 → 39
        grid=34 block=1024 registers=72 items=34816 no_bounds_check => registers: block.x 1,024 → 544; registers: grid.x 34 → 64
        grid=1 block=100 => block-rule 100/32
        items=1000 block=256 no_bounds_check => coverage.x 1024/1000
        items=960 block=256 no_bounds_check => coverage: block.x 256 → 192; coverage: grid.x 4 → 5
        items=512 grid=3 block=256 no_bounds_check => coverage.x 768/512
        ",
    );
}

#[test]
fn what_is_undecided_here_fails_where_an_extra_target_refuses_it() {
    assert_rows(
        |launch| outcome(plan(&format!("h100 grid=264 block=256 cooperative {launch}"))),
        "
        also=t4 => residency 264/160
        also=h200 => unknown
        ",
    );
}

#[test]
fn a_contract_names_any_block_a_power_of_two_or_a_set() {
    assert_rows(
        |launch| outcome(check(&format!("h100 {launch}"))),
        "
        block=7 block_rule=any => fits
        block=8 block_rule=pow2-threads => fits
        block=8 block_rule=pow2-warps => block-rule 8/32
        block=96 block_rule=pow2-threads => block-rule 96/64
        block=1024 block_sizes=32,1024 => fits
        block=256 block_sizes=[32,1024] => block-rule 256/1024
        ",
    );
    assert_rows(
        |launch| list(plan(&format!("h100 {launch}")).launches.iter().map(|launch| launch.block.x)),
        "
        items=1000 block=1024 max_threads=100 block_rule=any => 100
        items=1000 block=24 block_rule=pow2-threads => 16
        items=1000 max_threads=20 block_rule=pow2-threads => 16
        items=1000 block_rule=any no_bounds_check => 1000
        items=1000 block=1024 registers=80 block_sizes=32,1024 => 32
        items=1000 block=1024 registers=80 block_sizes=32,1024 block_rule=fixed =>
        items=8192 row_len=4096 block_sizes=32,1024 => 1024
        items=8192 row_len=20 block_sizes=32,1024 => 32
        ",
    );
}

#[test]
fn the_words_survive_a_record_and_a_set_without_meaning_is_invalid() {
    let (planner, request) = (query("h100").1, Request::for_grid(1).block(32));
    let kernel = |contract| Kernel::new("k", Facts::new(), contract);
    let own = kernel(Contract::new().block_sizes(&[32, 1024]).no_bounds_check());
    let line = serde_json::to_string(&Query::describing(planner.device(), &own, &request)).unwrap();
    assert_eq!(Query::from_json(&line).unwrap().launches().unwrap()[0].0, own);
    for sizes in [&[][..], &[0], &[1 << 16], &[32; 17]] {
        let outcome = planner.plan(&kernel(Contract::new().block_sizes(sizes)), &request);
        assert!(matches!(outcome, Err(PlanError::Invalid(_))), "{sizes:?}");
    }
}
