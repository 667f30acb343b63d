//! cudarc's `driver` and `nvrtc` on an AMD GPU, under cudarc's names. A program moves here by its
//! imports, and its CUDA kernels compile unchanged:
//!
//! ```no_run
//! use warpfit_hip::cudarc;
//! use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
//!
//! let context = CudaContext::new(0)?;
//! let stream = context.default_stream();
//! let source = r#"extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }"#;
//! let twice = context.load_module(cudarc::nvrtc::compile_ptx(source)?)?.load_function("twice")?;
//! let mut x = stream.clone_htod(&[1.0_f32; 2048])?;
//! let config = LaunchConfig::for_num_elems(1024);
//! // SAFETY: the kernel takes one pointer, to a float for each thread.
//! unsafe { stream.launch_builder(&twice).arg(&mut x.slice_mut(1024..)).launch(config) }?;
//! assert_eq!(stream.clone_dtoh(&x)?[1023..1025], [1.0, 2.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every launch is checked. What has no meaning on AMD is left out, so that the compiler finds
//! each use of it.

pub mod driver;
pub(crate) mod fit;
pub mod nvrtc;

pub use fit::{FitBuilder, PlanBuilder};
