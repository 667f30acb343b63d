//! Typed handles for the users of hip-sys.

use hip_sys::hiprt::{hipFunction_t, hipStream_t};

use crate::{HipContext, HipFunction, HipStream, Result};

impl HipStream {
    /// [`from_raw`](Self::from_raw) for a handle of hip-sys.
    ///
    /// # Errors
    /// As there.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn from_hip_sys(context: &HipContext, stream: hipStream_t) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::from_raw(context, stream.cast()) }
    }

    /// [`as_raw`](Self::as_raw) as a handle of hip-sys.
    pub fn as_hip_sys(&self) -> hipStream_t {
        self.as_raw().cast()
    }
}

impl HipFunction {
    /// [`from_raw`](Self::from_raw) for a handle of hip-sys.
    ///
    /// # Errors
    /// As there.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn from_hip_sys(context: &HipContext, function: hipFunction_t) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::from_raw(context, function.cast()) }
    }

    /// [`as_raw`](Self::as_raw) as a handle of hip-sys.
    pub fn as_hip_sys(&self) -> hipFunction_t {
        self.as_raw().cast()
    }
}
