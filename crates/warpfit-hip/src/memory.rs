//! Device memory, and copies to and from it.

use std::ffi::c_void;
use std::marker::PhantomData;

use bytemuck::Pod;

use crate::block::bytes_of;
use crate::capture::{self, Queue};
use crate::sys::{Handle, Hip, call};
use crate::{Error, HipContext, HipStream, Result};

/// An array in a GPU's memory. Dropping it waits for the GPU, then frees it.
#[derive(Debug)]
pub struct HipSlice<T> {
    pub(crate) pointer: Handle,
    len: usize,
    context: HipContext,
    item: PhantomData<T>,
}

impl<T> HipSlice<T> {
    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device pointer, valid while this lives. It is null if there are no items.
    pub fn as_raw(&self) -> *mut c_void {
        self.pointer.0
    }

    /// The number of the GPU that it is on.
    #[doc(hidden)]
    pub fn ordinal(&self) -> usize {
        self.context.ordinal()
    }

    fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    fn require_len(&self, len: usize) -> Result<()> {
        if len == self.len {
            return Ok(());
        }
        Err(Error::invalid(format!("cannot copy between {len} items and a slice of {}", self.len)))
    }
}

impl<T> Drop for HipSlice<T> {
    fn drop(&mut self) {
        if self.bytes() > 0 {
            let (pointer, context) = (self.pointer, self.context.clone());
            capture::outside(move || {
                let pointer = &pointer;
                // SAFETY: we own the allocation, and HIP waits for the work that may use it.
                context.release(|hip| unsafe { call!(hip, hipFree(pointer.0)) });
            });
        }
    }
}

impl HipStream {
    /// Allocates `len` items, which are zero for this stream's later work.
    pub fn alloc_zeros<T: Pod>(&self, len: usize) -> Result<HipSlice<T>> {
        let mut slice = self.alloc(len)?;
        self.memset_zeros(&mut slice).map(|()| slice)
    }

    /// Copies `items` into a new allocation, and waits for that.
    pub fn clone_htod<T: Pod>(&self, items: &[T]) -> Result<HipSlice<T>> {
        let mut slice = self.alloc(items.len())?;
        self.memcpy_htod(items, &mut slice).map(|()| slice)
    }

    /// Waits for this stream's work, and returns the items.
    pub fn clone_dtoh<T: Pod>(&self, slice: &HipSlice<T>) -> Result<Vec<T>> {
        let mut items = vec![T::zeroed(); slice.len()];
        self.memcpy_dtoh(slice, &mut items).map(|()| items)
    }

    /// Queues setting every byte to zero.
    pub fn memset_zeros<T: Pod>(&self, slice: &mut HipSlice<T>) -> Result<()> {
        let (to, bytes) = (self.reach(slice)?, slice.bytes());
        // SAFETY: the allocation has that size, and zero is a value of a `Pod` type.
        self.submit(bytes, |hip| unsafe {
            call!(hip, hipMemsetD8Async(to, 0, bytes, self.as_raw()))
        })
    }

    /// Copies `from` over `to`, which must be as long, and waits for that.
    pub fn memcpy_htod<T: Pod>(&self, from: &[T], to: &mut HipSlice<T>) -> Result<()> {
        to.require_len(from.len())?;
        // SAFETY: the allocation is as long.
        unsafe { self.write(self.reach(to)?, bytemuck::cast_slice(from)) }
    }

    /// Waits for this stream's work, and copies `from` over `to`, which must be as long.
    pub fn memcpy_dtoh<T: Pod>(&self, from: &HipSlice<T>, to: &mut [T]) -> Result<()> {
        from.require_len(to.len())?;
        // SAFETY: the allocation is as long.
        unsafe { self.read(self.reach(from)?, bytemuck::cast_slice_mut(to)) }
    }

    /// Queues copying `from` over `to`, which must be as long.
    pub fn memcpy_dtod<T: Pod>(&self, from: &HipSlice<T>, to: &mut HipSlice<T>) -> Result<()> {
        to.require_len(from.len())?;
        // SAFETY: the allocation is as long, and freeing it waits for the copy.
        unsafe { self.copy(self.reach(from)?, self.reach(to)?, to.bytes()) }
    }

    /// The caller writes every item before anyone can read it.
    pub(crate) fn alloc<T>(&self, len: usize) -> Result<HipSlice<T>> {
        let (bytes, mut pointer) = (bytes_of::<T>(len)?, Handle::NULL);
        // SAFETY: it writes one pointer.
        self.submit(bytes, |hip| unsafe { call!(hip, hipMalloc(&mut pointer.0, bytes)) })?;
        Ok(HipSlice { pointer, len, context: self.context().clone(), item: PhantomData })
    }

    /// # Safety
    /// `to` must be device memory with room for `from`.
    pub(crate) unsafe fn write(&self, to: *mut c_void, from: &[u8]) -> Result<()> {
        let (bytes, from) = (from.len(), from.as_ptr().cast_mut().cast());
        // SAFETY: it only reads `from`, and the caller vouches for `to`.
        self.submit_and_wait(bytes, |hip| unsafe {
            call!(hip, hipMemcpyHtoDAsync(to, from, bytes, self.as_raw()))
        })
    }

    /// # Safety
    /// `from` must be device memory as long as `to`.
    pub(crate) unsafe fn read(&self, from: *mut c_void, to: &mut [u8]) -> Result<()> {
        let (bytes, to) = (to.len(), to.as_mut_ptr().cast());
        // SAFETY: `to` is borrowed until the copy is over, and the caller vouches for `from`.
        self.submit_and_wait(bytes, |hip| unsafe {
            call!(hip, hipMemcpyDtoHAsync(to, from, bytes, self.as_raw()))
        })
    }

    /// # Safety
    /// Both must be device memory of that size, and stay so until the copy has run.
    pub(crate) unsafe fn copy(
        &self,
        from: *mut c_void,
        to: *mut c_void,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller vouches for both.
        self.submit(bytes, |hip| unsafe {
            call!(hip, hipMemcpyDtoDAsync(to, from, bytes, self.as_raw()))
        })
    }

    /// The pointer of `slice`, if it is on this stream's GPU.
    fn reach<T>(&self, slice: &HipSlice<T>) -> Result<*mut c_void> {
        self.context().require("the slice", slice.context.ordinal()).map(|()| slice.as_raw())
    }

    /// Makes a call about this many bytes, unless there are none.
    fn submit(&self, bytes: usize, call: impl FnOnce(&Hip) -> Result<()>) -> Result<()> {
        let queue = self.queue()?;
        if queue.is_captured()? {
            return Err(Error::captured_buffer());
        }
        if bytes == 0 { Ok(()) } else { call(&queue.hip) }
    }

    fn submit_and_wait(&self, bytes: usize, copy: impl FnOnce(&Hip) -> Result<()>) -> Result<()> {
        self.queue()?.copy_and_wait(|hip| if bytes == 0 { Ok(()) } else { copy(hip) })
    }
}

impl Queue<'_> {
    /// For a copy that borrows host memory, and so must be over before the borrow is.
    pub fn copy_and_wait(&self, copy: impl FnOnce(&Hip) -> Result<()>) -> Result<()> {
        if self.stream.is_capturing()? {
            return Err(Error::invalid(
                "a copy to or from the host cannot be captured in a graph, unless its memory is pinned",
            ));
        }
        copy(&self.hip)?;
        // SAFETY: the handle is live.
        unsafe { call!(&self.hip, hipStreamSynchronize(self.stream.as_raw())) }
    }
}
