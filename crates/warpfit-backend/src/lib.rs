//! What warpfit's CUDA and HIP backends share: errors, run-time compilation, the three ways to wrap
//! a launch, and the environment hooks. It knows no vendor and no launch rule.
//!
//! Use the types at the top level through `warpfit`, `warpfit-cuda` or `warpfit-hip`. The modules
//! are for those crates, and may change in any release.

mod choose;
#[cfg(feature = "cudarc")]
mod cudarc_error;
mod declared;
mod error;
mod execute;
mod indices;
mod plans;
mod quick;
mod quiet;
mod source;

#[doc(hidden)]
pub mod args;
#[doc(hidden)]
pub mod code;
#[doc(hidden)]
pub mod configs;
#[doc(hidden)]
pub mod cuda_on_amd;
#[doc(hidden)]
pub mod doubts;
#[doc(hidden)]
pub mod file;
#[doc(hidden)]
pub mod held;
#[doc(hidden)]
pub mod hooks;
#[doc(hidden)]
pub mod library;
#[doc(hidden)]
pub mod local;
#[doc(hidden)]
pub mod passed;
#[doc(hidden)]
pub mod rtc;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod twin;
#[doc(hidden)]
pub mod values;
#[doc(hidden)]
pub mod wrap;

pub use declared::DeclaredKernel;
pub use error::{Error, Result};
pub use source::{Binary, LeftOut, Source};
pub use warpfit_twin::Refusal as TwinRefusal;
