//! Typed device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use warpfit_backend::runtime::Memory;

use crate::{Error, Gpu, NativeSlice, NativeSliceMut, Result};

/// Values of type `T` on a [`Gpu`]. Its operations are ordered with that GPU's launches.
pub struct Buffer<T> {
    /// Dropped before the GPU. An empty buffer has none.
    memory: Option<Box<dyn Memory>>,
    pub(crate) address: u64,
    len: usize,
    pub(crate) gpu: Gpu,
    values: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// The caller writes every byte before anyone can read it.
    pub(crate) fn uninitialised(gpu: &Gpu, len: usize) -> Result<Self> {
        let bytes = len
            .checked_mul(size_of::<T>())
            .ok_or_else(|| Error::invalid(format!("{len} values do not fit in memory")))?;
        let memory = (bytes != 0).then(|| gpu.runtime.allocate(bytes)).transpose()?;
        let address = memory.as_ref().map_or(0, |memory| memory.address());
        Ok(Self { memory, address, len, gpu: gpu.clone(), values: PhantomData })
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device address of the first value; 0 if there is none.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Sets every byte to zero.
    ///
    /// # Errors
    /// The driver fails.
    pub fn zero(&mut self) -> Result<()> {
        self.memory.as_mut().map_or(Ok(()), |memory| memory.zero())
    }

    /// Replaces the values.
    ///
    /// # Errors
    /// The lengths differ, or the driver fails.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        self.check_len(values.len())?;
        self.memory.as_mut().map_or(Ok(()), |memory| memory.write(bytemuck::cast_slice(values)))
    }

    /// Replaces the values by those of `source`, without leaving the GPU.
    ///
    /// # Errors
    /// The lengths or the GPUs differ, or the driver fails.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        self.check_len(source.len)?;
        if !self.gpu.owns(source) {
            return Err(Error::invalid("the two buffers belong to different `Gpu` values"));
        }
        // SAFETY: the source is as long, and it is freed on the same stream, after the copy.
        self.memory.as_mut().map_or(Ok(()), |memory| unsafe { memory.copy_from(source.address) })
    }

    /// A copy on the same GPU.
    ///
    /// # Errors
    /// The driver fails.
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = Self::uninitialised(&self.gpu, self.len)?;
        copy.copy_from(self).map(|()| copy)
    }

    /// The values, once all earlier work is done.
    ///
    /// # Errors
    /// The driver fails, perhaps for an earlier launch.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.read(0..self.len)
    }

    /// The values in `range`, once all earlier work is done.
    ///
    /// # Errors
    /// The range is not within the buffer, or the driver fails.
    pub fn read(&self, range: Range<usize>) -> Result<Vec<T>> {
        if range.start > range.end || range.end > self.len {
            return Err(Error::invalid(format!(
                "{range:?} is not within a buffer of {} values",
                self.len
            )));
        }
        let mut values = vec![T::zeroed(); range.len()];
        if let Some(memory) = self.memory.as_ref().filter(|_| !values.is_empty()) {
            memory.read(range.start * size_of::<T>(), bytemuck::cast_slice_mut(&mut values))?;
        }
        Ok(values)
    }

    /// A copy of the caller's `slice`.
    pub(crate) fn copy_of(gpu: &Gpu, slice: &impl NativeSlice<T>) -> Result<Self> {
        let source = gpu.borrow_slice(slice)?;
        let mut copy = Self::uninitialised(gpu, source.len)?;
        if let Some(memory) = &mut copy.memory {
            // SAFETY: the source is as long, and its owner frees it after the copy.
            unsafe { memory.copy_from(source.address) }?;
        }
        Ok(copy)
    }

    /// Replaces the values of the caller's `slice`.
    pub(crate) fn copy_to(&self, slice: &mut impl NativeSliceMut<T>) -> Result<()> {
        let target = self.gpu.borrow_slice_mut(slice)?;
        self.check_len(target.len)?;
        // SAFETY: the target is as long, and its owner frees it after the copy.
        self.memory.as_ref().map_or(Ok(()), |memory| unsafe { memory.copy_to(target.address) })
    }

    fn check_len(&self, len: usize) -> Result<()> {
        if len == self.len {
            return Ok(());
        }
        Err(Error::invalid(format!("cannot copy {len} values into a buffer of {}", self.len)))
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("len", &self.len)
            .field("gpu", &self.gpu)
            .finish_non_exhaustive()
    }
}
