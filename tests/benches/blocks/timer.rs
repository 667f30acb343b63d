//! Times a launch on the sweep's two buffers.

use std::sync::Arc;

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{
    CudaFunction, CudaModule, CudaSlice, CudaStream, LaunchConfig, PushKernelArg, sys,
};
use warpfit_tests::median;

use crate::Result;
use crate::cases::{BYTES, Case};

const FLOATS: u64 = BYTES / size_of::<f32>() as u64;

pub struct Timer {
    pub stream: Arc<CudaStream>,
    x: CudaSlice<f32>,
    y: CudaSlice<f32>,
}

impl Timer {
    /// `module` has the kernel that makes random floats.
    pub fn new(stream: Arc<CudaStream>, module: &Arc<CudaModule>) -> Result<Self> {
        let (mut x, y) =
            (stream.alloc_zeros(FLOATS as usize)?, stream.alloc_zeros(FLOATS as usize)?);
        let (scramble, config) =
            (module.load_function("scramble")?, LaunchConfig::for_num_elems(1 << 20));
        // SAFETY: it writes that many floats, and does not read its second argument.
        unsafe {
            stream.fit_builder(&scramble).arg(&mut x).arg(&0_u64).arg(&FLOATS).launch(config)
        }?;
        Ok(Self { stream, x, y })
    }

    /// Microseconds of one launch, with the host's delay.
    pub fn probe(
        &mut self,
        function: &CudaFunction,
        case: &Case,
        config: LaunchConfig,
    ) -> Result<f64> {
        let start = self.stream.record_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT))?;
        self.launch(function, case, config)?;
        let end = self.stream.record_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT))?;
        Ok(f64::from(start.elapsed_ms(&end)?) * 1e3)
    }

    /// Microseconds a launch. Replaying a graph keeps the host's launch time out of small cases.
    pub fn time(
        &mut self,
        function: &CudaFunction,
        case: &Case,
        config: LaunchConfig,
        samples: usize,
    ) -> Result<f64> {
        let repeats = ((1 << 25) / case.elements).clamp(1, 16);
        self.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        (0..repeats).try_for_each(|_| self.launch(function, case, config))?;
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let graph = self.stream.end_capture(flags)?.ok_or("nothing was captured")?;
        let mut events = Vec::new();
        for _ in 0..=samples {
            graph.launch()?;
            events.push(self.stream.record_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT))?);
        }
        let times = events.windows(2).map(|pair| Ok(f64::from(pair[0].elapsed_ms(&pair[1])?)));
        Ok(median(times.collect::<Result<_>>()?) * 1e3 / repeats as f64)
    }

    /// Unchecked, since judging each new block's indices would take longer than most launches.
    fn launch(&mut self, function: &CudaFunction, case: &Case, config: LaunchConfig) -> Result<()> {
        let mut builder = self.stream.launch_builder(function);
        // SAFETY: every kernel of the sweep takes these, and its cases stay within the buffers.
        unsafe { builder.arg(&mut self.y).arg(&self.x).arg(&case.size).launch(config) }?;
        Ok(())
    }
}
