//! Choosing a tuned variant allocates nothing.

use std::time::Duration;

use warpfit::Device;
use warpfit::tune::{Estimate, Outcome, Space, Table};
use warpfit_tests::allocations::{self, Counting};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_lookup_allocates_nothing() {
    let [h100, a100] = ["h100", "a100"].map(|name| Device::named(name).unwrap());
    let space = Space::new("gemm", ["rows", "columns"], ["slow", "fast"]).unwrap();
    let mut table = Table::new();
    for rows in 1..50 {
        let times = [2, 1].map(Duration::from_micros).map(Outcome::Timed);
        table.record(&h100, &space, [rows, 64], times.into_iter().enumerate()).unwrap();
    }
    let [tuned, untuned] = [&h100, &a100].map(|device| table.lookup(device, &space));
    let rule = |variant: usize| Some(Estimate::new(variant as f64));
    let ruled = table.lookup_by(&h100, &space, |_, variant| rule(variant));
    let allocated = allocations::during(|| {
        for rows in 0..1000 {
            assert_eq!(tuned.choose([rows, 64]).first_fit(Ok).unwrap(), 1);
            assert_eq!(untuned.choose([rows, 64]).first_fit(Ok).unwrap(), 0);
            assert_eq!(ruled.choose_by([rows, 64], rule).first_fit(Ok).unwrap(), 1);
        }
    });
    assert_eq!(allocated, 0);
}
