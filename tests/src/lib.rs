//! Support for the tests across warpfit's crates.

pub mod allocations;
pub mod child;
pub mod numbers;
pub mod raw_hip;
pub mod shapes;
pub mod standin;
pub mod twins;
