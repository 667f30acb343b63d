//! Work that is captured once and replayed.

use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use super::sys::{self, CUstreamCaptureStatus::*};
use super::{CudaStream, Result};
use crate::capture::{self, Kept, lock};
use crate::sys::{Handle, call};
use crate::{Error, HipContext};

/// Captured work, which runs on the stream that it was captured from. It keeps all the memory and
/// code that it uses, so a slice that was dropped meanwhile is freed only with the graph.
pub struct CudaGraph {
    /// Dropped before what it uses. HIP does not lock a graph.
    handles: Mutex<Handles>,
    kept: Kept,
    stream: Arc<CudaStream>,
}

struct Handles {
    graph: Handle,
    executable: Handle,
    context: HipContext,
}

impl CudaStream {
    /// Waits for the stream, and then has its work go into a graph instead of running. A copy to or
    /// from the host needs pinned memory there. The mode is always the relaxed one.
    pub fn begin_capture(&self, _mode: sys::CUstreamCaptureMode) -> Result<()> {
        capture::begin(&self.hip)?;
        self.has_begun_capture.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Ends the capture. The `flags` change nothing, since the graph keeps its memory.
    pub fn end_capture(
        self: &Arc<Self>,
        _flags: sys::CUgraphInstantiate_flags,
    ) -> Result<Option<CudaGraph>> {
        let (mut handles, mut kept) = self.take_capture()?;
        if handles.graph.0.is_null() {
            return Ok(None);
        }
        kept.blocks.values_mut().for_each(|kept| kept.uses = Default::default());
        let Handles { graph, executable, .. } = &mut handles;
        // SAFETY: the graph is live, and it writes one handle.
        self.hip.queue().and_then(|queue| unsafe {
            call!(&queue.hip, hipGraphInstantiateWithFlags(&mut executable.0, graph.0, 0))
        })?;
        Ok(Some(CudaGraph { handles: handles.into(), kept, stream: self.clone() }))
    }

    /// Whether it is being captured.
    pub fn capture_status(&self) -> Result<sys::CUstreamCaptureStatus> {
        let (status, _) = capture::status(&*self.hip.context().bind()?, Handle(self.cu_stream()))?;
        Ok(sys::CUstreamCaptureStatus::from_code(status)
            .unwrap_or(CU_STREAM_CAPTURE_STATUS_INVALIDATED))
    }

    fn take_capture(&self) -> crate::Result<(Handles, Kept)> {
        let ((graph, kept), context) = (capture::end(&self.hip)?, self.hip.context().clone());
        self.has_begun_capture.store(false, Ordering::Relaxed);
        Ok((Handles { graph, executable: Handle::NULL, context }, kept))
    }
}

/// A capture that was left open, as by `?`, would hold back every later free.
impl Drop for CudaStream {
    fn drop(&mut self) {
        if *self.has_begun_capture.get_mut()
            && self.hip.is_capturing().unwrap_or(true)
            && let Err(error) = self.take_capture()
        {
            log::warn!("{error}");
        }
    }
}

impl CudaGraph {
    /// Queues the work, after other streams' work on its memory.
    pub fn launch(&self) -> Result<()> {
        let (stream, handles) = (&self.stream, lock(&self.handles));
        let launch = || {
            let queue = stream.hip.queue()?;
            if queue.is_captured()? {
                return Err(Error::invalid(
                    "a graph cannot be launched during its stream's capture",
                ));
            }
            let mut blocks = self.kept.blocks.values();
            blocks
                .clone()
                .try_for_each(|kept| stream.begin_use(&queue, &kept.block, kept.access))?;
            // SAFETY: both handles are live, and so is all that the graph uses.
            unsafe { call!(&queue.hip, hipGraphLaunch(handles.executable.0, stream.cu_stream())) }?;
            blocks.try_for_each(|kept| queue.end_use(&kept.block))
        };
        Ok(launch()?)
    }

    /// Does ahead of time what the first launch would.
    pub fn upload(&self) -> Result<()> {
        let (hip, handles) = (self.stream.hip.context().bind()?, lock(&self.handles));
        // SAFETY: both handles are live.
        Ok(unsafe { call!(&hip, hipGraphUpload(handles.executable.0, self.stream.cu_stream())) }?)
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        let (handles, context) = ([self.graph, self.executable], self.context.clone());
        capture::outside(move || {
            let [graph, executable] = &handles;
            // SAFETY: we own both handles, and the graph's launches end first.
            context.release(|hip| unsafe {
                if !executable.0.is_null() {
                    call!(hip, hipDeviceSynchronize())?;
                    call!(hip, hipGraphExecDestroy(executable.0))?;
                }
                if graph.0.is_null() { Ok(()) } else { call!(hip, hipGraphDestroy(graph.0)) }
            });
        });
    }
}

impl fmt::Debug for CudaGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CudaGraph").field("stream", &self.stream).finish_non_exhaustive()
    }
}
