//! A safety layer for GPU kernel launches, across CUDA and ROCm.
//!
//! A [`LaunchPlanner`] checks a launch against a [`Device`], and repairs it as far as the kernel's
//! [`Contract`] allows. That needs no GPU. A [`Gpu`] executes the plans on either vendor:
//!
//! ```no_run
//! use warpfit::{Axis, BlockRule, Contract, Gpu, Request, Source};
//!
//! let source = Source::new("scale.cu", r#"
//!     #include "warpfit.h"
//!     extern "C" __global__ void scale(float* x, float by, warpfit::u64 n) {
//!         for (warpfit::u64 i : warpfit::thread_stride(n)) x[i] *= by;
//!     }"#);
//! let contract = Contract::new().items_per_thread(1).stride(Axis::X).block(BlockRule::AnyWarps);
//!
//! let gpu = Gpu::open(0)?;
//! let scale = gpu.compile(&source)?.declare("scale", contract)?;
//! let x = gpu.upload(&[1.0_f32, 2.0, 3.0])?;
//! // SAFETY: the arguments match the kernel, and it stays within its `n` floats.
//! unsafe { gpu.launch(&scale, Request::for_items(3), &[&x, &2.0_f32, &3_u64]) }?;
//! assert_eq!(x.to_vec()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), warpfit::Error>(())
//! ```
//!
//! To wrap launches that a program already makes, see the `cuda` and `hip` modules.

mod activity;
mod arg;
mod backends;
mod buffer;
mod gpu;
mod module;
mod native;
pub mod testing;
#[cfg(test)]
mod tests;
pub mod tune;

pub use arg::Arg;
pub use backends::compile;
pub use buffer::Buffer;
pub use gpu::Gpu;
pub use module::Module;
pub use native::{Borrowed, NativeSlice, NativeSliceMut, NativeStream};
pub use warpfit_backend::{Binary, DeclaredKernel, Error, LeftOut, Result, Source, TwinRefusal};
pub use warpfit_core::*;
#[cfg(feature = "cuda")]
pub use warpfit_cuda as cuda;
#[cfg(feature = "hip")]
pub use warpfit_hip as hip;
