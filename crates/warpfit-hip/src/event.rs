//! Points in a stream, for ordering and timing.

use std::ffi::c_void;
use std::time::Duration;

use crate::sys::{Handle, call};
use crate::{HipContext, HipStream, Result};

/// A point in a stream's work, from [`HipStream::record_event`].
#[derive(Debug)]
pub struct HipEvent {
    handle: Handle,
    context: HipContext,
}

impl HipStream {
    /// Marks the end of the work queued so far.
    pub fn record_event(&self) -> Result<HipEvent> {
        let hip = self.context().bind()?;
        let mut handle = Handle::NULL;
        // SAFETY: it writes one handle.
        unsafe { call!(&hip, hipEventCreate(&mut handle.0)) }?;
        let event = HipEvent { handle, context: self.context().clone() };
        // SAFETY: both handles are live.
        unsafe { call!(&hip, hipEventRecord(handle.0, self.as_raw())) }?;
        Ok(event)
    }

    /// Holds this stream's later work back until `event` is reached.
    pub fn wait(&self, event: &HipEvent) -> Result<()> {
        let hip = self.context().bind()?;
        // SAFETY: both handles are live.
        unsafe { call!(&hip, hipStreamWaitEvent(self.as_raw(), event.as_raw(), 0)) }
    }
}

impl HipEvent {
    /// Waits until the stream has reached this point.
    pub fn synchronize(&self) -> Result<()> {
        let hip = self.context.bind()?;
        // SAFETY: the handle is live.
        unsafe { call!(&hip, hipEventSynchronize(self.as_raw())) }
    }

    /// Waits for both events, and returns the GPU's time from this one to `end`, or zero if
    /// `end` came first.
    pub fn elapsed(&self, end: &Self) -> Result<Duration> {
        self.synchronize()?;
        end.synchronize()?;
        let hip = self.context.bind()?;
        let mut millis = 0.0;
        // SAFETY: both handles are live, and it writes one float.
        unsafe { call!(&hip, hipEventElapsedTime(&mut millis, self.as_raw(), end.as_raw())) }?;
        Ok(Duration::try_from_secs_f64(f64::from(millis) / 1e3).unwrap_or_default())
    }

    /// The `hipEvent_t`, valid while this lives.
    pub fn as_raw(&self) -> *mut c_void {
        self.handle.0
    }
}

impl Drop for HipEvent {
    fn drop(&mut self) {
        // SAFETY: we own the handle, and HIP keeps what queued work still needs of it.
        self.context.release(|hip| unsafe { call!(hip, hipEventDestroy(self.as_raw())) });
    }
}
