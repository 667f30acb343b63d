//! Conversions to and from cudarc's error, so that `?` works whichever a function returns.
//!
//! They belong to warpfit-cuda, which switches them on, but the orphan rule keeps them beside
//! [`Error`]. Nothing here calls the driver.

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult::{self, *};

use crate::Error;

/// What a launch or a query can return, as far as every CUDA version names it. cudarc has no
/// checked way from a number to its enum.
const KNOWN: &[CUresult] = &[
    CUDA_ERROR_INVALID_VALUE,
    CUDA_ERROR_OUT_OF_MEMORY,
    CUDA_ERROR_NOT_INITIALIZED,
    CUDA_ERROR_DEINITIALIZED,
    CUDA_ERROR_NO_DEVICE,
    CUDA_ERROR_INVALID_DEVICE,
    CUDA_ERROR_INVALID_IMAGE,
    CUDA_ERROR_INVALID_CONTEXT,
    CUDA_ERROR_NO_BINARY_FOR_GPU,
    CUDA_ERROR_ECC_UNCORRECTABLE,
    CUDA_ERROR_INVALID_PTX,
    CUDA_ERROR_NVLINK_UNCORRECTABLE,
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
    CUDA_ERROR_SHARED_OBJECT_INIT_FAILED,
    CUDA_ERROR_INVALID_HANDLE,
    CUDA_ERROR_ILLEGAL_STATE,
    CUDA_ERROR_NOT_FOUND,
    CUDA_ERROR_ILLEGAL_ADDRESS,
    CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
    CUDA_ERROR_LAUNCH_TIMEOUT,
    CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING,
    CUDA_ERROR_CONTEXT_IS_DESTROYED,
    CUDA_ERROR_ASSERT,
    CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUDA_ERROR_INVALID_PC,
    CUDA_ERROR_LAUNCH_FAILED,
    CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
    CUDA_ERROR_NOT_PERMITTED,
    CUDA_ERROR_NOT_SUPPORTED,
    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
    CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
    CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
];

fn code(error: &Error) -> CUresult {
    match error {
        Error::Driver { code, .. } => {
            KNOWN.iter().copied().find(|known| *known as u32 == *code).unwrap_or(CUDA_ERROR_UNKNOWN)
        }
        Error::Interrupted { cause, .. } => code(cause),
        Error::Unavailable(_) | Error::NoTwin { .. } => CUDA_ERROR_NOT_SUPPORTED,
        Error::Compile { .. } => CUDA_ERROR_INVALID_SOURCE,
        Error::Refused { .. } | Error::Io { .. } | Error::Invalid(_) => CUDA_ERROR_INVALID_VALUE,
    }
}

/// The driver's own code, or `CUDA_ERROR_INVALID_VALUE` for a refusal. A code has no room for the
/// explanation, so that goes to the `log` crate, or to stderr if no logger takes it.
impl From<Error> for DriverError {
    #[cold]
    fn from(error: Error) -> Self {
        let code = code(&error);
        let says_it_all = matches!(error, Error::Driver { .. }) && code != CUDA_ERROR_UNKNOWN;
        if !says_it_all {
            crate::doubts::log_error(&error);
        }
        Self(code)
    }
}

impl From<DriverError> for Error {
    #[cold]
    fn from(DriverError(code): DriverError) -> Self {
        Self::driver("a call to the CUDA driver", code as u32, format!("{code:?}"))
    }
}
