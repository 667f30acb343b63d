//! How much a kernel's threads do, and the blocks that the planner takes for it.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use warpfit_core::reading::{Effort, Reading};
use warpfit_core::{BlockRule, Contract, Device, Facts, Kernel, LaunchPlanner, Request};
use warpfit_ptx::Code;

fn read(kernel: &str) -> Reading {
    Code::parse(include_str!("data/work.ptx").into()).unwrap().read(kernel).unwrap()
}

/// Waits, then bytes loaded, reloaded and stored.
fn memory(effort: Effort) -> [f32; 4] {
    [effort.waits, effort.loaded, effort.reloaded, effort.stored]
}

#[test]
fn straight_code_counts_its_bytes_and_waits() {
    for (kernel, expected) in [
        ("bytes", [1.0, 1.0, 0.0, 1.0]),
        ("vectors", [1.0, 16.0, 0.0, 16.0]),
        ("gather", [2.0, 8.0, 0.0, 4.0]),
        ("stencil", [1.0, 4.0, 0.0, 4.0]),
    ] {
        let work = read(kernel).work.unwrap();
        assert_eq!(memory(work.once), expected, "{kernel}");
        assert_eq!((work.per_item, work.per_element), (Effort::NONE, Effort::NONE), "{kernel}");
    }
}

#[test]
fn a_loop_over_a_row_counts_for_each_element() {
    for (kernel, width, expected) in [
        ("two_passes", 1.0, [2.0, 4.0, 4.0, 4.0]),
        ("unrolled", 1.0, [0.25, 4.0, 0.0, 4.0]),
        ("step_as_argument", 1.0, [0.0, 0.0, 0.0, 2.0]),
        ("packed_halves", 4.0, [0.25, 2.0, 0.0, 0.0]),
        ("fixed_table", 0.0, [0.0; 4]),
    ] {
        let work = read(kernel).work.unwrap();
        assert_eq!((work.width, memory(work.per_element)), (width, expected), "{kernel}");
    }
    assert_eq!(read("two_passes").work.unwrap().once.barriers, 1.0);
}

#[test]
fn a_loop_over_the_grid_counts_for_each_item() {
    let work = read("strided_total").work.unwrap();
    assert_eq!((memory(work.per_item), work.once.contended), ([1.0, 8.0, 0.0, 0.0], 1.0));
    assert!(read("fixed_table").work.unwrap().once.contended > 1.0);
}

#[test]
fn the_open_block_follows_the_work() {
    let planner = LaunchPlanner::new(Device::named("h100").unwrap());
    let block = |kernel, request: Request| {
        let bare = Kernel::new(kernel, Facts::new(), Contract::new().block(BlockRule::Pow2Warps));
        let kernel = bare.with_reading(Arc::new(read(kernel))).judged_at_launch();
        planner.plan(&kernel, &request).unwrap().block().x
    };
    // Twelve million bytes are in cache, where small blocks finish faster than they are issued.
    let items = Request::for_items(12_000_000);
    assert_eq!([block("bytes", items), block("vectors", items)], [512, 256]);
    assert!(block("fixed_table", items) >= 512);

    // Rows that are read twice must stay in cache, so fewer are resident.
    let rows = Request::for_rows(8_192, 12_288);
    assert_eq!(block("two_passes", rows), 1024);
    assert!(block("packed_halves", rows) <= 256);
}
