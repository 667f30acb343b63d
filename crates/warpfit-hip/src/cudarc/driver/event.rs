//! Points in a stream.

use std::sync::Arc;

use super::{CudaContext, CudaStream, Result, sys};
use crate::sys::{abi, call};
use crate::{Error, HipEvent};

/// A point in a stream's work.
#[derive(Debug)]
pub struct CudaEvent {
    pub(super) hip: HipEvent,
    context: Arc<CudaContext>,
}

impl CudaContext {
    /// An event that is in no stream yet. With no `flags`, it cannot be timed.
    pub fn new_event(self: &Arc<Self>, flags: Option<sys::CUevent_flags>) -> Result<CudaEvent> {
        let flags = flags.unwrap_or(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING);
        Ok(CudaEvent { hip: HipEvent::new(&self.hip, flags as u32)?, context: self.clone() })
    }
}

impl CudaEvent {
    /// The `hipEvent_t`, valid while this lives.
    pub fn cu_event(&self) -> sys::CUevent {
        self.hip.as_raw()
    }

    /// The GPU that it is on.
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// Moves it to the end of the work that `stream` holds.
    pub fn record(&self, stream: &CudaStream) -> Result<()> {
        Ok(self.hip.record(&stream.hip)?)
    }

    /// Waits until it is reached.
    pub fn synchronize(&self) -> Result<()> {
        Ok(self.hip.synchronize()?)
    }

    /// Waits for both events, and returns the milliseconds from this one to `end`.
    pub fn elapsed_ms(&self, end: &Self) -> Result<f32> {
        Ok(self.hip.elapsed_ms(&end.hip)?)
    }

    /// Whether it has been reached; not if the question fails.
    pub fn is_complete(&self) -> bool {
        self.try_is_complete() == Ok(true)
    }

    /// Whether it has been reached.
    pub fn try_is_complete(&self) -> Result<bool> {
        // SAFETY: the handle is live.
        match unsafe { call!(&*self.context.hip.bind()?, hipEventQuery(self.cu_event())) } {
            Err(Error::Driver { code: abi::NOT_READY, .. }) => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }
}
