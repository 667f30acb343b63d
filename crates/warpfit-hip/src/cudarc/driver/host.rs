//! Host memory that copies can reach: ordinary, or pinned.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::{CudaContext, CudaStream, DeviceRepr, Result, SyncOnDrop, ValidAsZeroBits};
use crate::Error;
use crate::block::{Block, bytes_of};
use crate::order::Access;

/// Seals [`HostSlice`]: safe copies trust its pointers.
pub trait Items<T> {
    fn items(&self) -> *const [T];
    fn items_mut(&mut self) -> *mut [T];

    /// The block, if a copy may outlast the borrow.
    fn pinned(&self) -> Option<&Arc<Block>> {
        None
    }
}

/// An array, a slice, a `Vec` or a [`PinnedHostSlice`].
pub trait HostSlice<T>: Items<T> {
    /// The number of items.
    fn len(&self) -> usize {
        self.items().len()
    }

    /// Whether there are none.
    fn is_empty(&self) -> bool {
        self.items().is_empty()
    }

    /// The items, for work on `stream` that reads them. Drop the guard once that is queued.
    ///
    /// # Safety
    /// The host may read pinned items only while no copy writes them, and ordinary ones must
    /// outlive the work.
    unsafe fn stream_synced_slice<'a>(
        &'a self,
        stream: &'a CudaStream,
    ) -> (&'a [T], SyncOnDrop<'a>) {
        // SAFETY: they are borrowed, and the caller vouches for the copies.
        (unsafe { &*self.items() }, guard(self.pinned(), stream, Access::Read))
    }

    /// The same for work that writes them.
    ///
    /// # Safety
    /// As there, and the host may not touch them while any copy does.
    unsafe fn stream_synced_mut_slice<'a>(
        &'a mut self,
        stream: &'a CudaStream,
    ) -> (&'a mut [T], SyncOnDrop<'a>) {
        // SAFETY: as above, and the guard borrows none of them.
        (unsafe { &mut *self.items_mut() }, guard(Items::pinned(&*self), stream, Access::Write))
    }
}

fn guard<'a>(
    block: Option<&'a Arc<Block>>,
    stream: &'a CudaStream,
    access: Access,
) -> SyncOnDrop<'a> {
    block.map_or(SyncOnDrop(None), |block| SyncOnDrop::begin(block, stream, access))
}

macro_rules! ordinary {
    ($(<T $(, const $length:ident)?> $type:ty),+) => {$(
        impl<T $(, const $length: usize)?> HostSlice<T> for $type {}

        impl<T $(, const $length: usize)?> Items<T> for $type {
            fn items(&self) -> *const [T] {
                &self[..]
            }

            fn items_mut(&mut self) -> *mut [T] {
                &mut self[..]
            }
        }
    )+};
}

ordinary!(<T> [T], <T> Vec<T>, <T, const N> [T; N]);

/// Host memory that the GPU copies while the host goes on. Looking at it waits for those copies.
#[derive(Debug)]
pub struct PinnedHostSlice<T> {
    block: Arc<Block>,
    len: usize,
    context: Arc<CudaContext>,
    items: PhantomData<T>,
}

impl CudaContext {
    /// Allocates `len` pinned items and leaves them as they are.
    ///
    /// # Safety
    /// An item must be written before it is read. No graph that copies the items may be launched
    /// while they are borrowed.
    pub unsafe fn alloc_pinned<T: DeviceRepr>(
        self: &Arc<Self>,
        len: usize,
    ) -> Result<PinnedHostSlice<T>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.alloc_pinned_with_flags(len, 0) }
    }

    /// The same with `CU_MEMHOSTALLOC_` flags, which HIP shares.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn alloc_pinned_with_flags<T: DeviceRepr>(
        self: &Arc<Self>,
        len: usize,
        flags: u32,
    ) -> Result<PinnedHostSlice<T>> {
        let block = Block::pinned(&self.hip, bytes_of::<T>(len)?, flags)?;
        if !block.pointer.0.cast::<T>().is_aligned() {
            return Err(Error::invalid("pinned memory is not aligned enough for this type").into());
        }
        Ok(PinnedHostSlice { block, len, context: self.clone(), items: PhantomData })
    }
}

impl<T> PinnedHostSlice<T> {
    /// The GPU that it was pinned for.
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Their size.
    pub fn num_bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn all(&self) -> *mut [T] {
        let first = NonNull::new(self.block.pointer.0.cast()).unwrap_or(NonNull::dangling());
        ptr::slice_from_raw_parts_mut(first.as_ptr(), self.len)
    }

    fn all_when_idle(&self) -> Result<*mut [T]> {
        self.context.hip.default_stream().queue()?.wait_until_idle(&self.block)?;
        Ok(self.all())
    }
}

impl<T: ValidAsZeroBits> PinnedHostSlice<T> {
    /// Waits for its copies, and returns the first item.
    pub fn as_ptr(&self) -> Result<*const T> {
        Ok(self.all_when_idle()?.cast_const().cast())
    }

    /// The same, for writing.
    pub fn as_mut_ptr(&mut self) -> Result<*mut T> {
        Ok(self.all_when_idle()?.cast())
    }

    /// Waits for its copies, and returns the items.
    pub fn as_slice(&self) -> Result<&[T]> {
        // SAFETY: no copy is under way, and only a graph can write through a shared borrow, which
        // the caller of `alloc_pinned` has ruled out.
        Ok(unsafe { &*self.all_when_idle()? })
    }

    /// The same, for writing.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        // SAFETY: as above, and the borrow is exclusive.
        Ok(unsafe { &mut *self.all_when_idle()? })
    }
}

impl<T> HostSlice<T> for PinnedHostSlice<T> {}

impl<T> Items<T> for PinnedHostSlice<T> {
    fn items(&self) -> *const [T] {
        self.all()
    }

    fn items_mut(&mut self) -> *mut [T] {
        self.all()
    }

    fn pinned(&self) -> Option<&Arc<Block>> {
        Some(&self.block)
    }
}

/// The host's wait does not rest on which streams `hipHostFree` knows of.
impl<T> Drop for PinnedHostSlice<T> {
    fn drop(&mut self) {
        if self.all_when_idle().is_err() {
            self.block.leak();
        }
    }
}
