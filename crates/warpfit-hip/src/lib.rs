//! Checked and repaired kernel launches on AMD GPUs. HIP is loaded when first used, so building
//! needs no ROCm.
//!
//! The types follow cudarc's, and [`HipStream`] has the same three ways to wrap a launch as the
//! CUDA backend:
//!
//! ```no_run
//! use warpfit_core::{Axis, BlockRule, Contract, Request};
//! use warpfit_hip::LaunchConfig;
//!
//! # fn wrap(code: &[u8], n: u64, cfg: LaunchConfig) -> warpfit_hip::Result<()> {
//! let context = warpfit_hip::context(0)?;
//! let stream = context.new_stream()?;
//! let f = &warpfit_hip::load(&context, code)?.load_function("fill")?;
//! let mut out = stream.alloc_zeros::<f32>(n as usize)?;
//!
//! // Check: the launch is checked, and nothing is repaired.
//! unsafe { stream.fit_builder(f).arg(&mut out).arg(&n).launch(cfg) }?;
//!
//! // Configure: ask for a config, and launch it yourself, here or through another binding.
//! let contract = Contract::new().items_per_thread(1).stride(Axis::X).block(BlockRule::AnyWarps);
//! if let Some(cfg) = stream.fit_config(f, contract, Request::for_items(n))? {
//!     unsafe { stream.fit_builder(f).arg(&mut out).arg(&n).launch(cfg) }?;
//! }
//!
//! // Declare: state the contract once. Plans then clamp, cap, switch and slice.
//! let kernel = stream.declare(f, contract)?;
//! unsafe { stream.plan_builder(&kernel).arg(&mut out).arg(&n).launch(Request::for_items(n)) }?;
//! # Ok(()) }
//! ```
//!
//! [`HipStream::from_raw`] and [`HipFunction::from_raw`] take the handles of another binding.
//! A program that was written for cudarc moves here through [`cudarc`].

mod arg;
mod block;
mod capture;
mod checked;
mod comgr;
mod context;
pub mod cudarc;
mod event;
mod function;
mod hiprtc;
#[cfg(feature = "hip-sys")]
mod interop;
mod memory;
mod module;
mod order;
mod planned;
mod query;
mod runtime;
mod stream;
mod sys;
mod target;
mod twin;

pub use arg::Arg;
pub use checked::{FitBuilder, LaunchConfig, request};
pub use context::{HipContext, context, device, device_count};
pub use cudarc::fit::FitStream;
pub use event::HipEvent;
pub use function::HipFunction;
pub use hiprtc::compile;
pub use memory::HipSlice;
pub use module::{HipModule, load};
pub use planned::PlanBuilder;
#[doc(hidden)]
pub use runtime::{adopt, adopt_own, open};
pub use stream::HipStream;
pub use twin::TwinModule;
pub use warpfit_backend::{Binary, DeclaredKernel, Error, LeftOut, Result, Source, TwinRefusal};
