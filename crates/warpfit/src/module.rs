//! Code that is loaded on a GPU.

use warpfit_backend::runtime;

use crate::{Binary, Contract, DeclaredKernel, Limits, Result};

/// Code that is loaded on a [`Gpu`](crate::Gpu). Its kernels keep it loaded.
pub struct Module {
    pub(crate) loaded: Box<dyn runtime::Module>,
    pub(crate) binary: Binary,
    /// Those of a [lowered](crate::Gpu::lowered) GPU.
    pub(crate) limits: Option<Limits>,
}

impl Module {
    /// The kernel called `name`, under `contract`. It is `extern "C"`, or was
    /// [instantiated](crate::Source::instantiate) by this name.
    ///
    /// # Errors
    /// There is no such kernel, or the contract has an offset axis and the kernel takes no slice.
    pub fn declare(&self, name: &str, contract: Contract) -> Result<DeclaredKernel> {
        let function = self.loaded.function(self.binary.symbol(name))?;
        let kernel = DeclaredKernel::new(function, contract)?.named(name);
        match self.limits {
            Some(lowered) => kernel.lowered(|limits| *limits = lowered),
            None => Ok(kernel),
        }
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Module").field("bytes", &self.binary.code().len()).finish_non_exhaustive()
    }
}
