//! Check: cudarc's own builder, with its launches checked.

use std::ops::{Deref, DerefMut};
use std::panic::Location;

use cudarc::driver::{
    CudaEvent, CudaFunction, CudaStream, LaunchArgs, LaunchConfig, PushKernelArg, sys,
};
use warpfit_backend::passed::{self, Key, Shape};
use warpfit_backend::runtime::Function;
use warpfit_backend::{Result, args, wrap};
use warpfit_core::{Request, Rule, RuleSet};

use crate::cache;
use crate::driver::During;
use crate::sizes::Sizes;

/// The launch that `config` describes: to test launch code, or to have an existing config repaired.
#[inline]
pub fn request(config: LaunchConfig) -> Request {
    shape(config).request()
}

#[inline(always)]
fn shape(config: LaunchConfig) -> Shape {
    Shape { grid: config.grid_dim, block: config.block_dim, smem: config.shared_mem_bytes }
}

/// cudarc's `LaunchArgs`, whose launches are checked first. Nothing is repaired.
///
/// It dereferences to `LaunchArgs`, for helpers that push arguments. A launch made through that
/// reference is cudarc's own, and is not checked. The arguments are seen up to the
/// first that is pushed that way, or that is neither a number nor a slice or view.
#[derive(Debug)]
pub struct FitBuilder<'a> {
    args: LaunchArgs<'a>,
    stream: &'a CudaStream,
    function: &'a CudaFunction,
    sizes: Sizes,
    allowed: RuleSet,
}

impl<'a> FitBuilder<'a> {
    #[inline]
    pub(crate) fn new(stream: &'a CudaStream, function: &'a CudaFunction) -> Self {
        Self {
            args: stream.launch_builder(function),
            stream,
            function,
            sizes: Sizes::NONE,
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
    /// A rule is broken or an argument is too narrow, and nothing ran; or the driver fails.
    ///
    /// # Safety
    /// As `LaunchArgs::launch`: a legal shape says nothing about argument types or bounds.
    #[track_caller]
    #[inline]
    pub unsafe fn launch(
        &mut self,
        config: LaunchConfig,
    ) -> Result<Option<(CudaEvent, CudaEvent)>> {
        if !passed::covers(&self.key(), shape(config), &|at| self.sizes.value(at))
            && !self.check(config, false)?
        {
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

    #[inline(always)]
    fn key(&self) -> Key {
        let [function, module, context] = cache::key(self.stream.context(), self.function);
        Key::new([function, module, context, self.sizes.word()])
    }

    /// Returns whether there is anything to launch.
    #[track_caller]
    #[inline(never)]
    fn check(&self, config: LaunchConfig, cooperative: bool) -> Result<bool> {
        let (key, site) = (self.key(), Location::caller());
        cache::with_queried(self.stream.context(), self.function, |function, is_kept| {
            let (name, given) = (function.kernel().name(), self.sizes.iter());
            let arguments_match = match function.leading_param_sizes(given.len()) {
                Some(sizes) => args::check_leading(name, &sizes, given, self.sizes.is_cut_short)?,
                None => true,
            };
            let args = |at| self.sizes.value(at);
            let has_work =
                wrap::check(function, shape(config), &args, self.allowed, cooperative, site)?;
            if has_work && arguments_match && is_kept {
                passed::remember(function, key, shape(config));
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
        self.sizes.push(&arg);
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
        // What is pushed through it is not seen here.
        self.sizes.is_cut_short = true;
        &mut self.args
    }
}
