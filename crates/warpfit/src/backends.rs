//! The backends that this build has.

use std::sync::Arc;

use warpfit_backend::runtime::Runtime;

use crate::{Arch, Binary, Error, Result, Source, Vendor};

pub(crate) type Open = fn(usize) -> Result<Arc<dyn Runtime>>;

pub(crate) struct Backend {
    pub vendor: Vendor,
    pub device_count: fn() -> Result<usize>,
    pub open: Open,
    pub compile: fn(&Source, Arch) -> Result<Binary>,
}

cfg_if::cfg_if! {
    if #[cfg(feature = "cuda")] {
        const CUDA: Option<Backend> = Some(Backend {
            vendor: Vendor::Nvidia,
            device_count: warpfit_cuda::device_count,
            open: warpfit_cuda::open,
            compile: warpfit_cuda::compile,
        });
    } else {
        const CUDA: Option<Backend> = None;
    }
}

cfg_if::cfg_if! {
    if #[cfg(feature = "hip")] {
        const HIP: Option<Backend> = Some(Backend {
            vendor: Vendor::Amd,
            device_count: warpfit_hip::device_count,
            open: warpfit_hip::open,
            compile: warpfit_hip::compile,
        });
    } else {
        const HIP: Option<Backend> = None;
    }
}

/// In the order in which their GPUs are numbered.
pub(crate) fn all() -> impl Iterator<Item = Backend> {
    [CUDA, HIP].into_iter().flatten()
}

/// Compiles `source` for `arch` through its vendor's compiler. It needs no GPU.
///
/// # Errors
/// The backend or its compiler is missing, or the compiler refuses the source.
pub fn compile(source: &Source, arch: Arch) -> Result<Binary> {
    let backend = all().find(|backend| backend.vendor == arch.vendor());
    let missing = || Error::Unavailable(format!("this build of warpfit has no backend for {arch}"));
    (backend.ok_or_else(missing)?.compile)(source, arch)
}
