//! Loaded code, and its variables.

use std::ffi::CString;
use std::sync::Arc;

use super::slice::Span;
use super::sys::CUresult::CUDA_ERROR_NOT_FOUND;
use super::{CudaContext, CudaFunction, CudaStream, CudaViewMut, DriverError, Result};
use crate::block::{Block, Home};
use crate::cudarc::nvrtc::Ptx;
use crate::sys::{Handle, call};
use crate::{Error, HipModule};

/// Code that is loaded on one GPU.
#[derive(Debug)]
pub struct CudaModule {
    hip: HipModule,
    variables: Arc<Block>,
}

impl CudaContext {
    /// Loads a code object, or compiles CUDA source for this GPU and loads that.
    ///
    /// # Errors
    /// It is NVIDIA's own code, such as PTX, or is damaged or does not compile.
    pub fn load_module(self: &Arc<Self>, ptx: Ptx) -> Result<Arc<CudaModule>> {
        let hip = ptx.load(&self.hip)?;
        let home = Home::Module { _loaded: hip.clone() };
        // SAFETY: the pointer is null.
        let variables = unsafe { Block::new(&self.hip, Handle::NULL, home) };
        Ok(Arc::new(CudaModule { hip, variables }))
    }
}

impl CudaModule {
    /// The kernel called `name`.
    pub fn load_function(self: &Arc<Self>, name: &str) -> Result<CudaFunction> {
        match self.hip.load_function(name) {
            Err(error @ Error::Driver { .. }) => Err(error.into()),
            Err(error) => Err(DriverError::explained(CUDA_ERROR_NOT_FOUND, error)),
            Ok(function) => Ok(CudaFunction(function)),
        }
    }

    /// The bytes of the `__device__` or `__constant__` variable called `name`. Kernels reach it
    /// unseen, so only those on `stream` are in order with its copies.
    pub fn get_global<'a>(
        self: &'a Arc<Self>,
        name: &str,
        stream: &'a Arc<CudaStream>,
    ) -> Result<CudaViewMut<'a, u8>> {
        let missing = || {
            let problem = format!("the module has no variable `{name}`");
            DriverError::explained(CUDA_ERROR_NOT_FOUND, problem)
        };
        let symbol = CString::new(name).map_err(|_| missing())?;
        stream.hip.context().require("the module", self.variables.context.ordinal())?;
        let (mut pointer, mut len, module) = (Handle::NULL, 0, self.hip.as_raw());
        // SAFETY: the module is live, the name is a C string, and it writes a pointer and a size.
        let found = stream.hip.queue().and_then(|queue| unsafe {
            call!(&queue.hip, hipModuleGetGlobal(&mut pointer.0, &mut len, module, symbol.as_ptr()))
        });
        match found {
            Err(Error::Driver { code, .. }) if code == CUDA_ERROR_NOT_FOUND as u32 => {
                Err(missing())
            }
            found => Ok(found?),
        }?;
        let address = pointer.0.addr() as u64;
        Ok(Span { block: &self.variables, address, len, stream }.view_mut())
    }
}
