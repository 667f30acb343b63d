//! The methods that warpfit adds to cudarc's stream.

use std::panic::Location;
use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream, LaunchConfig};
use warpfit_backend::passed::{Key, Shape};
use warpfit_backend::wrap::Site;
use warpfit_backend::{DeclaredKernel, Result, configs};
use warpfit_core::{Contract, Request};

use crate::function::Queried;
use crate::{FitBuilder, PlanBuilder, cache};

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::CudaStream {}
}

/// The three ways to wrap a launch. They work from any thread and under graph capture.
pub trait FitStream: sealed::Sealed {
    /// Check: in place of `launch_builder`, with the same arguments and config.
    fn fit_builder<'a>(&'a self, function: &'a CudaFunction) -> FitBuilder<'a>;

    /// Configure: a config for `request` that is repaired within `contract`, for the caller to launch.
    /// `None` means that there is nothing to launch. The shared-memory opt-in is made.
    ///
    /// # Errors
    /// The launch does not fit, or only with slices, a cluster or a recompile.
    #[track_caller]
    fn fit_config(
        &self,
        function: &CudaFunction,
        contract: Contract,
        request: Request,
    ) -> Result<Option<LaunchConfig>>;

    /// Declare: states a kernel's contract once, for any stream of this context.
    ///
    /// # Errors
    /// The kernel is of another context, the query fails, or the contract has an offset axis and
    /// the kernel takes no slice.
    fn declare(&self, function: &CudaFunction, contract: Contract) -> Result<DeclaredKernel>;

    /// Declare: in place of `launch_builder`, for a declared kernel.
    fn plan_builder<'a>(&'a self, kernel: &'a DeclaredKernel) -> PlanBuilder<'a>;
}

impl FitStream for CudaStream {
    #[inline]
    fn fit_builder<'a>(&'a self, function: &'a CudaFunction) -> FitBuilder<'a> {
        FitBuilder::new(self, function)
    }

    #[inline(always)]
    fn fit_config(
        &self,
        function: &CudaFunction,
        contract: Contract,
        request: Request,
    ) -> Result<Option<LaunchConfig>> {
        let site = Location::caller();
        match configs::recall(key(self, function), &contract, &request, site) {
            Some(shape) => Ok(Some(config(shape))),
            None => config_anew(self, function, &contract, &request.rebuilt(), site),
        }
    }

    fn declare(&self, function: &CudaFunction, contract: Contract) -> Result<DeclaredKernel> {
        DeclaredKernel::new(Arc::new(Queried::new(self.context(), function)?), contract)
    }

    #[inline]
    fn plan_builder<'a>(&'a self, kernel: &'a DeclaredKernel) -> PlanBuilder<'a> {
        PlanBuilder::new(self, kernel)
    }
}

#[inline(always)]
fn key(stream: &CudaStream, function: &CudaFunction) -> Key {
    let [function, module, context] = cache::key(stream.context(), function);
    Key::new([function, module, context, 0])
}

#[inline(always)]
fn config(Shape { grid, block, smem }: Shape) -> LaunchConfig {
    LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: smem }
}

#[cold]
#[inline(never)]
fn config_anew(
    stream: &CudaStream,
    function: &CudaFunction,
    contract: &Contract,
    request: &Request,
    site: Site,
) -> Result<Option<LaunchConfig>> {
    let key = key(stream, function);
    if let Some(shape) = configs::search(key, contract, request, site) {
        return Ok(Some(config(shape)));
    }
    let shape = cache::with_queried(stream.context(), function, |function, is_kept| {
        configs::plan(function, is_kept.then_some(key), *contract, request, site)
    })?;
    Ok(shape.map(config))
}
