//! Finds a planted bug with no GPU: a fixed 32 warps, which are 2,048 threads on 64 lanes.
//!
//! ```text
//! cargo run -p warpfit --features proptest --example find_fixed_warps
//! ```

use proptest::prop_assert;
use proptest::test_runner::{Config, TestRunner};
use warpfit::testing::SizeSearch;
use warpfit::testing::strategy::{devices, sizes};
use warpfit::{Kernel, LaunchPlanner, Request};

/// One block a row, with more warps for longer rows. It was only ever run on NVIDIA.
fn softmax_launch(columns: u64) -> Request {
    let num_warps = match columns {
        0..2048 => 4,
        2048..32_768 => 16,
        _ => 32,
    };
    Request::for_grid(4096).num_warps(num_warps)
}

fn main() {
    let mut runner = TestRunner::new(Config { failure_persistence: None, ..Config::default() });
    let outcome = runner.run(&(devices(), sizes(1..=1 << 20)), |(device, columns)| {
        let report = LaunchPlanner::new(device.into_inner())
            .check(&Kernel::default(), &softmax_launch(columns));
        prop_assert!(report.violations().is_empty(), "\n{report}");
        Ok(())
    });
    println!("proptest, over (device, columns):\n{}\n", outcome.expect_err("the bug is found"));

    let findings = SizeSearch::new().sizes(1..=1 << 20).run(|columns, _| softmax_launch(columns));
    println!("the size search, over every device:\n{findings}");
}
