//! An NVIDIA GPU behind the traits that `warpfit::Gpu` is written against.

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{CudaContext, CudaModule, CudaSlice, CudaStream, DevicePtr, result, sys};
use warpfit_backend::runtime::{Function, Memory, Module, RawStream, Runtime, check_copy};
use warpfit_backend::{Binary, Error, Result, Source};
use warpfit_core::LaunchPlanner;

use crate::driver::{Driver, During};
use crate::function::Queried;

struct Cuda {
    stream: Arc<CudaStream>,
    planner: Arc<LaunchPlanner>,
}

/// A GPU's primary context, with a stream of its own.
pub fn open(ordinal: usize) -> Result<Arc<dyn Runtime>> {
    let context = crate::context(ordinal)?;
    // SAFETY: this handle to the context gets one stream, so there is nothing to order by events.
    unsafe { context.disable_event_tracking() };
    let stream = context.new_stream().during("cuStreamCreate")?;
    Ok(Arc::new(Cuda { planner: crate::device::planner(&context)?, stream }))
}

// SAFETY: it owns its stream, and allocates on it.
unsafe impl Runtime for Cuda {
    fn planner(&self) -> &LaunchPlanner {
        &self.planner
    }

    fn stream(&self) -> RawStream {
        crate::planned::raw_stream(&self.stream)
    }

    fn compile(&self, source: &Source) -> Result<Binary> {
        crate::compile(source, self.planner.device().arch())
    }

    fn load(&self, code: &[u8]) -> Result<Box<dyn Module>> {
        let context = self.stream.context().clone();
        Ok(Box::new(Loaded { module: crate::load(&context, code)?, context }))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        // SAFETY: any bytes are a valid `u8`, and they are never read as Rust values before a copy.
        let slice = unsafe { self.stream.alloc::<u8>(bytes) }.during("cuMemAlloc")?;
        Ok(Box::new(Allocation(slice)))
    }

    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let event = || {
            self.stream
                .context()
                .new_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT))
                .during("cuEventCreate")
        };
        let (start, end) = (event()?, event()?);
        start.record(&self.stream).during("cuEventRecord")?;
        work()?;
        end.record(&self.stream).during("cuEventRecord")?;
        end.synchronize().during("cuEventSynchronize")?;
        // cudarc would call `cuEventElapsedTime_v2`, and panic on a driver before CUDA 12.8.
        let (driver, mut milliseconds) = (Driver::get()?, 0.0);
        // SAFETY: both events are alive, and the pointer is to a live float.
        let code = unsafe {
            let [start, end] = [&start, &end].map(|event| event.cu_event().cast());
            (driver.cuEventElapsedTime)(&raw mut milliseconds, start, end)
        };
        driver.check("cuEventElapsedTime", code)?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.synchronize().during("cuStreamSynchronize")
    }

    fn is_capturing(&self) -> Result<bool> {
        let status = self.stream.capture_status().during("cuStreamIsCapturing")?;
        Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }
}

struct Loaded {
    module: Arc<CudaModule>,
    context: Arc<CudaContext>,
}

impl Module for Loaded {
    fn function(&self, symbol: &str) -> Result<Arc<dyn Function>> {
        find_function(&self.context, &self.module, symbol)
    }
}

pub(crate) fn find_function(
    context: &Arc<CudaContext>,
    module: &Arc<CudaModule>,
    symbol: &str,
) -> Result<Arc<dyn Function>> {
    let missing = || Error::invalid(format!("the module has no kernel `{symbol}`"));
    // cudarc panics on a NUL.
    if symbol.contains('\0') {
        return Err(missing());
    }
    context.bind_to_thread().during("cuCtxSetCurrent")?;
    match module.load_function(symbol) {
        Err(error) if error.0 == sys::CUresult::CUDA_ERROR_NOT_FOUND => Err(missing()),
        function => Ok(Arc::new(Queried::new(context, &function.during("cuModuleGetFunction")?)?)),
    }
}

struct Allocation(CudaSlice<u8>);

// SAFETY: cudarc frees a slice in the order of its stream, and the copies are checked and waited for.
unsafe impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.0.device_ptr(self.0.stream()).0
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        check_copy(0, bytes.len(), self.0.len())?;
        let stream = self.0.stream().clone();
        stream.memcpy_htod(bytes, &mut self.0).during("cuMemcpyHtoDAsync")?;
        stream.synchronize().during("cuStreamSynchronize")
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        check_copy(offset, bytes.len(), self.0.len())?;
        let stream = self.0.stream();
        stream
            .memcpy_dtoh(&self.0.slice(offset..offset + bytes.len()), bytes)
            .during("cuMemcpyDtoHAsync")?;
        stream.synchronize().during("cuStreamSynchronize")
    }

    fn zero(&mut self) -> Result<()> {
        self.0.stream().clone().memset_zeros(&mut self.0).during("cuMemsetD8Async")
    }

    unsafe fn copy_from(&mut self, source: u64) -> Result<()> {
        self.0.context().bind_to_thread().during("cuCtxSetCurrent")?;
        // SAFETY: the target is this allocation, and the caller vouches for the source.
        unsafe {
            result::memcpy_dtod_async(
                self.address(),
                source,
                self.0.len(),
                self.0.stream().cu_stream(),
            )
        }
        .during("cuMemcpyDtoDAsync")
    }
}
