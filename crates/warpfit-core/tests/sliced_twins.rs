//! What an automatic twin may be given.

use warpfit_core::{
    Axis, Contract, Device, Facts, IndexWidth, Indexing, Kernel, LaunchPlanner, Request, Rule,
};

const FULL: [u64; 3] = [u32::MAX as u64; 3];

/// The count of launches, or the first rule broken with its two numbers.
fn plan(
    device: &str,
    max_grid: [u64; 3],
    width: Option<IndexWidth>,
    request: Request,
) -> Result<u64, Option<(Rule, u128, u128)>> {
    let contract = width.map_or(Contract::new(), |width| Contract::new().index_width(width));
    let twin = Kernel::new(
        "twin",
        Facts::new().max_logical_grid(max_grid),
        contract.sliced_twin().map_err(|_| None)?,
    );
    let planned =
        LaunchPlanner::new(Device::named(device).map_err(|_| None)?).plan(&twin, &request);
    planned.map(|plan| plan.launch_count()).map_err(|error| {
        let first = error.report()?.violations().first()?;
        Some((first.rule(), first.requested(), first.limit()))
    })
}

#[test]
fn threads_from_2p31_need_a_width_that_holds_them() {
    let rows = |rows: u64| Request::for_grid([2, rows]).block(1024);
    let refused = |threads: u128, limit: u128| Err(Some((Rule::IndexWidth, threads, limit)));
    assert_eq!(plan("h100", FULL, None, rows((1 << 20) - 1)), Ok(17));
    assert_eq!(plan("h100", FULL, None, rows(1 << 20)), refused(1 << 31, (1 << 31) - 1));
    assert_eq!(
        plan("h100", FULL, Some(IndexWidth::I32), rows(1 << 20)),
        refused(1 << 31, (1 << 31) - 1)
    );
    assert_eq!(plan("h100", FULL, Some(IndexWidth::U32), rows(1 << 20)), Ok(17));
    assert_eq!(
        plan("h100", FULL, Some(IndexWidth::U32), rows(1 << 21)),
        refused(1 << 32, (1 << 32) - 1)
    );
    let items = Request::for_items(5_000_000_000).block(256);
    assert_eq!(plan("mi300x", FULL, Some(IndexWidth::U64), items), Ok(2));
    assert_eq!(plan("mi300x", FULL, None, items), refused(5_000_000_000, (1 << 31) - 1));
    // Few threads, each with many items.
    let long_rows = Request::for_rows([1 << 16, 1 << 16], 8).block(32);
    assert!(matches!(plan("h100", FULL, None, long_rows), Err(Some((Rule::IndexWidth, ..)))));
}

#[test]
fn the_logical_grid_stays_within_what_the_code_is_right_for() {
    let (wide, rows) = (Some(IndexWidth::U64), |rows: u64| Request::for_grid([1, rows]).block(32));
    assert_eq!(
        plan("h100", [9, 65_535, 9], wide, rows(65_536)),
        Err(Some((Rule::GridDim, 65_536, 65_535)))
    );
    assert_eq!(plan("h100", FULL, wide, rows(u32::MAX.into())), Ok(65_537));
    assert_eq!(
        plan("h100", FULL, wide, rows(1 << 32)),
        Err(Some((Rule::GridDim, 1 << 32, (1 << 32) - 1)))
    );
}

#[test]
fn only_direct_axes_become_offset_axes() {
    let twin = Contract::new().stride(Axis::X).sliced_twin().unwrap();
    assert_eq!(twin.indexing, [Indexing::Stride, Indexing::Offset, Indexing::Offset]);
    let refusal = |contract: Contract| contract.sliced_twin().unwrap_err().to_string();
    assert!(refusal(Contract::new().cooperative()).contains("wait for each other"));
    assert!(refusal(Contract::new().offset(Axis::Y)).contains("takes a slice already"));
}
