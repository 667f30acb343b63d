//! Device memory, and the traits that slices and views share.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{CudaContext, CudaStream, DeviceRepr, Result, ValidAsZeroBits, sys};
use crate::block::{Block, Home, bytes_of};
use crate::capture::Queue;
use crate::order::Access;
use crate::sys::Handle;

/// An array in a GPU's memory. It is freed after the work that uses it, on any stream.
pub struct CudaSlice<T> {
    block: Arc<Block>,
    pub(super) address: sys::CUdeviceptr,
    len: usize,
    stream: Arc<CudaStream>,
    item: PhantomData<fn(T) -> T>,
}

/// Some items of a block.
#[derive(Clone, Copy, Debug)]
pub struct Span<'a> {
    pub(super) block: &'a Arc<Block>,
    pub(super) address: sys::CUdeviceptr,
    pub(super) len: usize,
    pub(super) stream: &'a Arc<CudaStream>,
}

/// Seals the public traits: safe copies trust the address and the length.
pub trait Spanned {
    fn span(&self) -> Span<'_>;
}

impl<T> Spanned for CudaSlice<T> {
    fn span(&self) -> Span<'_> {
        Span { block: &self.block, address: self.address, len: self.len, stream: &self.stream }
    }
}

/// A slice or a view.
pub trait DeviceSlice<T>: Spanned {
    /// The number of items.
    fn len(&self) -> usize {
        self.span().len
    }

    /// Their size.
    fn num_bytes(&self) -> usize {
        self.span().len * size_of::<T>()
    }

    /// Whether there are none.
    fn is_empty(&self) -> bool {
        self.span().len == 0
    }

    /// The stream that it was allocated on.
    fn stream(&self) -> &Arc<CudaStream> {
        self.span().stream
    }
}

/// Device memory that can be read.
pub trait DevicePtr<T>: DeviceSlice<T> {
    /// Its address, for work on `stream` that reads it. Drop the guard once that is queued.
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (sys::CUdeviceptr, SyncOnDrop<'a>) {
        self.span().lend(stream, Access::Read)
    }
}

/// Device memory that can be written.
pub trait DevicePtrMut<T>: DeviceSlice<T> {
    /// Its address, for work on `stream` that writes it. Drop the guard once that is queued.
    fn device_ptr_mut<'a>(
        &'a mut self,
        stream: &'a CudaStream,
    ) -> (sys::CUdeviceptr, SyncOnDrop<'a>) {
        Spanned::span(&*self).lend(stream, Access::Write)
    }
}

impl<T> DeviceSlice<T> for CudaSlice<T> {}
impl<T> DevicePtr<T> for CudaSlice<T> {}
impl<T> DevicePtrMut<T> for CudaSlice<T> {}

/// Marks the end of a stream's work on some memory when it is dropped.
#[derive(Debug)]
#[must_use]
pub struct SyncOnDrop<'a>(pub(super) Option<(&'a Block, &'a CudaStream)>);

impl<'a> SyncOnDrop<'a> {
    pub(super) fn begin(block: &'a Arc<Block>, stream: &'a CudaStream, access: Access) -> Self {
        let begun = stream.hip.queue().and_then(|queue| stream.begin_use(&queue, block, access));
        stream.context().record_err(begun.map_err(Into::into));
        Self(Some((block, stream)))
    }
}

impl Drop for SyncOnDrop<'_> {
    fn drop(&mut self) {
        if let Some((block, stream)) = self.0 {
            let ended = stream.hip.queue().and_then(|queue| queue.end_use(block));
            stream.context().record_err(ended.map_err(Into::into));
        }
    }
}

impl<'a> Span<'a> {
    pub(super) fn lend(
        self,
        stream: &'a CudaStream,
        access: Access,
    ) -> (sys::CUdeviceptr, SyncOnDrop<'a>) {
        (self.address, SyncOnDrop::begin(self.block, stream, access))
    }

    pub(super) fn pointer(self) -> *mut std::ffi::c_void {
        std::ptr::without_provenance_mut(self.address as usize)
    }
}

impl CudaStream {
    pub(super) fn begin_use(
        &self,
        queue: &Queue,
        block: &Arc<Block>,
        access: Access,
    ) -> crate::Result<()> {
        queue.begin_use(block, access, block.is_pinned() || self.context().is_event_tracking())
    }

    fn slice_of<T>(self: &Arc<Self>, block: Arc<Block>, len: usize) -> CudaSlice<T> {
        let address = block.pointer.0.addr() as sys::CUdeviceptr;
        CudaSlice { block, address, len, stream: self.clone(), item: PhantomData }
    }

    /// A slice of no items, whose address is null.
    pub fn null<T>(self: &Arc<Self>) -> Result<CudaSlice<T>> {
        Ok(self.slice_of(Block::on_device(&self.hip, 0, &self.context().has_pool)?, 0))
    }

    /// Allocates `len` items and leaves them as they are.
    ///
    /// # Safety
    /// An item must be written before it is read.
    pub unsafe fn alloc<T: DeviceRepr>(self: &Arc<Self>, len: usize) -> Result<CudaSlice<T>> {
        let has_pool = &self.context().has_pool;
        Ok(self.slice_of(Block::on_device(&self.hip, bytes_of::<T>(len)?, has_pool)?, len))
    }

    /// Allocates `len` zeros.
    pub fn alloc_zeros<T: DeviceRepr + ValidAsZeroBits>(
        self: &Arc<Self>,
        len: usize,
    ) -> Result<CudaSlice<T>> {
        // SAFETY: every item is written next.
        let mut slice = unsafe { self.alloc(len) }?;
        self.memset_zeros(&mut slice).map(|()| slice)
    }

    /// Takes over an allocation, such as one that was [leaked](CudaSlice::leak).
    ///
    /// # Safety
    /// It must be on this GPU, hold `len` valid items, and have no other owner.
    pub unsafe fn upgrade_device_ptr<T>(
        self: &Arc<Self>,
        address: sys::CUdeviceptr,
        len: usize,
    ) -> CudaSlice<T> {
        let pointer = Handle(std::ptr::without_provenance_mut(address as usize));
        // SAFETY: the caller gives it up, and `hipFree` takes the pool's memory too.
        let slice =
            self.slice_of(unsafe { Block::new(self.hip.context(), pointer, Home::Device) }, len);
        // Work on it may be queued here already.
        drop(slice.span().lend(self, Access::Write));
        slice
    }
}

impl<T> CudaSlice<T> {
    /// The size of its items.
    pub fn num_bytes(&self) -> usize {
        DeviceSlice::num_bytes(self)
    }

    /// The stream that it was allocated on.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// The GPU that it is on.
    pub fn context(&self) -> &Arc<CudaContext> {
        self.stream.context()
    }

    /// That GPU's number.
    pub fn ordinal(&self) -> usize {
        self.context().ordinal()
    }

    /// Gives up the allocation, which is ready for the later work of its stream.
    pub fn leak(self) -> sys::CUdeviceptr {
        self.block.leak();
        self.span().lend(&self.stream, Access::Write).0
    }
}

impl<T: DeviceRepr> CudaSlice<T> {
    /// A copy, made on its own stream.
    pub fn try_clone(&self) -> Result<Self> {
        self.stream.clone_dtod(self)
    }
}

/// Panics where [`try_clone`](CudaSlice::try_clone) fails.
impl<T: DeviceRepr> Clone for CudaSlice<T> {
    fn clone(&self) -> Self {
        self.try_clone().expect("the slice can be copied")
    }
}

impl<T: DeviceRepr> TryFrom<CudaSlice<T>> for Vec<T> {
    type Error = super::DriverError;

    fn try_from(slice: CudaSlice<T>) -> Result<Self> {
        slice.stream.clone_dtoh(&slice)
    }
}
