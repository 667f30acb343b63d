//! A GPU, and what can be asked about it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::sys::{self, CUdevice_attribute::*, CUresult::*};
use super::{DriverError, Result};
use crate::HipContext;
use crate::capture::lock;
use crate::cudarc::nvrtc::{CAPABILITY, WARP_SIZE};
use crate::sys::abi::DeviceAttribute;
use crate::sys::call;

/// One AMD GPU.
#[derive(Debug)]
pub struct CudaContext {
    pub(crate) hip: HipContext,
    pub(super) has_pool: AtomicBool,
    orders_streams: AtomicBool,
    /// The failure of a call that could not return it.
    recorded: Mutex<Option<DriverError>>,
}

impl CudaContext {
    /// The AMD GPU with this ordinal.
    pub fn new(ordinal: usize) -> Result<Arc<Self>> {
        let missing = |error| {
            let code = if ordinal == 0 { CUDA_ERROR_NO_DEVICE } else { CUDA_ERROR_INVALID_DEVICE };
            DriverError::explained(code, error)
        };
        Ok(Self::of(crate::context(ordinal).map_err(missing)?))
    }

    pub(crate) fn of(hip: HipContext) -> Arc<Self> {
        let has_pool = query(&hip, DeviceAttribute::MemoryPools).is_ok_and(|has| has != 0).into();
        Arc::new(Self { hip, has_pool, orders_streams: true.into(), recorded: Mutex::default() })
    }

    /// The number of AMD GPUs.
    pub fn device_count() -> Result<i32> {
        let count = crate::device_count();
        Ok(count.map_err(|error| DriverError::explained(CUDA_ERROR_NO_DEVICE, error))? as i32)
    }

    /// HIP's number for the GPU.
    pub fn ordinal(&self) -> usize {
        self.hip.ordinal()
    }

    /// The same, as a `hipDevice_t`.
    pub fn cu_device(&self) -> sys::CUdevice {
        self.ordinal() as sys::CUdevice
    }

    /// The product's name.
    pub fn name(&self) -> Result<String> {
        Ok(self.hip.planner().device().name().to_owned())
    }

    /// The version that its CUDA kernels see in `__CUDA_ARCH__`, so that host and kernel agree.
    pub fn compute_capability(&self) -> Result<(i32, i32)> {
        Ok(CAPABILITY)
    }

    /// A limit as warpfit knows it, with HIP's quirks corrected. The warp size and the compute
    /// capability are those that its CUDA kernels see.
    pub fn attribute(&self, attribute: sys::CUdevice_attribute) -> Result<i32> {
        let limits = self.hip.planner().device().limits();
        let ask = |attribute| Ok(query(&self.hip, attribute)?);
        let limit = match attribute {
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => limits.max_threads_per_block,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => limits.max_block.x,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => limits.max_block.y,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => limits.max_block.z,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => limits.max_grid.x,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => limits.max_grid.y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => limits.max_grid.z,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK
            | CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => limits.max_smem_per_block,
            CU_DEVICE_ATTRIBUTE_WARP_SIZE => return Ok(WARP_SIZE),
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => return Ok(CAPABILITY.0),
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => return Ok(CAPABILITY.1),
            CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED => self.has_async_alloc().into(),
            CU_DEVICE_ATTRIBUTE_CLOCK_RATE => return ask(DeviceAttribute::ClockRate),
            CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH => {
                return ask(DeviceAttribute::CooperativeLaunch);
            }
            CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => return ask(DeviceAttribute::BusWidth),
            CU_DEVICE_ATTRIBUTE_INTEGRATED => return ask(DeviceAttribute::Integrated),
            CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => return ask(DeviceAttribute::L2CacheSize),
            CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => return ask(DeviceAttribute::MemoryClockRate),
            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => {
                return ask(DeviceAttribute::Multiprocessors);
            }
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => {
                return ask(DeviceAttribute::MaxThreadsPerMultiprocessor);
            }
        };
        Ok(i32::try_from(limit).unwrap_or(i32::MAX))
    }

    /// The bytes of memory that are free, and in all.
    pub fn mem_get_info(&self) -> Result<(usize, usize)> {
        let (hip, mut free, mut total) = (self.hip.bind()?, 0, 0);
        // SAFETY: it writes two sizes.
        unsafe { call!(&hip, hipMemGetInfo(&mut free, &mut total)) }?;
        Ok((free, total))
    }

    /// The bytes of memory in all.
    pub fn total_mem(&self) -> Result<usize> {
        Ok(self.mem_get_info()?.1)
    }

    /// Whether memory is allocated and freed in the order of a stream, with no wait.
    pub fn has_async_alloc(&self) -> bool {
        self.has_pool.load(Ordering::Relaxed)
    }

    /// Makes this the thread's current device, for other libraries. No call here needs that.
    pub fn bind_to_thread(&self) -> Result<()> {
        self.check_err()?;
        // SAFETY: it takes any number.
        Ok(unsafe { call!(crate::sys::Hip::get()?, hipSetDevice(self.cu_device())) }?)
    }

    /// Waits for all the work on the GPU.
    pub fn synchronize(&self) -> Result<()> {
        self.check_err()?;
        // SAFETY: it takes nothing.
        Ok(unsafe { call!(&*self.hip.bind()?, hipDeviceSynchronize()) }?)
    }

    /// Whether a stream waits for other streams' work on the slices that it is given.
    pub fn is_event_tracking(&self) -> bool {
        self.orders_streams.load(Ordering::Relaxed)
    }

    /// Stops that waiting. It gains little: a slice that stays on one stream costs no event.
    ///
    /// # Safety
    /// The caller must order the streams that share a slice.
    pub unsafe fn disable_event_tracking(&self) {
        self.orders_streams.store(false, Ordering::Relaxed);
    }

    /// Starts it again.
    ///
    /// # Safety
    /// The work that is queued already must be in order.
    pub unsafe fn enable_event_tracking(&self) {
        self.orders_streams.store(true, Ordering::Relaxed);
    }

    /// Takes the first failure that was [recorded](Self::record_err), as waiting for a stream does.
    pub fn check_err(&self) -> Result<()> {
        lock(&self.recorded).take().map_or(Ok(()), Err)
    }

    /// Keeps the failure of a call that cannot return it.
    pub fn record_err<T>(&self, result: Result<T>) {
        if let Err(error) = result {
            lock(&self.recorded).get_or_insert(error);
        }
    }
}

fn query(context: &HipContext, attribute: DeviceAttribute) -> crate::Result<i32> {
    let (hip, mut value) = (context.bind()?, 0);
    // SAFETY: it writes one integer.
    unsafe { call!(&hip, hipDeviceGetAttribute(&mut value, attribute, context.ordinal() as i32)) }?;
    Ok(value)
}

impl PartialEq for CudaContext {
    fn eq(&self, other: &Self) -> bool {
        self.ordinal() == other.ordinal()
    }
}

impl Eq for CudaContext {}
