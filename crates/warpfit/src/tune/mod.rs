//! Tuning by shape: time a kernel's variants once, keep the result, and choose from it at run time.
//!
//! ```no_run
//! use warpfit::tune::{Candidate, Table, Trial, TunedKernel, Tuner};
//! use warpfit::{Contract, Gpu, Request, Source};
//!
//! let gpu = Gpu::open(0)?;
//! let source = Source::new("twice.cu", r#"
//!     #include "warpfit.h"
//!     extern "C" __global__ void twice(float* x, warpfit::u64 n) {
//!         for (warpfit::u64 i : warpfit::thread_stride(n)) x[i] *= 2;
//!     }"#);
//! let candidates = [2, 8, 32].map(|warps| {
//!     Candidate::new(format!("{warps} warps"), source.clone(), Contract::new().items_per_thread(1),
//!         move |[n]| Request::for_items(n).num_warps(warps))
//! });
//! let twice = TunedKernel::new(&gpu, "twice", ["n"], candidates)?;
//!
//! let (n, mut x) = (1_u64 << 20, gpu.zeros::<f32>(1 << 20)?);
//! // SAFETY: the arguments match the kernel, and it stays within its `n` floats.
//! let trial = Trial::new([n], &mut x, |variant, x| unsafe { twice.launch_variant(variant, [n], &[x, &n]) });
//! let mut tuner = Tuner::new(&gpu);
//! tuner.tune(&twice, trial.restore(|x| x))?;
//! tuner.table().save("tuned.json")?;
//!
//! let twice = twice.tuned(&Table::open("tuned.json")?);
//! // SAFETY: as above.
//! println!("{}", unsafe { twice.launch([n], &[&x, &n]) }?);
//! # Ok::<(), warpfit::Error>(())
//! ```
//!
//! A launcher of your own describes its variants by a [`Space`], and orders them by a [`Lookup`].

mod bucket;
mod error;
mod estimate;
mod fit;
mod format;
mod guess;
mod kernel;
mod lookup;
mod progress;
mod ranking;
mod search;
mod seed;
mod space;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod trial;
mod tuner;

pub use error::TableError;
pub use estimate::Estimate;
pub use kernel::{Candidate, Chosen, TunedKernel};
pub use lookup::{Choice, Lookup, Origin};
pub use progress::{Progress, Stage};
pub use space::Space;
pub use table::{Entry, Outcome, Table};
pub use trial::Trial;
pub use tuner::{Tunable, Tuner};
