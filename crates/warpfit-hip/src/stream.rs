//! Queues of work on a device.

use std::ffi::{c_int, c_uint, c_void};
use std::sync::Arc;

use warpfit_backend::runtime::RawStream;

use crate::sys::{Handle, Hip, abi, call};
use crate::{Error, HipContext, Result};

/// A queue of work on one device. Clones share it.
#[derive(Clone, Debug)]
pub struct HipStream(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    handle: Handle,
    context: HipContext,
    owned: bool,
}

impl HipContext {
    /// The device's null stream.
    pub fn default_stream(&self) -> HipStream {
        HipStream::wrap(self, Handle::NULL, false)
    }

    /// A stream of its own. It keeps its order with the null stream, as HIP's do by default.
    pub fn new_stream(&self) -> Result<HipStream> {
        self.create_stream(abi::STREAM_DEFAULT, 0)
    }

    pub(crate) fn create_stream(&self, flags: c_uint, priority: c_int) -> Result<HipStream> {
        let hip = self.bind()?;
        let mut handle = Handle::NULL;
        // SAFETY: it writes one handle.
        unsafe { call!(&hip, hipStreamCreateWithPriority(&mut handle.0, flags, priority)) }?;
        Ok(HipStream::wrap(self, handle, true))
    }
}

impl HipStream {
    pub(crate) fn wrap(context: &HipContext, handle: Handle, owned: bool) -> Self {
        Self(Arc::new(Inner { handle, context: context.clone(), owned }))
    }

    /// Borrows a `hipStream_t` from another binding. Null is the null stream.
    ///
    /// # Errors
    /// If the stream is on another device than `context`, which HIP 6 would not notice.
    ///
    /// # Safety
    /// `stream` must come from this process's HIP runtime, and outlive the result and its clones.
    pub unsafe fn from_raw(context: &HipContext, stream: *mut c_void) -> Result<Self> {
        let hip = context.bind()?;
        // SAFETY: the caller vouches for the handle.
        let device = unsafe { (hip.api.hipGetStreamDeviceId)(stream) };
        let device = usize::try_from(device).map_err(|_| Error::invalid("not a HIP stream"))?;
        context.require("the stream", device)?;
        Ok(Self::wrap(context, Handle(stream), false))
    }

    /// The `hipStream_t`, valid while this lives.
    pub fn as_raw(&self) -> *mut c_void {
        self.0.handle.0
    }

    #[inline]
    pub(crate) fn raw(&self) -> RawStream {
        RawStream { context: self.context().ordinal(), handle: self.as_raw() }
    }

    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.as_raw() == other.as_raw() && self.context().ordinal() == other.context().ordinal()
    }

    /// The device that it runs on.
    pub fn context(&self) -> &HipContext {
        &self.0.context
    }

    /// Waits for all its work.
    pub fn synchronize(&self) -> Result<()> {
        let hip = self.context().bind()?;
        // SAFETY: the handle is live.
        unsafe { call!(&hip, hipStreamSynchronize(self.as_raw())) }
    }

    /// Whether its work is going into a graph instead of running, so that nothing can be timed.
    pub fn is_capturing(&self) -> Result<bool> {
        // SAFETY: the handle is live.
        unsafe { is_capturing(&*self.context().bind()?, self.as_raw()) }
    }
}

/// # Safety
/// `stream` must be live.
pub(crate) unsafe fn is_capturing(hip: &Hip, stream: *mut c_void) -> Result<bool> {
    let mut status = abi::CAPTURE_NONE;
    // The null stream is never captured, and HIP fails the question while another one is.
    if !stream.is_null() {
        // SAFETY: the caller vouches for the handle, and it writes one enum.
        unsafe { call!(hip, hipStreamIsCapturing(stream, &mut status)) }?;
    }
    Ok(status != abi::CAPTURE_NONE)
}

impl Drop for Inner {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: we own the handle, and HIP finishes its work first.
            self.context.release(|hip| unsafe { call!(hip, hipStreamDestroy(self.handle.0)) });
        }
    }
}
