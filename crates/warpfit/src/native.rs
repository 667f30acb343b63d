//! Joins a [`Gpu`] to a program that has its own streams and memory. No other file here names a
//! backend's types.

use std::fmt;
use std::sync::Arc;

use warpfit_backend::runtime::Runtime;

#[cfg(any(feature = "cuda", feature = "hip"))]
use crate::Error;
use crate::{Gpu, Result};

/// A backend's stream: the `Arc<CudaStream>` of `cuda::cudarc` or of `hip::cudarc`, or a `HipStream`.
pub trait NativeStream: sealed::Stream {}

/// A backend's memory that holds items of `T`: a slice or view of either `cudarc`, or a `HipSlice`.
pub trait NativeSlice<T>: sealed::Slice<T> {}

/// A [`NativeSlice`] that can be written.
pub trait NativeSliceMut<T>: NativeSlice<T> + sealed::SliceMut<T> {}

impl<S: sealed::Stream> NativeStream for S {}
impl<T, S: sealed::Slice<T>> NativeSlice<T> for S {}
impl<T, S: sealed::Slice<T> + sealed::SliceMut<T>> NativeSliceMut<T> for S {}

mod sealed {
    use super::{Arc, Borrowed, Gpu, Result, Runtime};

    pub trait Stream: Sized {
        fn adopt(&self) -> Result<Arc<dyn Runtime>>;
        fn of(gpu: &Gpu) -> Result<Self>;
    }

    pub trait Slice<T> {
        fn lend<'a>(&'a self, gpu: &'a Gpu) -> Result<Borrowed<'a>>;
    }

    pub trait SliceMut<T> {
        fn lend_mut<'a>(&'a mut self, gpu: &'a Gpu) -> Result<Borrowed<'a>>;
    }
}

/// The caller's memory as an [`Arg`](crate::Arg), from [`Gpu::borrow_slice`]. Drop it once the launch is
/// queued: that tells the memory's owner, so that other streams wait for the launch.
pub struct Borrowed<'a> {
    pub(crate) address: u64,
    pub(crate) len: usize,
    pub(crate) gpu: &'a Gpu,
    _guard: Box<dyn fmt::Debug + 'a>,
}

impl Gpu {
    /// The GPU and context of `stream`, with all its work on that stream.
    ///
    /// # Errors
    /// The GPU cannot be queried.
    pub fn on_stream(stream: &impl NativeStream) -> Result<Self> {
        let gpu = Self::new(stream.adopt()?);
        gpu.activity.share();
        Ok(gpu)
    }

    /// Its stream, and with that its context, for the caller's own work.
    ///
    /// # Errors
    /// `S` is the other vendor's.
    pub fn stream<S: NativeStream>(&self) -> Result<S> {
        S::of(self).inspect(|_| self.activity.share())
    }

    /// `slice` as an argument that a kernel only reads.
    ///
    /// # Errors
    /// It is not of this GPU's context.
    pub fn borrow_slice<'a, T>(&'a self, slice: &'a impl NativeSlice<T>) -> Result<Borrowed<'a>> {
        slice.lend(self)
    }

    /// `slice` as an argument that a kernel writes.
    ///
    /// # Errors
    /// As [`borrow_slice`](Self::borrow_slice).
    pub fn borrow_slice_mut<'a, T>(
        &'a self,
        slice: &'a mut impl NativeSliceMut<T>,
    ) -> Result<Borrowed<'a>> {
        slice.lend_mut(self)
    }

    #[cfg(any(feature = "cuda", feature = "hip"))]
    fn native<S: 'static>(&self) -> Result<&S> {
        let other = || Error::invalid(format!("{} is another vendor's GPU", self.device().name()));
        self.runtime.native().downcast_ref().ok_or_else(other)
    }
}

impl fmt::Debug for Borrowed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Borrowed").field("len", &self.len).finish_non_exhaustive()
    }
}

/// Both backends have cudarc's types. The module supplies them, `adopt` and `require_own`.
#[cfg(any(feature = "cuda", feature = "hip"))]
macro_rules! cudarc_types {
    () => {
        impl sealed::Stream for Arc<CudaStream> {
            fn adopt(&self) -> Result<Arc<dyn Runtime>> {
                adopt(self)
            }

            fn of(gpu: &Gpu) -> Result<Self> {
                gpu.native().cloned()
            }
        }

        cudarc_types!(Slice lend device_ptr: CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
        cudarc_types!(SliceMut lend_mut device_ptr_mut mut: CudaSlice<T>, CudaViewMut<'_, T>);
    };
    ($trait:ident $lend:ident $pointer:ident $($mut:ident)?: $type:ty $(, $more:ty)*) => {
        impl<T> sealed::$trait<T> for $type {
            fn $lend<'a>(&'a $($mut)? self, gpu: &'a Gpu) -> Result<Borrowed<'a>> {
                let (stream, len) = (gpu.native::<Arc<CudaStream>>()?, self.len());
                require_own(stream, DeviceSlice::stream(&*self))?;
                let (address, guard) = self.$pointer(stream);
                stream.context().check_err()?;
                Ok(Borrowed { address, len, gpu, _guard: Box::new(guard) })
            }
        }

        cudarc_types!($trait $lend $pointer $($mut)?: $($more),*);
    };
    ($trait:ident $lend:ident $pointer:ident $($mut:ident)?:) => {};
}

#[cfg(feature = "cuda")]
mod cuda {
    use warpfit_cuda::adopt;
    use warpfit_cuda::cudarc::driver::*;

    use super::*;

    cudarc_types!();

    /// cudarc orders only the streams of one `CudaContext` value, even where two are one context.
    fn require_own(own: &CudaStream, other: &CudaStream) -> Result<()> {
        if own == other || Arc::ptr_eq(own.context(), other.context()) {
            return Ok(());
        }
        Err(Error::invalid(
            "the slice is of another `CudaContext` than the `Gpu`; make that with `Gpu::on_stream`",
        ))
    }
}

#[cfg(feature = "hip")]
mod hip {
    use warpfit_hip::cudarc::driver::*;
    use warpfit_hip::{HipSlice, HipStream};

    use super::*;

    cudarc_types!();

    fn adopt(stream: &Arc<CudaStream>) -> Result<Arc<dyn Runtime>> {
        Ok(warpfit_hip::adopt(stream))
    }

    fn require_own(own: &CudaStream, other: &CudaStream) -> Result<()> {
        require_gpu(own, other.context().ordinal())
    }

    fn require_gpu(stream: &CudaStream, ordinal: usize) -> Result<()> {
        match stream.context().ordinal() {
            own if own == ordinal => Ok(()),
            own => Err(Error::invalid(format!("the slice is on AMD GPU {ordinal}, not {own}"))),
        }
    }

    impl sealed::Stream for HipStream {
        fn adopt(&self) -> Result<Arc<dyn Runtime>> {
            Ok(warpfit_hip::adopt_own(self))
        }

        fn of(gpu: &Gpu) -> Result<Self> {
            Ok(gpu.native::<Arc<CudaStream>>()?.as_hip().clone())
        }
    }

    impl<T> sealed::Slice<T> for HipSlice<T> {
        fn lend<'a>(&'a self, gpu: &'a Gpu) -> Result<Borrowed<'a>> {
            require_gpu(gpu.native::<Arc<CudaStream>>()?, self.ordinal())?;
            let address = self.as_raw().addr() as u64;
            Ok(Borrowed { address, len: self.len(), gpu, _guard: Box::new(()) })
        }
    }

    impl<T> sealed::SliceMut<T> for HipSlice<T> {
        fn lend_mut<'a>(&'a mut self, gpu: &'a Gpu) -> Result<Borrowed<'a>> {
            sealed::Slice::lend(&*self, gpu)
        }
    }
}
