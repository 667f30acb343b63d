//! Points in a stream, for ordering and timing.

use std::ffi::{c_uint, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::sys::{Handle, abi, call};
use crate::{HipContext, HipStream, Result};

/// A point in a stream's work, from [`HipStream::record_event`].
#[derive(Debug)]
pub struct HipEvent {
    handle: Handle,
    context: HipContext,
    /// Whether a stream that waits for it joins one of our captures.
    is_captured: AtomicBool,
}

impl HipStream {
    /// Marks the end of the work queued so far.
    pub fn record_event(&self) -> Result<HipEvent> {
        let event = HipEvent::new(self.context(), abi::EVENT_DEFAULT)?;
        event.record(self).map(|()| event)
    }

    /// Holds this stream's later work back until `event` is reached.
    pub fn wait(&self, event: &HipEvent) -> Result<()> {
        let queue = self.queue()?;
        // SAFETY: both handles are live.
        unsafe {
            if event.is_captured.load(Ordering::Relaxed) && !queue.is_captured()? {
                call!(&queue.hip, hipStreamSynchronize(self.as_raw()))?;
            }
            call!(&queue.hip, hipStreamWaitEvent(self.as_raw(), event.as_raw(), 0))
        }
    }
}

impl HipEvent {
    pub(crate) fn new(context: &HipContext, flags: c_uint) -> Result<Self> {
        let (hip, mut handle) = (context.bind()?, Handle::NULL);
        // SAFETY: it writes one handle.
        unsafe { call!(&hip, hipEventCreateWithFlags(&mut handle.0, flags)) }?;
        Ok(Self { handle, context: context.clone(), is_captured: false.into() })
    }

    pub(crate) fn record(&self, stream: &HipStream) -> Result<()> {
        stream.context().require("the event", self.context.ordinal())?;
        let queue = stream.queue()?;
        self.is_captured.store(queue.is_captured()?, Ordering::Relaxed);
        // SAFETY: both handles are live.
        unsafe { call!(&queue.hip, hipEventRecord(self.as_raw(), stream.as_raw())) }
    }

    /// Waits until the stream has reached this point.
    pub fn synchronize(&self) -> Result<()> {
        let hip = self.context.bind()?;
        // SAFETY: the handle is live.
        unsafe { call!(&hip, hipEventSynchronize(self.as_raw())) }
    }

    /// Waits for both events, and returns the GPU's time from this one to `end`, or zero if
    /// `end` came first.
    pub fn elapsed(&self, end: &Self) -> Result<Duration> {
        let seconds = f64::from(self.elapsed_ms(end)?) / 1e3;
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }

    pub(crate) fn elapsed_ms(&self, end: &Self) -> Result<f32> {
        self.synchronize()?;
        end.synchronize()?;
        let hip = self.context.bind()?;
        let mut millis = 0.0;
        // SAFETY: both handles are live, and it writes one float.
        unsafe { call!(&hip, hipEventElapsedTime(&mut millis, self.as_raw(), end.as_raw())) }?;
        Ok(millis)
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
