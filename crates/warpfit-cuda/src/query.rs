//! What the driver says of a loaded function.

use std::ffi::c_int;
use std::ptr;

use cudarc::driver::CudaFunction;
use warpfit_backend::Result;
use warpfit_backend::library::copy_text;

use crate::driver::{Driver, Handle, INVALID_VALUE};

/// Values of `CUfunction_attribute`.
pub(crate) mod attribute {
    pub const MAX_THREADS_PER_BLOCK: i32 = 0;
    pub const SHARED_SIZE_BYTES: i32 = 1;
    pub const LOCAL_SIZE_BYTES: i32 = 3;
    pub const NUM_REGS: i32 = 4;
    pub const MAX_DYNAMIC_SHARED_SIZE_BYTES: i32 = 8;
    pub const REQUIRED_CLUSTER_WIDTH: i32 = 11;
    pub const NON_PORTABLE_CLUSTER_SIZE_ALLOWED: i32 = 14;
}

pub(crate) fn attribute(driver: &Driver, function: &CudaFunction, attribute: c_int) -> Result<u64> {
    let mut value = 0;
    // SAFETY: the function is loaded, and the pointer is to a live integer.
    match unsafe {
        (driver.cuFuncGetAttribute)(&raw mut value, attribute, function.cu_function().cast())
    } {
        // A driver that predates clusters.
        INVALID_VALUE if attribute >= attribute::REQUIRED_CLUSTER_WIDTH => Ok(0),
        code => driver.check("cuFuncGetAttribute", code).map(|()| value.cast_unsigned().into()),
    }
}

pub(crate) fn name(driver: &Driver, handle: Handle) -> Option<String> {
    let mut name = ptr::null();
    // SAFETY: the function is loaded, and its name is a terminated string that lives as long.
    unsafe { (driver.cuFuncGetName?(&raw mut name, handle) == 0).then(|| copy_text(name))? }
}

/// The driver of CUDA 13.2 and later can say.
pub(crate) fn param_count(driver: &Driver, handle: Handle) -> Option<usize> {
    let mut count = 0;
    // SAFETY: the function is loaded, and the pointer is to a live integer.
    (unsafe { driver.cuFuncGetParamCount?(handle, &raw mut count) } == 0).then_some(count)
}

/// The offsets and sizes of at most `count` parameters. Asking past the last would find the count
/// on any driver, but compute-sanitizer reports that as an error in the user's program.
pub(crate) fn params(driver: &Driver, handle: Handle, count: usize) -> Option<Vec<(usize, usize)>> {
    let (query, mut params) = (driver.cuFuncGetParamInfo?, Vec::new());
    for index in 0..count {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the function is loaded, and both pointers are to live integers.
        match unsafe { query(handle, index, &raw mut offset, &raw mut size) } {
            0 => params.push((offset, size)),
            INVALID_VALUE => break,
            _ => return None,
        }
    }
    Some(params)
}

pub(crate) fn sizes(params: Vec<(usize, usize)>) -> Vec<usize> {
    params.into_iter().map(|(_, size)| size).collect()
}
