//! Checks and repairs GPU launch configurations, with no driver and no I/O.
//!
//! A [`LaunchPlanner`] takes a [`Device`], a [`Kernel`] and a [`Request`].
//! [`check`](LaunchPlanner::check) judges the launch as written.
//! [`plan`](LaunchPlanner::plan) repairs it, as far as the kernel's [`Contract`] allows.
//!
//! ```
//! use warpfit_core::{Axis, Contract, Device, Facts, Kernel, LaunchPlanner, Request, Rule};
//!
//! let planner = LaunchPlanner::new(Device::named("mi300x")?);
//! let request = Request::for_items(5_000_000_000).block(256);
//!
//! // HIP stops at 2^32 threads, and nothing says that this kernel tolerates a smaller grid.
//! let report = planner.check(&Kernel::default(), &request);
//! assert_eq!(report.violations()[0].rule(), Rule::ThreadsPerAxis);
//!
//! // A kernel that strides does.
//! let kernel = Kernel::new("axpy", Facts::new(), Contract::new().stride(Axis::X));
//! assert_eq!(planner.plan(&kernel, &request)?.grid().x, 8_388_607);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

#[cfg(feature = "serde")]
#[doc(hidden)]
pub mod batch;
mod block_sizes;
mod contract;
mod crossing;
mod device;
mod dim;
mod error;
mod fingerprint;
mod judge;
mod kernel;
mod location;
#[doc(hidden)]
pub mod memo;
mod occupancy;
mod plan;
mod planner;
#[doc(hidden)]
pub mod reading;
mod report;
mod request;
mod rule;
#[doc(hidden)]
pub mod shown;
pub mod testing;
mod text;
mod variant;

pub use contract::{BlockRule, Contract, IndexWidth, Indexing, Lanes, Mapping, SmemFormula};
#[doc(hidden)]
pub use crossing::Crossing;
#[doc(hidden)]
pub use device::Reported;
pub use device::{Arch, Device, Limits, Vendor};
pub use dim::{Axis, Dim3};
pub use error::{InvalidInput, PlanError};
pub use judge::Headroom;
pub use kernel::{Facts, Kernel, RequiredBlock};
pub use occupancy::{Occupancy, Resource};
#[doc(hidden)]
pub use plan::PlainLaunch;
pub use plan::{Adjustment, Change, Compiled, Launch, Plan, SliceArg, Uncompiled};
pub use planner::LaunchPlanner;
pub use report::{Report, Verdict, Violation, Warning};
pub use request::{Block, GridPolicy, Request};
pub use rule::{Rule, RuleSet};
#[doc(hidden)]
pub use text::Grouped;
pub use variant::{PassedOver, Variant};
