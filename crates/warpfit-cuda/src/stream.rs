//! The methods that warpfit adds to cudarc's stream.

use std::panic::Location;
use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream, LaunchConfig};
use warpfit_backend::{DeclaredKernel, Result, wrap};
use warpfit_core::{Contract, Request};

use crate::cache::with_queried;
use crate::driver::narrow;
use crate::function::Queried;
use crate::{FitBuilder, PlanBuilder};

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

    fn fit_config(
        &self,
        function: &CudaFunction,
        contract: Contract,
        request: Request,
    ) -> Result<Option<LaunchConfig>> {
        let site = Location::caller();
        let launch = with_queried(self.context(), function, |function, _| {
            wrap::config(function, contract, &request, site)
        })?;
        Ok(launch.map(|launch| LaunchConfig {
            grid_dim: narrow(launch.grid).into(),
            block_dim: narrow(launch.block).into(),
            shared_mem_bytes: launch.smem as u32,
        }))
    }

    fn declare(&self, function: &CudaFunction, contract: Contract) -> Result<DeclaredKernel> {
        DeclaredKernel::new(Arc::new(Queried::new(self.context(), function)?), contract)
    }

    #[inline]
    fn plan_builder<'a>(&'a self, kernel: &'a DeclaredKernel) -> PlanBuilder<'a> {
        PlanBuilder::new(self, kernel)
    }
}
