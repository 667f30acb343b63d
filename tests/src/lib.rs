//! Support for the tests across warpfit's crates.

pub mod child;
pub mod standin;
