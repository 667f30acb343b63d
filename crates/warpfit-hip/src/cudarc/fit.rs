//! The three ways to wrap a launch, as the CUDA backend adds them to cudarc's stream.

use std::ops::{Deref, DerefMut};

use warpfit_core::{Contract, Plan, Request, Rule};

use super::driver::launch::{Arg, Args, Events};
use super::driver::{CudaFunction, CudaStream, LaunchArgs, PushKernelArg, sys};
use crate::{DeclaredKernel, LaunchConfig, Result};

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::CudaStream {}
}

/// The methods of the CUDA backend's trait of this name, on [`CudaStream`].
pub trait FitStream: sealed::Sealed {
    /// Check: as `launch_builder`, with an error that holds its explanation.
    fn fit_builder<'a>(&'a self, function: &'a CudaFunction) -> FitBuilder<'a>;

    /// Configure: see [`HipStream::fit_config`](crate::HipStream::fit_config).
    ///
    /// # Errors
    /// As there.
    #[track_caller]
    fn fit_config(
        &self,
        function: &CudaFunction,
        contract: Contract,
        request: Request,
    ) -> Result<Option<LaunchConfig>>;

    /// Declare: see [`HipStream::declare`](crate::HipStream::declare).
    ///
    /// # Errors
    /// As there.
    fn declare(&self, function: &CudaFunction, contract: Contract) -> Result<DeclaredKernel>;

    /// Declare: starts a launch of a declared kernel.
    fn plan_builder<'a>(&'a self, kernel: &'a DeclaredKernel) -> PlanBuilder<'a>;
}

impl FitStream for CudaStream {
    #[inline]
    fn fit_builder<'a>(&'a self, function: &'a CudaFunction) -> FitBuilder<'a> {
        FitBuilder(self.launch_builder(function))
    }

    #[inline(always)]
    fn fit_config(
        &self,
        function: &CudaFunction,
        contract: Contract,
        request: Request,
    ) -> Result<Option<LaunchConfig>> {
        self.hip.fit_config(&function.0, contract, request)
    }

    fn declare(&self, function: &CudaFunction, contract: Contract) -> Result<DeclaredKernel> {
        self.hip.declare(&function.0, contract)
    }

    #[inline]
    fn plan_builder<'a>(&'a self, kernel: &'a DeclaredKernel) -> PlanBuilder<'a> {
        PlanBuilder { kernel, args: Args::new(self) }
    }
}

/// [`LaunchArgs`] with warpfit's error.
#[derive(Debug)]
pub struct FitBuilder<'a>(LaunchArgs<'a>);

impl FitBuilder<'_> {
    /// See [`crate::FitBuilder::allow`].
    pub fn allow(&mut self, rule: Rule) -> &mut Self {
        self.0.allowed = self.0.allowed.with(rule);
        self
    }

    /// See [`LaunchArgs::record_kernel_launch`].
    pub fn record_kernel_launch(&mut self, flags: sys::CUevent_flags) -> &mut Self {
        self.0.record_kernel_launch(flags);
        self
    }

    /// See [`LaunchArgs::launch`].
    ///
    /// # Safety
    /// As there.
    #[track_caller]
    #[inline]
    pub unsafe fn launch(&mut self, config: LaunchConfig) -> Result<Events> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.0.check_and_launch(config, false) }
    }

    /// See [`LaunchArgs::launch_cooperative`].
    ///
    /// # Safety
    /// As there.
    #[track_caller]
    pub unsafe fn launch_cooperative(&mut self, config: LaunchConfig) -> Result<Events> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.0.check_and_launch(config, true) }
    }
}

// SAFETY: it forwards to the inner builder.
unsafe impl<'a, T> PushKernelArg<T> for FitBuilder<'a>
where
    LaunchArgs<'a>: PushKernelArg<T>,
{
    #[inline]
    fn arg(&mut self, arg: T) -> &mut Self {
        self.0.arg(arg);
        self
    }
}

impl<'a> Deref for FitBuilder<'a> {
    type Target = LaunchArgs<'a>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for FitBuilder<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// Collects the arguments of a [`DeclaredKernel`], and launches it once. It takes what
/// [`LaunchArgs`] takes.
#[derive(Debug)]
#[must_use = "nothing runs until `launch` or `execute`"]
pub struct PlanBuilder<'a> {
    kernel: &'a DeclaredKernel,
    args: Args<'a>,
}

impl<'a> PlanBuilder<'a> {
    /// Appends an argument. Leave out the slice of an offset kernel: each launch gets its own.
    #[inline]
    pub fn arg(mut self, arg: impl Arg<'a>) -> Self {
        self.push(arg);
        self
    }

    /// As [`arg`](Self::arg), through a reference.
    #[inline]
    pub fn push(&mut self, arg: impl Arg<'a>) -> &mut Self {
        self.args.push(arg);
        self
    }

    /// See [`crate::PlanBuilder::launch`].
    ///
    /// # Safety
    /// As there.
    #[track_caller]
    #[inline]
    pub unsafe fn launch(self, request: Request) -> Result<Plan> {
        self.args.begin()?;
        // SAFETY: the stream is borrowed, and the caller vouches for the rest.
        let plan =
            unsafe { self.kernel.launch(&request, self.args.stream.hip.raw(), self.args.raw()) }?;
        self.args.end().map(|()| plan)
    }

    /// See [`crate::PlanBuilder::execute`].
    ///
    /// # Safety
    /// As there.
    #[inline]
    pub unsafe fn execute(self, plan: &Plan) -> Result<()> {
        self.args.begin()?;
        // SAFETY: the stream is borrowed, and the caller vouches for the rest.
        unsafe { self.kernel.enqueue(plan, self.args.stream.hip.raw(), self.args.raw(), None) }?;
        self.args.end()
    }
}
