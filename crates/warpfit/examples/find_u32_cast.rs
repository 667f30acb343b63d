//! Finds a planted bug with no GPU: a count that is cast to `u32` before the grid is computed.
//!
//! ```text
//! cargo run -p warpfit --features proptest --example find_u32_cast
//! ```

use proptest::prop_assert;
use proptest::test_runner::{Config, TestRunner};
use warpfit::testing::SizeSearch;
use warpfit::testing::strategy::sizes;
use warpfit::{Device, InvalidInput, Kernel, LaunchPlanner, Request};

/// Stating the items beside the grid is what shows that the grid is too small.
fn elementwise_launch(items: u64) -> Request {
    let blocks = (items as u32).div_ceil(1024);
    Request::for_grid((blocks, 1, 1)).block(1024).items(items)
}

fn main() -> Result<(), InvalidInput> {
    let planner = LaunchPlanner::new(Device::named("h100")?);
    let mut runner = TestRunner::new(Config { failure_persistence: None, ..Config::default() });
    let outcome = runner.run(&sizes(1..=1 << 40), |items| {
        let report = planner.check(&Kernel::default(), &elementwise_launch(items));
        prop_assert!(report.violations().is_empty(), "\n{report}");
        Ok(())
    });
    println!("proptest, over items on an H100:\n{}\n", outcome.expect_err("the bug is found"));

    let findings = SizeSearch::new().run(|items, _| elementwise_launch(items));
    println!("the size search, over every device:\n{findings}");
    Ok(())
}
