//! Tests on a GPU that is host memory and a clock.

mod allocations;
mod contract_test;
pub mod fake;
mod stress;
