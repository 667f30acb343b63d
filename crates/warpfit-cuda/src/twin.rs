//! Automatic sliced twins, for programs that hold their own cudarc modules.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaModule};
use warpfit_backend::{Binary, DeclaredKernel, Result, twin};
use warpfit_core::Contract;

use crate::runtime::find_function;

/// A cudarc module that keeps the twins of its [`Binary`].
///
/// ```no_run
/// use warpfit_core::{Contract, Request};
/// use warpfit_cuda::{Binary, FitStream, TwinModule};
///
/// # fn run(stream: &warpfit_cuda::cudarc::driver::CudaStream, ptx: &str, mut x: warpfit_cuda::cudarc::driver::CudaSlice<f32>)
/// # -> warpfit_cuda::Result<()> {
/// let binary = Binary::from(ptx.as_bytes().to_vec()).twin("softmax")?;
/// let softmax = TwinModule::load(stream.context(), binary)?.declare("softmax", Contract::new())?;
/// let request = Request::for_grid([1, 200_000]).block(128);
/// unsafe { stream.plan_builder(&softmax).arg(&mut x).launch(request) }?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct TwinModule {
    context: Arc<CudaContext>,
    module: Arc<CudaModule>,
    binary: Binary,
}

impl TwinModule {
    /// Loads the result of [`Binary::twin`], or of compiling a
    /// [`Source::twin`](crate::Source::twin).
    ///
    /// # Errors
    /// The driver refuses the code.
    pub fn load(context: &Arc<CudaContext>, binary: Binary) -> Result<Self> {
        Ok(Self { context: context.clone(), module: crate::load(context, binary.code())?, binary })
    }

    /// The kernel called `name` under `contract`, followed by its twin if it has one.
    ///
    /// # Errors
    /// There is no such kernel, or the contract allows no twin: it is cooperative, has an offset
    /// axis or strides on every axis.
    pub fn declare(&self, name: &str, contract: Contract) -> Result<DeclaredKernel> {
        twin::declare(&self.binary, name, contract, |_, symbol| {
            find_function(&self.context, &self.module, symbol)
        })
    }

    /// The module, for its other kernels and its variables. A kernel and its twin share those.
    pub fn module(&self) -> &Arc<CudaModule> {
        &self.module
    }
}
