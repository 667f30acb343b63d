//! Tests for your own kernels and launch code.
//!
//! | To | Use | Needs |
//! |---|---|---|
//! | find the smallest size at which a launch breaks on each device | [`SizeSearch`] | no GPU |
//! | generate devices, kernels and requests near the limits | `strategy` | the `proptest` feature |
//! | test a contract instead of trusting it | [`ContractTest`] | a GPU |

mod contract;
mod trials;

pub use contract::{ContractError, ContractTest, Counterexample, Tested};
pub use warpfit_core::testing::*;
