//! The memory of a `warpfit::Buffer`. It stays on one stream, so it needs none of the events that
//! cudarc would give a slice.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DriverError, result, sys};
use warpfit_backend::runtime::{Memory, check_copy};
use warpfit_backend::{Error, Result};

use crate::driver::During;

/// The handle that means another stream on each thread.
const PER_THREAD: usize = 2;

pub(crate) struct Allocation {
    address: sys::CUdeviceptr,
    bytes: usize,
    stream: Arc<CudaStream>,
}

pub(crate) fn is_capturing(stream: &CudaStream) -> Result<bool> {
    // It is never captured, and the driver fails the question while another stream is.
    if stream.cu_stream().is_null() {
        return Ok(false);
    }
    let status = stream.capture_status().during("cuStreamIsCapturing")?;
    Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// The handle of `stream`, with its context current, for work that must run now.
fn ready(stream: &CudaStream) -> Result<sys::CUstream> {
    stream.context().bind_to_thread().during("cuCtxSetCurrent")?;
    if is_capturing(stream)? { Err(Error::captured_buffer()) } else { Ok(stream.cu_stream()) }
}

/// Whether memory can be allocated and freed in the order of `stream`.
fn is_ordered(stream: &CudaStream) -> bool {
    stream.context().has_async_alloc() && stream.cu_stream().addr() != PER_THREAD
}

impl Allocation {
    pub fn new(stream: &Arc<CudaStream>, bytes: usize) -> Result<Self> {
        let handle = ready(stream)?;
        // SAFETY: the stream is live, and no byte is read as a Rust value before a copy.
        let address = unsafe {
            if is_ordered(stream) {
                result::malloc_async(handle, bytes)
            } else {
                result::malloc_sync(bytes)
            }
        };
        Ok(Self { address: address.during("cuMemAlloc")?, bytes, stream: stream.clone() })
    }

    fn wait(&self) -> Result<()> {
        self.stream.synchronize().during("cuStreamSynchronize")
    }

    /// # Safety
    /// Both must be device memory as long as this, and stay so until the copy has run.
    unsafe fn copy(&self, from: u64, to: u64) -> Result<()> {
        // SAFETY: the caller vouches for both.
        unsafe { result::memcpy_dtod_async(to, from, self.bytes, ready(&self.stream)?) }
            .during("cuMemcpyDtoDAsync")
    }

    fn free(&self) -> Result<(), DriverError> {
        let context = self.stream.context();
        context.bind_to_thread()?;
        // SAFETY: we own the allocation, and each way frees it after the work that may use it.
        unsafe {
            if is_ordered(&self.stream) {
                return result::free_async(self.address, self.stream.cu_stream());
            }
            context.synchronize()?;
            result::free_sync(self.address)
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.stream.context().record_err(self.free());
    }
}

// SAFETY: it is freed after its stream's work, and the copies are checked and waited for.
unsafe impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.address
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        check_copy(0, bytes.len(), self.bytes)?;
        // SAFETY: the copy is within the allocation, and over before the borrow is.
        unsafe { result::memcpy_htod_async(self.address, bytes, ready(&self.stream)?) }
            .during("cuMemcpyHtoDAsync")?;
        self.wait()
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        check_copy(offset, bytes.len(), self.bytes)?;
        // SAFETY: as above.
        unsafe {
            result::memcpy_dtoh_async(bytes, self.address + offset as u64, ready(&self.stream)?)
        }
        .during("cuMemcpyDtoHAsync")?;
        self.wait()
    }

    fn zero(&mut self) -> Result<()> {
        // SAFETY: the allocation has that size.
        unsafe { result::memset_d8_async(self.address, 0, self.bytes, ready(&self.stream)?) }
            .during("cuMemsetD8Async")
    }

    unsafe fn copy_from(&mut self, source: u64) -> Result<()> {
        // SAFETY: the caller vouches for the source.
        unsafe { self.copy(source, self.address) }
    }

    unsafe fn copy_to(&self, target: u64) -> Result<()> {
        // SAFETY: the caller vouches for the target.
        unsafe { self.copy(self.address, target) }
    }
}
