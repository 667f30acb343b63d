//! Declare: the arguments of a declared kernel. cudarc's builder is bound to one function and takes
//! no cluster, so this one holds the arguments itself.

use std::panic::Location;

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceRepr, SyncOnDrop,
    sys,
};
use smallvec::SmallVec;
use warpfit_backend::runtime::{RawArg, RawStream};
use warpfit_backend::{DeclaredKernel, Result};
use warpfit_core::{Plan, Request};

use crate::driver::During;

/// Collects the arguments of a [`DeclaredKernel`], and launches it once.
#[must_use = "nothing runs until `launch` or `execute`"]
pub struct PlanBuilder<'a> {
    stream: &'a CudaStream,
    kernel: &'a DeclaredKernel,
    args: SmallVec<[Held<'a>; 6]>,
}

/// What [`PlanBuilder::arg`] takes, as cudarc's builder does: a reference to a `DeviceRepr` value,
/// a slice or a view. `Kind` is inferred.
pub trait Arg<'a, Kind>: sealed::Hold<'a, Kind> {}

impl<'a, Kind, T: sealed::Hold<'a, Kind>> Arg<'a, Kind> for T {}

use sealed::Held;

mod sealed {
    use super::{CudaStream, RawArg, SyncOnDrop, sys};

    pub enum Held<'a> {
        Value(RawArg<'a>),
        /// The guard tells cudarc, once dropped, that the stream has used the memory.
        Memory {
            address: sys::CUdeviceptr,
            _guard: SyncOnDrop<'a>,
        },
    }

    /// cudarc could make a slice `DeviceRepr`, so the two kinds need traits of their own.
    pub enum Value {}
    pub enum Memory {}

    pub trait Hold<'a, Kind> {
        fn hold(self, stream: &'a CudaStream) -> Held<'a>;
    }
}

impl<'a, T: DeviceRepr> sealed::Hold<'a, sealed::Value> for &'a T {
    #[inline]
    fn hold(self, _: &'a CudaStream) -> Held<'a> {
        Held::Value(RawArg::new(self))
    }
}

macro_rules! hold_memory {
    ($($type:ty => $pointer:ident,)+) => {$(
        impl<'a, T> sealed::Hold<'a, sealed::Memory> for $type {
            #[inline]
            fn hold(self, stream: &'a CudaStream) -> Held<'a> {
                let (address, _guard) = self.$pointer(stream);
                Held::Memory { address, _guard }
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

pub(crate) fn raw_stream(stream: &CudaStream) -> RawStream {
    RawStream { context: stream.context().cu_ctx().addr(), handle: stream.cu_stream().cast() }
}

impl<'a> PlanBuilder<'a> {
    #[inline]
    pub(crate) fn new(stream: &'a CudaStream, kernel: &'a DeclaredKernel) -> Self {
        Self { stream, kernel, args: SmallVec::new() }
    }

    /// Appends an argument. Leave out the slice of an offset kernel: each launch gets its own.
    #[inline]
    pub fn arg<Kind>(mut self, arg: impl Arg<'a, Kind>) -> Self {
        self.push(arg);
        self
    }

    /// As [`arg`](Self::arg), through a reference.
    #[inline]
    pub fn push<Kind>(&mut self, arg: impl Arg<'a, Kind>) -> &mut Self {
        self.args.push(arg.hold(self.stream));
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
    #[inline]
    pub unsafe fn launch(self, request: Request) -> Result<Plan> {
        // SAFETY: the stream is borrowed, and the caller vouches for the rest.
        let plan = unsafe { self.kernel.launch(request, raw_stream(self.stream), self.raw()) }?;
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
    #[inline]
    pub unsafe fn execute(self, plan: &Plan) -> Result<()> {
        let site = Some(Location::caller());
        // SAFETY: the stream is borrowed, and the caller vouches for the rest.
        unsafe { self.kernel.enqueue(plan, raw_stream(self.stream), self.raw(), site) }?;
        self.finish()
    }

    #[inline]
    fn raw(&self) -> impl Iterator<Item = RawArg<'_>> + Clone {
        self.args.iter().map(|arg| match arg {
            Held::Value(value) => *value,
            Held::Memory { address, .. } => RawArg::new(address),
        })
    }

    #[inline]
    fn finish(self) -> Result<()> {
        drop(self.args);
        self.stream.context().check_err().during("cuEventRecord")
    }
}
