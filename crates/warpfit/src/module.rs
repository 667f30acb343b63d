//! Code that is loaded on a GPU.

use warpfit_backend::{runtime, twin};

use crate::{Binary, Contract, DeclaredKernel, Gpu, Result};

/// Code that is loaded on a [`Gpu`]. Its kernels keep it loaded.
pub struct Module {
    pub(crate) loaded: Box<dyn runtime::Module>,
    pub(crate) binary: Binary,
    pub(crate) gpu: Gpu,
}

impl Module {
    /// The kernel called `name`, under `contract`. It is `extern "C"`, or was
    /// [instantiated](crate::Source::instantiate) by this name. If it was given a
    /// [twin](crate::Source::twin), that is its second variant.
    ///
    /// # Errors
    /// There is no such kernel, the contract has an offset axis and the kernel takes no slice, or
    /// the kernel has a twin and the contract allows none: it is cooperative, has an offset
    /// axis or strides on every axis.
    pub fn declare(&self, name: &str, contract: Contract) -> Result<DeclaredKernel> {
        let kernel =
            twin::declare(&self.binary, name, contract, |own_code, symbol| match own_code {
                None => self.loaded.function(symbol),
                Some(code) => self.gpu.runtime.load(code)?.function(symbol),
            })?;
        match &self.gpu.lowered {
            Some(planner) => kernel.lowered(|limits| *limits = *planner.device().limits()),
            None => Ok(kernel),
        }
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Module").field("bytes", &self.binary.code().len()).finish_non_exhaustive()
    }
}
