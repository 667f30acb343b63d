//! Declare: the arguments of a declared kernel. cudarc's builder is bound to one function and takes
//! no cluster, so this one holds the arguments itself.

use std::panic::Location;

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceRepr, SyncOnDrop,
};
use warpfit_backend::held::{HeldArgs, Rare};
use warpfit_backend::runtime::{RawArg, RawStream};
use warpfit_backend::{DeclaredKernel, Result};
use warpfit_core::{Plan, Request};

use crate::driver::During;

/// Collects the arguments of a [`DeclaredKernel`], and launches it once.
#[must_use = "nothing runs until `launch` or `execute`"]
pub struct PlanBuilder<'a> {
    stream: &'a CudaStream,
    kernel: &'a DeclaredKernel,
    args: HeldArgs<'a>,
    /// Each tells cudarc, once dropped, that the stream has used some memory.
    guards: Rare<SyncOnDrop<'a>>,
    /// Whether cudarc orders streams by events. Without that its own builder records none either.
    is_ordered: bool,
}

/// What [`PlanBuilder::arg`] takes, as cudarc's builder does: a reference to a `DeviceRepr` value,
/// a slice or a view. `Kind` is inferred.
pub trait Arg<'a, Kind>: sealed::Hold<'a, Kind> {}

impl<'a, Kind, T: sealed::Hold<'a, Kind>> Arg<'a, Kind> for T {}

mod sealed {
    use super::PlanBuilder;

    /// cudarc could make a slice `DeviceRepr`, so the two kinds need traits of their own.
    pub enum Value {}
    pub enum Memory {}

    pub trait Hold<'a, Kind> {
        fn hold(self, builder: &mut PlanBuilder<'a>);
    }
}

impl<'a, T: DeviceRepr> sealed::Hold<'a, sealed::Value> for &'a T {
    #[inline(always)]
    fn hold(self, builder: &mut PlanBuilder<'a>) {
        builder.args.push(RawArg::new(self));
    }
}

macro_rules! hold_memory {
    ($($type:ty => $pointer:ident,)+) => {$(
        impl<'a, T> sealed::Hold<'a, sealed::Memory> for $type {
            #[inline(always)]
            fn hold(self, builder: &mut PlanBuilder<'a>) {
                let (address, guard) = self.$pointer(builder.stream);
                builder.args.push_address(address);
                builder.keep(guard);
            }
        }
    )+};
}

hold_memory! {
    &'a CudaSlice<T> => device_ptr,
    &'a CudaView<'_, T> => device_ptr,
    &'a mut CudaSlice<T> => device_ptr_mut,
    &'a mut CudaViewMut<'_, T> => device_ptr_mut,
}

#[inline]
pub(crate) fn raw_stream(stream: &CudaStream) -> RawStream {
    RawStream { context: stream.context().cu_ctx().addr(), handle: stream.cu_stream().cast() }
}

impl<'a> PlanBuilder<'a> {
    #[inline(always)]
    pub(crate) fn new(stream: &'a CudaStream, kernel: &'a DeclaredKernel) -> Self {
        let is_ordered = stream.context().is_managing_stream_synchronization();
        Self { stream, kernel, args: HeldArgs::default(), guards: Rare::NONE, is_ordered }
    }

    #[inline(always)]
    fn keep(&mut self, guard: SyncOnDrop<'a>) {
        match guard {
            SyncOnDrop::Record(_) if !self.is_ordered => std::mem::forget(guard),
            _ => self.guards.push_front(guard),
        }
    }

    /// Appends an argument. Leave out the slice of an offset kernel: each launch gets its own.
    #[inline(always)]
    pub fn arg<Kind>(mut self, arg: impl Arg<'a, Kind>) -> Self {
        self.push(arg);
        self
    }

    /// As [`arg`](Self::arg), through a reference.
    #[inline(always)]
    pub fn push<Kind>(&mut self, arg: impl Arg<'a, Kind>) -> &mut Self {
        arg.hold(self);
        self
    }

    /// Plans `request` and executes the plan, which it returns.
    ///
    /// # Errors
    /// As [`DeclaredKernel::plan`] and [`execute`](Self::execute).
    ///
    /// # Safety
    /// As [`execute`](Self::execute).
    #[track_caller]
    #[inline(always)]
    pub unsafe fn launch(self, request: Request) -> Result<Plan> {
        let stream = raw_stream(self.stream);
        // The plan then needs no copy.
        if self.guards.is_empty() {
            // SAFETY: the stream is borrowed, and the caller vouches for the rest.
            return unsafe { self.kernel.launch(&request, stream, self.args.iter()) };
        }
        // SAFETY: as above.
        let plan = unsafe { self.kernel.launch(&request, stream, self.args.iter()) }?;
        self.finish().map(|()| plan)
    }

    /// Enqueues every launch of a plan that was made earlier, so that buffers and arguments can
    /// be sized from it.
    ///
    /// # Errors
    /// The plan is for another device or kernel, the arguments have the wrong sizes, an index
    /// wraps with them, or the driver fails. If a later slice fails, the error says how many were launched.
    ///
    /// # Safety
    /// The arguments must have the types of the kernel's parameters, the kernel must stay within
    /// its buffers and write only those passed as `&mut`, and its contract must be true.
    #[track_caller]
    #[inline(always)]
    pub unsafe fn execute(self, plan: &Plan) -> Result<()> {
        let site = Some(Location::caller());
        // SAFETY: the stream is borrowed, and the caller vouches for the rest.
        unsafe { self.kernel.enqueue(plan, raw_stream(self.stream), self.args.iter(), site) }?;
        self.finish()
    }

    #[inline(always)]
    fn finish(self) -> Result<()> {
        if self.guards.is_empty() {
            return Ok(());
        }
        drop(self.guards);
        self.stream.context().check_err().during("cuEventRecord")
    }
}
