//! Finds NVIDIA GPUs and queries their limits.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::CudaContext;
use warpfit_backend::{Error, Result, hooks};
use warpfit_core::{Device, LaunchPlanner, Reported};

use crate::driver::{DeviceResource, Driver, During, INVALID_VALUE};

/// Values of `CUdevice_attribute`.
mod attribute {
    pub const MAX_THREADS_PER_BLOCK: i32 = 1;
    pub const MAX_BLOCK_DIM_X: i32 = 2;
    pub const MAX_GRID_DIM_X: i32 = 5;
    pub const MAX_SHARED_MEMORY_PER_BLOCK: i32 = 8;
    pub const WARP_SIZE: i32 = 10;
    pub const MULTIPROCESSOR_COUNT: i32 = 16;
    pub const MAX_THREADS_PER_MULTIPROCESSOR: i32 = 39;
    pub const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
    pub const COMPUTE_CAPABILITY_MINOR: i32 = 76;
    pub const MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: i32 = 81;
    pub const MAX_REGISTERS_PER_MULTIPROCESSOR: i32 = 82;
    pub const COOPERATIVE_LAUNCH: i32 = 95;
    pub const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: i32 = 97;
    pub const MAX_BLOCKS_PER_MULTIPROCESSOR: i32 = 106;
    pub const RESERVED_SHARED_MEMORY_PER_BLOCK: i32 = 111;
    pub const CLUSTER_LAUNCH: i32 = 120;
}

/// The number of NVIDIA GPUs.
///
/// # Errors
/// [`Error::Unavailable`] without a driver or a GPU, where cudarc would panic.
pub fn device_count() -> Result<usize> {
    let (driver, mut count) = (Driver::get()?, 0);
    // SAFETY: the pointer is to a live integer.
    driver.check("cuDeviceGetCount", unsafe { (driver.cuDeviceGetCount)(&raw mut count) })?;
    Ok(usize::try_from(count).unwrap_or(0))
}

/// The primary context of a GPU: `CudaContext::new` without the panic.
///
/// # Errors
/// There is no driver, or no such GPU.
pub fn context(ordinal: usize) -> Result<Arc<CudaContext>> {
    let count = device_count()?;
    if ordinal >= count {
        return Err(Error::Unavailable(format!(
            "there is no NVIDIA GPU {ordinal}: the driver has {count}"
        )));
    }
    CudaContext::new(ordinal).during("cuDevicePrimaryCtxRetain")
}

/// The limits of the context's GPU, which is queried once. A green context has only its own SMs.
///
/// # Errors
/// The query fails.
pub fn device(context: &CudaContext) -> Result<Device> {
    Ok(planner(context)?.device().clone())
}

pub(crate) fn planner(context: &CudaContext) -> Result<Arc<LaunchPlanner>> {
    /// A GPU, and the SMs of it that a green context has.
    type Key = (c_int, Option<u64>);
    static PLANNERS: Mutex<Vec<(Key, Arc<LaunchPlanner>)>> = Mutex::new(Vec::new());
    let key = (context.cu_device(), share_of_sms(context)?);
    let mut planners = PLANNERS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, planner)) = planners.iter().find(|(own, _)| *own == key) {
        return Ok(planner.clone());
    }
    let mut device = query(context)?;
    if key.1.is_some() {
        device = device.lowered(|limits| limits.sm_count = key.1)?;
    }
    let planner = Arc::new(hooks::planner(device)?);
    planners.push((key, planner.clone()));
    Ok(planner)
}

/// The SMs that the context may use, if the driver can say. They bound a cooperative grid.
fn share_of_sms(context: &CudaContext) -> Result<Option<u64>> {
    let Some(query) = Driver::get()?.cuCtxGetDevResource else { return Ok(None) };
    let mut resource = DeviceResource::EMPTY;
    // SAFETY: the context is borrowed, and the resource is larger than the driver's.
    let code = unsafe { query(context.cu_ctx().cast(), &raw mut resource, DeviceResource::SMS) };
    Ok((code == 0 && resource.sm_count > 0).then(|| resource.sm_count.into()))
}

fn query(context: &CudaContext) -> Result<Device> {
    use attribute::*;
    let driver = Driver::get()?;
    let get = |attribute| -> Result<u64> {
        let mut value = 0;
        // SAFETY: the pointer is to a live integer, and the driver validates the rest.
        match unsafe {
            (driver.cuDeviceGetAttribute)(&raw mut value, attribute, context.cu_device())
        } {
            // A driver that predates an attribute lacks the feature too.
            INVALID_VALUE => Ok(0),
            code => {
                driver.check("cuDeviceGetAttribute", code).map(|()| value.cast_unsigned().into())
            }
        }
    };
    let triple = |x| Ok::<_, Error>([get(x)?, get(x + 1)?, get(x + 2)?]);
    let reported = Reported {
        name: context.name().during("cuDeviceGetName")?,
        target: format!("sm_{}{}", get(COMPUTE_CAPABILITY_MAJOR)?, get(COMPUTE_CAPABILITY_MINOR)?),
        lanes: get(WARP_SIZE)?,
        threads_per_block: get(MAX_THREADS_PER_BLOCK)?,
        block: triple(MAX_BLOCK_DIM_X)?,
        grid: triple(MAX_GRID_DIM_X)?,
        smem_per_block: get(MAX_SHARED_MEMORY_PER_BLOCK)?,
        multiprocessors: get(MULTIPROCESSOR_COUNT)?,
        threads_per_multiprocessor: get(MAX_THREADS_PER_MULTIPROCESSOR)?,
        cooperative: get(COOPERATIVE_LAUNCH)? != 0,
        smem_per_block_opt_in: get(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        reserved_smem_per_block: get(RESERVED_SHARED_MEMORY_PER_BLOCK)?,
        smem_per_multiprocessor: get(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
        blocks_per_multiprocessor: get(MAX_BLOCKS_PER_MULTIPROCESSOR)?,
        registers_per_multiprocessor: get(MAX_REGISTERS_PER_MULTIPROCESSOR)?,
        clusters: get(CLUSTER_LAUNCH)? != 0,
        driver_version: driver.version()?,
    };
    Ok(reported.device()?)
}
