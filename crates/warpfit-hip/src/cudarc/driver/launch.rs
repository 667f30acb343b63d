//! A kernel's arguments, and its checked launch.

use std::panic::Location;
use std::sync::Arc;

use warpfit_backend::args;
use warpfit_backend::runtime::{Function, RawArg};
use warpfit_core::RuleSet;

use super::slice::Spanned;
use super::{CudaEvent, CudaFunction, CudaSlice, CudaStream, CudaView, CudaViewMut};
use super::{DeviceRepr, LaunchConfig, Result, sys};
use crate::block::Block;
use crate::order::Access;

/// The events before and after a launch, if they were asked for.
pub type Events = Option<(CudaEvent, CudaEvent)>;

/// Appends a kernel argument: a reference to a [`DeviceRepr`] value, a slice or a view. Pass
/// memory that the kernel writes as `&mut`, so that other streams wait for it.
///
/// # Safety
/// The argument must stay valid until the launch.
pub unsafe trait PushKernelArg<T> {
    /// Appends `arg`.
    fn arg(&mut self, arg: T) -> &mut Self;
}

#[derive(Debug)]
pub struct Held<'a> {
    bytes: RawArg<'a>,
    memory: Option<(&'a Arc<Block>, Access)>,
}

/// What [`PushKernelArg`] takes.
pub trait Arg<'a> {
    fn hold(self) -> Held<'a>;
}

impl<'a, 'b: 'a, T: DeviceRepr> Arg<'a> for &'b T {
    #[inline]
    fn hold(self) -> Held<'a> {
        Held { bytes: RawArg::new(self), memory: None }
    }
}

// SAFETY: the builder borrows it.
unsafe impl<'a, 'b: 'a, T: DeviceRepr> PushKernelArg<&'b T> for LaunchArgs<'a> {
    #[inline]
    fn arg(&mut self, arg: &'b T) -> &mut Self {
        self.args.push(arg);
        self
    }
}

macro_rules! memory {
    ($($type:ty => $access:ident $($address:ident).+,)+) => {$(
        impl<'a, 'b: 'a, T> Arg<'a> for $type {
            #[inline]
            fn hold(self) -> Held<'a> {
                let shared = &*self;
                let memory = Some((shared.span().block, Access::$access));
                Held { bytes: RawArg::new(&shared.$($address).+), memory }
            }
        }

        // SAFETY: the builder borrows it.
        unsafe impl<'a, 'b: 'a, T> PushKernelArg<$type> for LaunchArgs<'a> {
            #[inline]
            fn arg(&mut self, arg: $type) -> &mut Self {
                self.args.push(arg);
                self
            }
        }
    )+};
}

memory! {
    &'b CudaSlice<T> => Read address,
    &'b CudaView<'_, T> => Read span.address,
    &'b mut CudaSlice<T> => Write address,
    &'b mut CudaViewMut<'_, T> => Write span.address,
}

/// The arguments of one launch on one stream.
#[derive(Debug)]
pub(crate) struct Args<'a> {
    pub stream: &'a CudaStream,
    held: Vec<Held<'a>>,
}

impl<'a> Args<'a> {
    #[inline]
    pub fn new(stream: &'a CudaStream) -> Self {
        Self { stream, held: Vec::with_capacity(8) }
    }

    #[inline]
    pub fn push(&mut self, arg: impl Arg<'a>) {
        self.held.push(arg.hold());
    }

    #[inline]
    pub fn raw(&self) -> impl ExactSizeIterator<Item = RawArg<'a>> + Clone {
        self.held.iter().map(|held| held.bytes)
    }

    fn memory(&self) -> impl Iterator<Item = (&'a Arc<Block>, Access)> {
        self.held.iter().filter_map(|held| held.memory)
    }

    /// Puts the launch after other streams' work on its memory.
    pub fn begin(&self) -> crate::Result<()> {
        let queue = self.stream.hip.queue()?;
        self.memory().try_for_each(|(block, access)| {
            self.stream.hip.context().require("a slice", block.context.ordinal())?;
            self.stream.begin_use(&queue, block, access)
        })
    }

    pub fn end(&self) -> crate::Result<()> {
        let queue = self.stream.hip.queue()?;
        self.memory().try_for_each(|(block, _)| queue.end_use(block))
    }
}

/// Collects a kernel's arguments through [`PushKernelArg`], and checks each launch before it makes
/// it. HIP itself would run some illegal ones, and give wrong results.
#[derive(Debug)]
pub struct LaunchArgs<'a> {
    function: &'a CudaFunction,
    args: Args<'a>,
    timing: Option<sys::CUevent_flags>,
    pub(crate) allowed: RuleSet,
}

impl CudaStream {
    /// Starts a launch of `function`.
    #[inline]
    pub fn launch_builder<'a>(&'a self, function: &'a CudaFunction) -> LaunchArgs<'a> {
        LaunchArgs { function, args: Args::new(self), timing: None, allowed: RuleSet::default() }
    }
}

impl LaunchArgs<'_> {
    /// Has each launch return an event from before it and one from after it.
    pub fn record_kernel_launch(&mut self, flags: sys::CUevent_flags) -> &mut Self {
        self.timing = Some(flags);
        self
    }

    /// Checks the launch, and makes it.
    ///
    /// # Errors
    /// A rule is broken, or an argument is missing, too narrow or on another GPU; or HIP fails.
    ///
    /// # Safety
    /// The arguments must have the types of the kernel's parameters. The kernel must stay within
    /// its memory, leave valid items there, and write only what was passed as `&mut`.
    #[track_caller]
    #[inline]
    pub unsafe fn launch(&mut self, config: LaunchConfig) -> Result<Events> {
        // SAFETY: the caller's promise is the same.
        Ok(unsafe { self.check_and_launch(config, false) }?)
    }

    /// As [`launch`](Self::launch), for blocks that wait for each other.
    ///
    /// # Safety
    /// As there.
    #[track_caller]
    pub unsafe fn launch_cooperative(&mut self, config: LaunchConfig) -> Result<Events> {
        // SAFETY: the caller's promise is the same.
        Ok(unsafe { self.check_and_launch(config, true) }?)
    }

    #[track_caller]
    pub(crate) unsafe fn check_and_launch(
        &self,
        config: LaunchConfig,
        cooperative: bool,
    ) -> crate::Result<Events> {
        let (stream, function) = (self.args.stream, &*self.function.0.0);
        stream.hip.require(&self.function.0)?;
        if let Some(sizes) = function.param_sizes() {
            let given = self.args.raw().map(RawArg::size);
            args::check_leading(function.kernel().name(), sizes, given, false)?;
        }
        if !function.admit(config, self.allowed, cooperative, Location::caller())? {
            return Ok(None);
        }
        self.args.begin()?;
        let record = || self.timing.map(|flags| stream.record_event(Some(flags))).transpose();
        let start = record()?;
        let mut params: Vec<_> = self.args.raw().map(RawArg::pointer).collect();
        // SAFETY: the stream is borrowed and on the function's GPU. The caller vouches for the rest.
        unsafe { function.enqueue(stream.cu_stream(), config, cooperative, &mut params) }?;
        let end = record()?;
        self.args.end().map(|()| start.zip(end))
    }
}
