//! Way A: cudarc's own builder, with its launches checked.

use std::ops::{Deref, DerefMut};
use std::panic::Location;

use cudarc::driver::{
    CudaEvent, CudaFunction, CudaStream, LaunchArgs, LaunchConfig, PushKernelArg, sys,
};
use warpfit_backend::runtime::Function;
use warpfit_backend::{Result, hooks, wrap};
use warpfit_core::{Request, Rule, RuleSet};

use crate::driver::During;
use crate::{cache, passed};

/// The launch that `config` describes: to test launch code, or to have an existing config repaired.
#[inline]
pub fn request(config: LaunchConfig) -> Request {
    Request::for_grid(config.grid_dim).block(config.block_dim).smem(config.shared_mem_bytes.into())
}

/// cudarc's `LaunchArgs`, whose launches are checked first. Nothing is repaired.
///
/// It dereferences to `LaunchArgs`, for helpers that push arguments. A launch made through that
/// reference is cudarc's own, and is not checked.
#[derive(Debug)]
pub struct FitBuilder<'a> {
    args: LaunchArgs<'a>,
    stream: &'a CudaStream,
    function: &'a CudaFunction,
    allowed: RuleSet,
}

impl<'a> FitBuilder<'a> {
    #[inline]
    pub(crate) fn new(stream: &'a CudaStream, function: &'a CudaFunction) -> Self {
        Self {
            args: stream.launch_builder(function),
            stream,
            function,
            allowed: Default::default(),
        }
    }

    /// Switches off a [policy rule](Rule::is_policy). With [`Rule::EmptyGrid`], a grid of zero
    /// launches nothing; otherwise it is an error, because it may be a count that wrapped.
    pub fn allow(&mut self, rule: Rule) -> &mut Self {
        self.allowed = self.allowed.with(rule);
        self
    }

    /// As `LaunchArgs::record_kernel_launch`.
    pub fn record_kernel_launch(&mut self, flags: sys::CUevent_flags) -> &mut Self {
        self.args.record_kernel_launch(flags);
        self
    }

    /// Checks the launch, opts in to the shared memory that it needs, and makes it.
    ///
    /// # Errors
    /// A rule is broken, and nothing ran; or the driver fails.
    ///
    /// # Safety
    /// As `LaunchArgs::launch`: a legal shape says nothing about argument types or bounds.
    #[track_caller]
    #[inline]
    pub unsafe fn launch(
        &mut self,
        config: LaunchConfig,
    ) -> Result<Option<(CudaEvent, CudaEvent)>> {
        let key = cache::key(self.stream.context(), self.function);
        if !passed::covers(key, &config) && !self.check(config, false)? {
            return Ok(None);
        }
        // SAFETY: the caller's promise is cudarc's.
        unsafe { self.args.launch(config) }.during("cuLaunchKernel")
    }

    /// As [`launch`](Self::launch), for blocks that wait for each other.
    ///
    /// # Errors
    /// As there.
    ///
    /// # Safety
    /// As there.
    #[track_caller]
    pub unsafe fn launch_cooperative(
        &mut self,
        config: LaunchConfig,
    ) -> Result<Option<(CudaEvent, CudaEvent)>> {
        if !self.check(config, true)? {
            return Ok(None);
        }
        // SAFETY: the caller's promise is cudarc's.
        unsafe { self.args.launch_cooperative(config) }.during("cuLaunchCooperativeKernel")
    }

    /// Returns whether there is anything to launch.
    #[track_caller]
    #[inline(never)]
    fn check(&self, config: LaunchConfig, cooperative: bool) -> Result<bool> {
        let (context, site, generation) =
            (self.stream.context(), Location::caller(), cache::generation());
        cache::with_queried(context, self.function, |function| {
            let mut as_written = request(config);
            as_written.allowed = self.allowed;
            let has_work = wrap::check(function, &as_written, cooperative, site)?;
            // A recording needs to see every launch, and a cluster must divide each grid.
            if has_work
                && hooks::recorder().is_none()
                && function.kernel().facts().required_cluster.is_none()
            {
                let key = cache::key(context, self.function);
                let joined = passed::joined(key, config);
                if function.planner().fits(function.kernel(), &request(joined)) {
                    passed::remember(key, generation, joined);
                }
            }
            Ok(has_work)
        })
    }
}

// SAFETY: it forwards to cudarc's own implementation. Without it, `arg` would return the inner
// builder through `DerefMut`, and a chained `launch` would skip the check.
unsafe impl<'a, T> PushKernelArg<T> for FitBuilder<'a>
where
    LaunchArgs<'a>: PushKernelArg<T>,
{
    #[inline]
    fn arg(&mut self, arg: T) -> &mut Self {
        self.args.arg(arg);
        self
    }
}

impl<'a> Deref for FitBuilder<'a> {
    type Target = LaunchArgs<'a>;

    fn deref(&self) -> &Self::Target {
        &self.args
    }
}

impl DerefMut for FitBuilder<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.args
    }
}
