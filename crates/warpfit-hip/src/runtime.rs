//! An AMD GPU behind the traits that `warpfit::Gpu` is written against.

use std::any::Any;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use warpfit_backend::runtime::{Function, Memory, Module, RawStream, Runtime, check_copy};
use warpfit_core::LaunchPlanner;

use crate::cudarc::driver::{CudaContext, CudaStream};
use crate::{Binary, HipModule, HipSlice, HipStream, Result, Source};

/// The traits are internal, so the public types do not implement them themselves.
struct Internal<T>(T);

/// A GPU with a stream of its own.
pub fn open(ordinal: usize) -> Result<Arc<dyn Runtime>> {
    Ok(adopt_own(&crate::context(ordinal)?.new_stream()?))
}

/// A GPU on the caller's stream.
pub fn adopt(stream: &Arc<CudaStream>) -> Arc<dyn Runtime> {
    Arc::new(Internal(stream.clone()))
}

/// The same for this crate's own type of stream.
pub fn adopt_own(stream: &HipStream) -> Arc<dyn Runtime> {
    adopt(&CudaContext::of(stream.context().clone()).wrap(stream.clone()))
}

// SAFETY: it owns its stream, and its allocations use that.
unsafe impl Runtime for Internal<Arc<CudaStream>> {
    fn planner(&self) -> &LaunchPlanner {
        self.0.hip.context().planner()
    }

    fn stream(&self) -> RawStream {
        self.0.hip.raw()
    }

    fn native(&self) -> &dyn Any {
        &self.0
    }

    fn compile(&self, source: &Source) -> Result<Binary> {
        crate::compile(source, self.planner().device().arch())
    }

    fn load(&self, code: &[u8]) -> Result<Box<dyn Module>> {
        Ok(Box::new(Internal(crate::load(self.0.hip.context(), code)?)))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Allocation { slice: self.0.hip.alloc(bytes)?, stream: self.0.hip.clone() }))
    }

    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let start = self.0.hip.record_event()?;
        work()?;
        start.elapsed(&self.0.hip.record_event()?)
    }

    fn synchronize(&self) -> Result<()> {
        self.0.hip.synchronize()
    }

    fn is_capturing(&self) -> Result<bool> {
        self.0.hip.is_capturing()
    }
}

impl Module for Internal<HipModule> {
    fn function(&self, symbol: &str) -> Result<Arc<dyn Function>> {
        Ok(self.0.load_function(symbol)?.0)
    }
}

struct Allocation {
    slice: HipSlice<u8>,
    stream: HipStream,
}

// SAFETY: freeing a slice waits for the GPU, and the copies are checked and waited for.
unsafe impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.slice.as_raw().addr() as u64
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        check_copy(0, bytes.len(), self.slice.len())?;
        // SAFETY: the copy is within the allocation.
        unsafe { self.stream.write(self.slice.as_raw(), bytes) }
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        check_copy(offset, bytes.len(), self.slice.len())?;
        // SAFETY: the copy is within the allocation.
        unsafe { self.stream.read(self.slice.as_raw().wrapping_byte_add(offset), bytes) }
    }

    fn zero(&mut self) -> Result<()> {
        self.stream.memset_zeros(&mut self.slice)
    }

    unsafe fn copy_from(&mut self, source: u64) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.stream.copy(pointer(source), self.slice.as_raw(), self.slice.len()) }
    }

    unsafe fn copy_to(&self, target: u64) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.stream.copy(self.slice.as_raw(), pointer(target), self.slice.len()) }
    }
}

fn pointer(address: u64) -> *mut std::ffi::c_void {
    ptr::without_provenance_mut(address as usize)
}
