//! Tests for your own launch code, with no GPU.
//!
//! [`SizeSearch`] finds the smallest problem at which a launch breaks on each device. With the
//! `proptest` feature, `strategy` generates devices, kernels and requests near the limits.

#[cfg(feature = "proptest")]
mod brief;
#[doc(hidden)]
pub mod edges;
mod findings;
mod quiet;
mod search;
#[cfg(feature = "proptest")]
pub mod strategy;

pub use findings::{Break, Finding, Findings};
#[doc(hidden)]
pub use quiet::catch_quietly;
pub use search::SizeSearch;
