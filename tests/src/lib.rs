//! Support for the tests across warpfit's crates.

pub mod allocations;
pub mod child;
pub mod standin;
