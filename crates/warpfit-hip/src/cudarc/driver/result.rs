//! The error, and the one call on a bare handle that programs make.

use std::fmt;

use super::sys::CUresult::{self, *};
use crate::Error;

/// HIP's code under CUDA's name, or `CUDA_ERROR_INVALID_VALUE` for a refusal. A code has no room
/// for the explanation, so that goes to the `log` crate, or to stderr if no logger takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DriverError(pub CUresult);

impl DriverError {
    /// `code`, whatever `error` is.
    #[cold]
    pub(super) fn explained(code: CUresult, error: impl fmt::Display) -> Self {
        warpfit_backend::doubts::log_error(&error);
        Self(code)
    }
}

fn code(error: &Error) -> CUresult {
    match error {
        Error::Driver { code, .. } => CUresult::from_code(*code).unwrap_or(CUDA_ERROR_UNKNOWN),
        Error::Interrupted { cause, .. } => code(cause),
        Error::Unavailable(_) | Error::NoTwin { .. } => CUDA_ERROR_NOT_SUPPORTED,
        Error::Compile { .. } => CUDA_ERROR_INVALID_SOURCE,
        _ => CUDA_ERROR_INVALID_VALUE,
    }
}

impl From<Error> for DriverError {
    #[cold]
    fn from(error: Error) -> Self {
        match (code(&error), &error) {
            (code, Error::Driver { .. }) if code != CUDA_ERROR_UNKNOWN => Self(code),
            (code, _) => Self::explained(code, error),
        }
    }
}

impl From<DriverError> for Error {
    #[cold]
    fn from(DriverError(code): DriverError) -> Self {
        Self::driver("a call to HIP", code as u32, format!("{code:?}"))
    }
}

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for DriverError {}

/// Queries of a device by its number.
pub mod device {
    use super::super::{CudaContext, Result, sys};

    /// See [`CudaContext::attribute`].
    ///
    /// # Safety
    /// Nothing is asked of the caller. It is `unsafe` as cudarc's is.
    pub unsafe fn get_attribute(
        device: sys::CUdevice,
        attribute: sys::CUdevice_attribute,
    ) -> Result<i32> {
        CudaContext::new(device.cast_unsigned() as usize)?.attribute(attribute)
    }
}
