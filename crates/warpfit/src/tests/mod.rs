//! Tests on a GPU that is host memory and a clock.

#[path = "../../../../tests/src/allocations.rs"]
mod allocations;
mod contract_test;
pub mod fake;
mod stress;
