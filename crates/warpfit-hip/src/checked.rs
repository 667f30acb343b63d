//! Ways A and B: a launch that is checked as written, or a config for the caller to launch.

use std::panic::Location;

use warpfit_backend::passed::{self, Key, Shape};
use warpfit_backend::runtime::{Function, RawArg, narrow};
use warpfit_backend::wrap::Site;
use warpfit_backend::{args, configs, values, wrap};
use warpfit_core::{Contract, Launch, Request, Rule, RuleSet};

use crate::function::Loaded;
use crate::{Arg, HipFunction, HipStream, Result};

/// The shape of one launch, with the fields of cudarc's type of this name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchConfig {
    /// The grid, in blocks.
    pub grid_dim: (u32, u32, u32),
    /// The block, in threads.
    pub block_dim: (u32, u32, u32),
    /// Bytes of dynamic shared memory.
    pub shared_mem_bytes: u32,
}

impl LaunchConfig {
    /// One thread for each of `n` items, in blocks of 1,024.
    pub fn for_num_elems(n: u32) -> Self {
        const THREADS: u32 = 1024;
        Self {
            grid_dim: (n.div_ceil(THREADS), 1, 1),
            block_dim: (THREADS, 1, 1),
            shared_mem_bytes: 0,
        }
    }

    /// Every size of a planned launch fits `u32`.
    #[inline]
    pub(crate) fn of(launch: &Launch) -> Self {
        Self {
            grid_dim: narrow(launch.grid).into(),
            block_dim: narrow(launch.block).into(),
            shared_mem_bytes: launch.smem as u32,
        }
    }

    #[inline]
    fn of_shape(Shape { grid, block, smem }: Shape) -> Self {
        Self { grid_dim: grid, block_dim: block, shared_mem_bytes: smem }
    }

    #[inline]
    fn shape(self) -> Shape {
        Shape { grid: self.grid_dim, block: self.block_dim, smem: self.shared_mem_bytes }
    }
}

/// The launch that `config` describes: to test launch code, or to have an existing config repaired.
#[inline]
pub fn request(config: LaunchConfig) -> Request {
    config.shape().request()
}

/// Collects a kernel's arguments, and checks each launch before it makes it. Nothing is repaired.
#[derive(Debug)]
pub struct FitBuilder<'a> {
    stream: &'a HipStream,
    function: &'a HipFunction,
    args: Vec<RawArg<'a>>,
    allowed: RuleSet,
}

impl HipStream {
    /// Check: launches a config as written, once it has passed every rule.
    #[inline]
    pub fn fit_builder<'a>(&'a self, function: &'a HipFunction) -> FitBuilder<'a> {
        FitBuilder { stream: self, function, args: Vec::new(), allowed: RuleSet::default() }
    }

    /// Configure: a config for `request` that is repaired within `contract`, for the caller to launch.
    /// `None` means that there is nothing to launch.
    ///
    /// # Errors
    /// The launch does not fit, or only with slices or a recompile.
    #[track_caller]
    #[inline(always)]
    pub fn fit_config(
        &self,
        function: &HipFunction,
        contract: Contract,
        request: Request,
    ) -> Result<Option<LaunchConfig>> {
        self.require(function)?;
        let (function, site) = (&*function.0, Location::caller());
        match configs::recall(function.key(), &contract, &request, site) {
            Some(shape) => Ok(Some(LaunchConfig::of_shape(shape))),
            None => function.config_anew(&contract, &request.rebuilt(), site),
        }
    }

    #[inline]
    pub(crate) fn require(&self, function: &HipFunction) -> Result<()> {
        self.context().require("the kernel", function.0.context())
    }
}

impl<'a> FitBuilder<'a> {
    /// Appends an argument.
    #[inline]
    pub fn arg(&mut self, arg: impl Arg<'a>) -> &mut Self {
        self.args.push(arg.raw());
        self
    }

    /// Switches off a [policy rule](Rule::is_policy). With [`Rule::EmptyGrid`], a grid of zero
    /// launches nothing; otherwise it is an error, because it may be a count that wrapped.
    pub fn allow(&mut self, rule: Rule) -> &mut Self {
        self.allowed = self.allowed.with(rule);
        self
    }

    /// Checks the launch, and makes it.
    ///
    /// # Errors
    /// A rule is broken or the arguments have the wrong sizes, and nothing ran; or HIP fails.
    ///
    /// # Safety
    /// The arguments must have the types of the kernel's parameters, and the kernel must stay
    /// within its buffers and write only those passed as `&mut`. A graph that captures the launch
    /// must not outlive them.
    #[track_caller]
    #[inline]
    pub unsafe fn launch(&mut self, config: LaunchConfig) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.check_and_launch(config, false) }
    }

    /// As [`launch`](Self::launch), for blocks that wait for each other.
    ///
    /// # Errors
    /// As there.
    ///
    /// # Safety
    /// As there.
    #[track_caller]
    pub unsafe fn launch_cooperative(&mut self, config: LaunchConfig) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.check_and_launch(config, true) }
    }

    #[track_caller]
    #[inline]
    unsafe fn check_and_launch(&self, config: LaunchConfig, cooperative: bool) -> Result<()> {
        let function = &*self.function.0;
        self.stream.require(self.function)?;
        if let Some(sizes) = function.param_sizes() {
            args::check(function.kernel().name(), sizes, self.args.iter().copied())?;
        }
        if !function.admit(config, self.allowed, cooperative, Location::caller())? {
            return Ok(());
        }
        let mut params: Vec<_> = self.args.iter().map(|arg| arg.pointer()).collect();
        // SAFETY: the stream is borrowed and on the function's GPU. The caller vouches for the rest.
        unsafe { function.enqueue(self.stream.as_raw(), config, cooperative, &mut params) }
    }
}

impl Loaded {
    #[inline(always)]
    fn key(&self) -> Key {
        Key::new([self.serial, 0, 0, 0])
    }

    #[cold]
    #[inline(never)]
    fn config_anew(
        &self,
        contract: &Contract,
        request: &Request,
        site: Site,
    ) -> Result<Option<LaunchConfig>> {
        let key = self.key();
        let shape = match configs::search(key, contract, request, site) {
            None => configs::plan(self, Some(key), *contract, request, site)?,
            shape => shape,
        };
        Ok(shape.map(LaunchConfig::of_shape))
    }

    /// Checks a launch as written. Returns whether there is anything to launch.
    #[inline]
    pub fn admit(
        &self,
        config: LaunchConfig,
        allowed: RuleSet,
        cooperative: bool,
        site: Site,
    ) -> Result<bool> {
        let (key, shape) = (self.key(), config.shape());
        if cooperative || !passed::covers(&key, shape, &values::none) {
            if !wrap::check(self, shape, &values::none, allowed, cooperative, site)? {
                return Ok(false);
            }
            passed::remember(self, key, shape);
        }
        Ok(true)
    }
}
