//! Copies and fills. The target of a copy may be longer than its source.

use std::sync::Arc;

use super::slice::Span;
use super::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, HostSlice};
use super::{Result, ValidAsZeroBits};
use crate::Error;
use crate::block::Block;
use crate::order::Access;
use crate::sys::{Hip, call};

/// One end of a copy. With no block it is only borrowed, as ordinary host memory is.
type End<'a> = (Option<&'a Arc<Block>>, Access);

fn bytes_to_copy<T>(from: usize, to: usize) -> crate::Result<usize> {
    if from > to {
        return Err(Error::invalid(format!("cannot copy {from} items into a slice of {to}")));
    }
    Ok(from * size_of::<T>())
}

impl CudaStream {
    /// Queues setting every byte to zero.
    pub fn memset_zeros<T: DeviceRepr + ValidAsZeroBits, Dst: DevicePtrMut<T>>(
        self: &Arc<Self>,
        dst: &mut Dst,
    ) -> Result<()> {
        let (to, bytes) = (self.reach(dst.span())?, dst.num_bytes());
        // SAFETY: the span has that size, and zero is one of its values.
        self.transfer(bytes, &[(Some(to.block), Access::Write)], |hip| unsafe {
            call!(hip, hipMemsetD8Async(to.pointer(), 0, bytes, self.cu_stream()))
        })
    }

    /// Copies `src` to the start of `dst`. It waits for that unless `src` is pinned.
    pub fn memcpy_htod<T: DeviceRepr, Src: HostSlice<T> + ?Sized, Dst: DevicePtrMut<T>>(
        self: &Arc<Self>,
        src: &Src,
        dst: &mut Dst,
    ) -> Result<()> {
        let (from, to) = (src.items().cast_mut(), self.reach(dst.span())?);
        let bytes = bytes_to_copy::<T>(from.len(), to.len)?;
        let ends = [(src.pinned(), Access::Read), (Some(to.block), Access::Write)];
        // SAFETY: both ends have that size and last until the copy is over. It only reads `src`.
        self.transfer(bytes, &ends, |hip| unsafe {
            call!(hip, hipMemcpyHtoDAsync(to.pointer(), from.cast(), bytes, self.cu_stream()))
        })
    }

    /// Copies `src` to the start of `dst`. It waits for that unless `dst` is pinned.
    pub fn memcpy_dtoh<T: DeviceRepr, Src: DevicePtr<T>, Dst: HostSlice<T> + ?Sized>(
        self: &Arc<Self>,
        src: &Src,
        dst: &mut Dst,
    ) -> Result<()> {
        let pinned = dst.pinned().cloned();
        // SAFETY: the items are borrowed for the call, or else are the block's.
        unsafe { self.download(src.span(), dst.items_mut(), pinned.as_ref()) }
    }

    /// Queues copying `src`, which may be on another GPU, to the start of `dst`.
    pub fn memcpy_dtod<T, Src: DevicePtr<T>, Dst: DevicePtrMut<T>>(
        self: &Arc<Self>,
        src: &Src,
        dst: &mut Dst,
    ) -> Result<()> {
        let (from, to) = (src.span(), self.reach(dst.span())?);
        let bytes = bytes_to_copy::<T>(from.len, to.len)?;
        let is_borrowed = from.stream.context() != self.context() && !from.block.is_pooled();
        let ends = [
            (Some(from.block), Access::Read),
            (Some(to.block), Access::Write),
            (None, Access::Read),
        ];
        // SAFETY: both spans have that size, and are freed after the copy.
        self.transfer(bytes, &ends[..2 + usize::from(is_borrowed)], |hip| unsafe {
            call!(hip, hipMemcpyDtoDAsync(to.pointer(), from.pointer(), bytes, self.cu_stream()))
        })
    }

    /// Copies `src` into a new slice.
    pub fn clone_htod<T: DeviceRepr, Src: HostSlice<T> + ?Sized>(
        self: &Arc<Self>,
        src: &Src,
    ) -> Result<CudaSlice<T>> {
        // SAFETY: every item is written next.
        let mut slice = unsafe { self.alloc(src.len()) }?;
        self.memcpy_htod(src, &mut slice).map(|()| slice)
    }

    /// Waits for the stream, and returns the items.
    pub fn clone_dtoh<T: DeviceRepr, Src: DevicePtr<T>>(
        self: &Arc<Self>,
        src: &Src,
    ) -> Result<Vec<T>> {
        let (mut items, len) = (Vec::<T>::new(), src.len());
        let too_many = |_| Error::invalid(format!("{len} items do not fit in the host's memory"));
        items.try_reserve_exact(len).map_err(too_many)?;
        // SAFETY: it has room for them, and the copy has written each before it counts.
        unsafe {
            let room = std::ptr::slice_from_raw_parts_mut(items.as_mut_ptr(), len);
            self.download(src.span(), room, None)?;
            items.set_len(len);
        }
        Ok(items)
    }

    /// Queues copying `src`, which may be on another GPU, into a new slice.
    pub fn clone_dtod<T: DeviceRepr, Src: DevicePtr<T>>(
        self: &Arc<Self>,
        src: &Src,
    ) -> Result<CudaSlice<T>> {
        // SAFETY: every item is written next.
        let mut slice = unsafe { self.alloc(src.len()) }?;
        self.memcpy_dtod(src, &mut slice).map(|()| slice)
    }

    /// The older name of [`clone_htod`](Self::clone_htod).
    pub fn memcpy_stod<T: DeviceRepr, Src: HostSlice<T> + ?Sized>(
        self: &Arc<Self>,
        src: &Src,
    ) -> Result<CudaSlice<T>> {
        self.clone_htod(src)
    }

    /// The older name of [`clone_dtoh`](Self::clone_dtoh).
    pub fn memcpy_dtov<T: DeviceRepr, Src: DevicePtr<T>>(
        self: &Arc<Self>,
        src: &Src,
    ) -> Result<Vec<T>> {
        self.clone_dtoh(src)
    }

    /// # Safety
    /// `from` must hold items of `T`. `to` must be writable, and the memory of `pinned` if given.
    unsafe fn download<T>(
        &self,
        from: Span,
        to: *mut [T],
        pinned: Option<&Arc<Block>>,
    ) -> Result<()> {
        let bytes = bytes_to_copy::<T>(from.len, to.len())?;
        let ends = [(Some(self.reach(from)?.block), Access::Read), (pinned, Access::Write)];
        // SAFETY: both ends have that size, and last until the copy is over.
        self.transfer(bytes, &ends, |hip| unsafe {
            call!(hip, hipMemcpyDtoHAsync(to.cast(), from.pointer(), bytes, self.cu_stream()))
        })
    }

    fn reach<'a>(&self, span: Span<'a>) -> crate::Result<Span<'a>> {
        self.hip.context().require("the slice", span.block.context.ordinal()).map(|()| span)
    }

    /// Queues `work` in order with the other work on its `ends`, and waits for it if one of them
    /// is only borrowed.
    fn transfer(
        &self,
        bytes: usize,
        ends: &[End],
        work: impl FnOnce(&Hip) -> crate::Result<()>,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let blocks = || ends.iter().filter_map(|&(block, access)| Some((block?, access)));
        // The queue is let go before an error is logged.
        let queued = || {
            let queue = self.hip.queue()?;
            blocks().try_for_each(|(block, access)| self.begin_use(&queue, block, access))?;
            if blocks().count() < ends.len() {
                queue.copy_and_wait(work)
            } else {
                work(&queue.hip)
            }?;
            blocks().try_for_each(|(block, _)| queue.end_use(block))
        };
        Ok(queued()?)
    }
}
