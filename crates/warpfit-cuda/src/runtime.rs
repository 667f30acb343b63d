//! An NVIDIA GPU behind the traits that `warpfit::Gpu` is written against.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{CudaContext, CudaModule, CudaStream, sys};
use warpfit_backend::runtime::{Function, Memory, Module, RawStream, Runtime};
use warpfit_backend::{Binary, Error, Result, Source};
use warpfit_core::LaunchPlanner;

use crate::driver::{Driver, During};
use crate::function::Queried;
use crate::memory::{Allocation, is_capturing};

struct Cuda {
    stream: Arc<CudaStream>,
    planner: Arc<LaunchPlanner>,
}

/// A GPU's primary context, with a stream of its own.
pub fn open(ordinal: usize) -> Result<Arc<dyn Runtime>> {
    let context = crate::context(ordinal)?;
    // SAFETY: this handle to the context has no work yet. Tracking would wait here for that of all others.
    unsafe { context.disable_event_tracking() };
    let stream = context.new_stream().during("cuStreamCreate")?;
    // SAFETY: nothing has been allocated. The caller may ask for the stream, and make more.
    unsafe { context.enable_event_tracking() };
    adopt(&stream)
}

/// A GPU on the caller's stream.
pub fn adopt(stream: &Arc<CudaStream>) -> Result<Arc<dyn Runtime>> {
    Ok(Arc::new(Cuda {
        planner: crate::device::planner(stream.context())?,
        stream: stream.clone(),
    }))
}

// SAFETY: it keeps its stream, and allocates on it.
unsafe impl Runtime for Cuda {
    fn planner(&self) -> &LaunchPlanner {
        &self.planner
    }

    fn stream(&self) -> RawStream {
        crate::planned::raw_stream(&self.stream)
    }

    fn native(&self) -> &dyn Any {
        &self.stream
    }

    fn compile(&self, source: &Source) -> Result<Binary> {
        crate::compile(source, self.planner.device().arch())
    }

    fn load(&self, code: &[u8]) -> Result<Box<dyn Module>> {
        let context = self.stream.context().clone();
        Ok(Box::new(Loaded { module: crate::load(&context, code)?, context }))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Allocation::new(&self.stream, bytes)?))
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
        is_capturing(&self.stream)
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
