//! Queues of work.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{CudaContext, CudaEvent, Result, sys};
use crate::HipStream;
use crate::sys::{Handle, abi};

/// A queue of work on one GPU.
#[derive(Debug)]
pub struct CudaStream {
    pub(crate) hip: HipStream,
    context: Arc<CudaContext>,
    pub(super) has_begun_capture: AtomicBool,
}

impl CudaContext {
    pub(crate) fn wrap(self: &Arc<Self>, hip: HipStream) -> Arc<CudaStream> {
        Arc::new(CudaStream { hip, context: self.clone(), has_begun_capture: false.into() })
    }

    /// The GPU's null stream, which cannot be captured.
    pub fn default_stream(self: &Arc<Self>) -> Arc<CudaStream> {
        self.wrap(self.hip.default_stream())
    }

    /// The calling thread's own stream. Unlike CUDA's, it is still that one on another thread.
    pub fn per_thread_stream(self: &Arc<Self>) -> Arc<CudaStream> {
        thread_local!(static OWN: RefCell<Vec<HipStream>> = const { RefCell::new(Vec::new()) });
        // HIP's own state of this thread then outlives the streams, which are destroyed through it.
        drop(self.hip.bind());
        let own = OWN.try_with(|own| -> Result<HipStream> {
            let mut own = own.borrow_mut();
            if let Some(found) = own.iter().find(|own| own.context().ordinal() == self.ordinal()) {
                return Ok(found.clone());
            }
            let stream = self.hip.new_stream()?;
            own.push(stream.clone());
            Ok(stream)
        });
        // A thread that is ending, or has no stream, shares the null stream.
        let own =
            own.ok().and_then(|own| own.map_err(|error| self.record_err::<()>(Err(error))).ok());
        self.wrap(own.unwrap_or_else(|| self.hip.default_stream()))
    }

    /// A stream that keeps no order with the null stream.
    pub fn new_stream(self: &Arc<Self>) -> Result<Arc<CudaStream>> {
        self.new_stream_with_priority(0)
    }

    /// The same with a priority, which is higher for a lower number.
    pub fn new_stream_with_priority(self: &Arc<Self>, priority: i32) -> Result<Arc<CudaStream>> {
        Ok(self.wrap(self.hip.create_stream(abi::STREAM_NON_BLOCKING, priority)?))
    }

    /// Borrows a `hipStream_t` from another binding.
    ///
    /// # Safety
    /// It must be a stream of this GPU, and outlive the result and every slice that is used on it.
    pub unsafe fn wrap_borrowed_stream(self: &Arc<Self>, stream: sys::CUstream) -> Arc<CudaStream> {
        self.wrap(HipStream::wrap(&self.hip, Handle(stream), false))
    }
}

impl CudaStream {
    /// The GPU that it runs on.
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// The `hipStream_t`, valid while this lives.
    pub fn cu_stream(&self) -> sys::CUstream {
        self.hip.as_raw()
    }

    /// The same stream under this crate's own type.
    #[doc(hidden)]
    pub fn as_hip(&self) -> &HipStream {
        &self.hip
    }

    /// Waits for all its work.
    pub fn synchronize(&self) -> Result<()> {
        self.context.check_err()?;
        Ok(self.hip.synchronize()?)
    }

    /// A new event at the end of the work so far.
    pub fn record_event(&self, flags: Option<sys::CUevent_flags>) -> Result<CudaEvent> {
        let event = self.context.new_event(flags)?;
        event.record(self).map(|()| event)
    }

    /// Holds its later work back until `event` is reached.
    pub fn wait(&self, event: &CudaEvent) -> Result<()> {
        Ok(self.hip.wait(&event.hip)?)
    }

    /// Holds its later work back until `other` has done what it holds now.
    pub fn join(&self, other: &Self) -> Result<()> {
        self.wait(&other.record_event(None)?)
    }

    /// A new stream that starts after the work so far.
    pub fn fork(&self) -> Result<Arc<Self>> {
        let fork = self.context.new_stream()?;
        fork.join(self).map(|()| fork)
    }
}

impl PartialEq for CudaStream {
    fn eq(&self, other: &Self) -> bool {
        self.hip.is(&other.hip)
    }
}

impl Eq for CudaStream {}
