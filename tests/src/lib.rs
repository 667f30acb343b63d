//! Support for the tests across warpfit's crates.

// A link into the published crate, whose tests cannot reach outside it.
pub mod allocations;
pub mod child;
#[cfg(doctest)]
mod docs;
pub mod generated;
pub mod logs;
pub mod numbers;
#[cfg(target_os = "linux")]
pub mod pretend;
pub mod programs;
pub mod raw_cuda;
pub mod raw_hip;
pub mod shapes;
pub mod standin;
pub mod twins;

/// The middle one of some timings.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
