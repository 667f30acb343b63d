//! Checked and repaired kernel launches for [cudarc], on the caller's own contexts and streams.
//!
//! [`FitStream`] adds three ways to wrap a launch to `CudaStream`:
//!
//! ```no_run
//! use warpfit_core::{Axis, BlockRule, Contract, Request};
//! use warpfit_cuda::FitStream;
//! use warpfit_cuda::cudarc::driver::{CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
//!
//! # fn wrap(stream: &CudaStream, f: &CudaFunction, mut out: CudaSlice<f32>, n: u64, cfg: LaunchConfig)
//! # -> Result<(), Box<dyn std::error::Error>> {
//! // Check: rename one method. The launch is checked, and nothing is repaired.
//! unsafe { stream.fit_builder(f).arg(&mut out).arg(&n).launch(cfg) }?;
//!
//! // Configure: ask for a config, and launch it yourself.
//! let contract = Contract::new().items_per_thread(1).stride(Axis::X).block(BlockRule::AnyWarps);
//! if let Some(cfg) = stream.fit_config(f, contract, Request::for_items(n))? {
//!     unsafe { stream.launch_builder(f).arg(&mut out).arg(&n).launch(cfg) }?;
//! }
//!
//! // Declare: state the contract once. Plans then clamp, cap, switch and slice.
//! let kernel = stream.declare(f, contract)?;
//! unsafe { stream.plan_builder(&kernel).arg(&mut out).arg(&n).launch(Request::for_items(n)) }?;
//! # Ok(()) }
//! ```

mod cache;
mod checked;
mod device;
mod driver;
mod function;
mod loaded;
mod memory;
mod nvrtc;
mod owner;
mod planned;
mod query;
mod runtime;
mod sizes;
mod stream;
mod toolkit;
mod twin;

pub use cache::clear_cache;
pub use checked::{FitBuilder, request};
pub use cudarc;
pub use device::{context, device, device_count};
pub use nvrtc::{compile, load};
pub use planned::{Arg, PlanBuilder};
#[doc(hidden)]
pub use runtime::{adopt, open};
pub use stream::FitStream;
pub use twin::TwinModule;
pub use warpfit_backend::{Binary, DeclaredKernel, Error, LeftOut, Result, Source, TwinRefusal};
