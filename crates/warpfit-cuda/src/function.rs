//! A CUDA kernel: its facts, its shared-memory opt-in and its launches.

use std::borrow::Cow;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use cudarc::driver::{CudaContext, CudaFunction};
use warpfit_backend::library::copy_text;
use warpfit_backend::runtime::Function;
use warpfit_backend::{Error, Result};
use warpfit_core::{Contract, Dim3, Facts, Kernel, Launch, LaunchPlanner};

use crate::driver::{Driver, During, Handle, INVALID_VALUE, LaunchAttribute, LaunchConfig, narrow};

/// Values of `CUfunction_attribute`.
mod attribute {
    pub const MAX_THREADS_PER_BLOCK: i32 = 0;
    pub const SHARED_SIZE_BYTES: i32 = 1;
    pub const NUM_REGS: i32 = 4;
    pub const MAX_DYNAMIC_SHARED_SIZE_BYTES: i32 = 8;
    pub const REQUIRED_CLUSTER_WIDTH: i32 = 11;
    pub const NON_PORTABLE_CLUSTER_SIZE_ALLOWED: i32 = 14;
}

pub(crate) struct Queried {
    /// Keeps the module loaded, so that the handle is not reused while it is known here.
    function: CudaFunction,
    context: Arc<CudaContext>,
    driver: &'static Driver,
    planner: Arc<LaunchPlanner>,
    kernel: Kernel,
    param_sizes: Option<Vec<usize>>,
    /// Where the count is not known: as many as the first launch had arguments.
    leading_param_sizes: OnceLock<Vec<usize>>,
    /// The dynamic shared memory that the function is known to be opted in to.
    opted_in: AtomicU64,
}

fn attribute(driver: &Driver, function: &CudaFunction, attribute: c_int) -> Result<u64> {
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

fn name(driver: &Driver, handle: Handle) -> Option<String> {
    let mut name = ptr::null();
    // SAFETY: the function is loaded, and its name is a terminated string that lives as long.
    unsafe { (driver.cuFuncGetName?(&raw mut name, handle) == 0).then(|| copy_text(name))? }
}

/// The driver of CUDA 13.2 and later can say.
fn param_count(driver: &Driver, handle: Handle) -> Option<usize> {
    let mut count = 0;
    // SAFETY: the function is loaded, and the pointer is to a live integer.
    (unsafe { driver.cuFuncGetParamCount?(handle, &raw mut count) } == 0).then_some(count)
}

/// The offsets and sizes of at most `count` parameters. Asking past the last would find the count
/// on any driver, but compute-sanitizer reports that as an error in the user's program.
fn params(driver: &Driver, handle: Handle, count: usize) -> Option<Vec<(usize, usize)>> {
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

fn sizes(params: Vec<(usize, usize)>) -> Vec<usize> {
    params.into_iter().map(|(_, size)| size).collect()
}

impl Queried {
    pub fn new(context: &Arc<CudaContext>, function: &CudaFunction) -> Result<Self> {
        use attribute::*;
        let (driver, planner) = (Driver::get()?, crate::device::planner(context)?);
        context.bind_to_thread().during("cuCtxSetCurrent")?;
        let handle: Handle = function.cu_function().cast();
        let get = |which| attribute(driver, function, which);
        let mut facts = Facts::new()
            .registers(get(NUM_REGS)?)
            .static_smem(get(SHARED_SIZE_BYTES)?)
            .max_threads(get(MAX_THREADS_PER_BLOCK)?)
            // It is loaded, so it runs here.
            .arch(planner.device().arch());
        let [x, y, z] = [0, 1, 2].map(|axis| get(REQUIRED_CLUSTER_WIDTH + axis));
        facts.required_cluster =
            Some(Dim3::new(x?, y?, z?)).filter(|cluster| cluster.product() != 0);
        facts.large_clusters = get(NON_PORTABLE_CLUSTER_SIZE_ALLOWED)? != 0;
        let params = param_count(driver, handle).and_then(|count| params(driver, handle, count));
        facts.param_bytes = params
            .as_ref()
            .map(|params| params.last().map_or(0, |(offset, size)| (offset + size) as u64));
        let name = name(driver, handle).unwrap_or_else(|| "kernel".to_owned());
        Ok(Self {
            function: function.clone(),
            context: context.clone(),
            driver,
            planner,
            kernel: Kernel::loaded(&name, handle.addr(), facts, Contract::new()),
            param_sizes: params.map(sizes),
            leading_param_sizes: OnceLock::new(),
            opted_in: get(MAX_DYNAMIC_SHARED_SIZE_BYTES)?.into(),
        })
    }

    #[inline]
    fn handle(&self) -> Handle {
        self.function.cu_function().cast()
    }

    /// Goes straight to the most that the device allows. Every thread then writes the same value,
    /// so none can lower it under another's launch.
    #[cold]
    fn opt_in(&self) -> Result<()> {
        self.context.bind_to_thread().during("cuCtxSetCurrent")?;
        let static_smem = self.kernel.facts().static_smem.unwrap_or(0);
        let most = self.planner.device().limits().max_smem_per_block.saturating_sub(static_smem);
        // SAFETY: the function is loaded, and the driver validates the value.
        let code = unsafe {
            (self.driver.cuFuncSetAttribute)(
                self.handle(),
                attribute::MAX_DYNAMIC_SHARED_SIZE_BYTES,
                most as c_int,
            )
        };
        self.driver.check("cuFuncSetAttribute", code)?;
        self.opted_in.store(most, Ordering::Release);
        Ok(())
    }

    /// Calls `call` with a launch that has a cluster.
    fn with_cluster<T>(
        launch: Shape,
        stream: Handle,
        cooperative: bool,
        call: impl FnOnce(&LaunchConfig) -> T,
    ) -> T {
        let attributes = [LaunchAttribute::cluster(launch.cluster), LaunchAttribute::cooperative()];
        call(&LaunchConfig {
            grid: narrow(launch.grid),
            block: narrow(launch.block),
            smem: launch.smem as u32,
            stream,
            attributes: attributes.as_ptr(),
            attribute_count: 1 + u32::from(cooperative),
        })
    }
}

#[derive(Clone, Copy)]
struct Shape {
    grid: Dim3,
    block: Dim3,
    smem: u64,
    cluster: Dim3,
}

fn no_clusters() -> Error {
    Error::Unavailable("clusters need the driver of CUDA 11.8 or later".to_owned())
}

impl Function for Queried {
    #[inline]
    fn planner(&self) -> &LaunchPlanner {
        &self.planner
    }

    #[inline]
    fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    #[inline]
    fn context(&self) -> usize {
        self.context.cu_ctx().addr()
    }

    fn param_sizes(&self) -> Option<&[usize]> {
        self.param_sizes.as_deref()
    }

    fn leading_param_sizes(&self, count: usize) -> Option<Cow<'_, [usize]>> {
        let cached = self.leading_param_sizes.get().filter(|sizes| sizes.len() >= count);
        if let Some(sizes) = self.param_sizes.as_ref().or(cached) {
            return Some(sizes.into());
        }
        let sizes = sizes(params(self.driver, self.handle(), count)?);
        self.leading_param_sizes.get_or_init(|| sizes.clone());
        Some(sizes.into())
    }

    fn resident_facts(&self, block: Dim3, smem: u64, cluster: Option<Dim3>) -> Result<Facts> {
        self.context.bind_to_thread().during("cuCtxSetCurrent")?;
        let (driver, mut count) = (self.driver, 0);
        // SAFETY: the function is loaded, and the pointer is to a live integer.
        let code = unsafe {
            (driver.cuOccupancyMaxActiveBlocksPerMultiprocessor)(
                &raw mut count,
                self.handle(),
                block.product() as c_int,
                smem as usize,
            )
        };
        driver.check("cuOccupancyMaxActiveBlocksPerMultiprocessor", code)?;
        let mut facts = self.kernel.facts().blocks_per_sm(count.cast_unsigned().into());
        if let Some(cluster) = cluster {
            let query = driver.cuOccupancyMaxActiveClusters.ok_or_else(no_clusters)?;
            let shape = Shape { grid: cluster, block, smem, cluster };
            // SAFETY: as above, and the config and its attributes live through the call.
            let code = Self::with_cluster(shape, ptr::null_mut(), false, |config| unsafe {
                query(&raw mut count, self.handle(), config)
            });
            driver.check("cuOccupancyMaxActiveClusters", code)?;
            facts.resident_clusters = Some(count.cast_unsigned().into());
        }
        Ok(facts)
    }

    #[inline]
    fn prepare(&self, smem: u64) -> Result<()> {
        if smem <= self.opted_in.load(Ordering::Acquire) { Ok(()) } else { self.opt_in() }
    }

    unsafe fn launch(
        &self,
        stream: *mut c_void,
        launch: &Launch,
        params: &mut [*mut c_void],
    ) -> Result<()> {
        self.context.bind_to_thread().during("cuCtxSetCurrent")?;
        let (driver, function, params) = (self.driver, self.handle(), params.as_mut_ptr());
        let ([gx, gy, gz], [bx, by, bz], smem) =
            (narrow(launch.grid), narrow(launch.block), launch.smem as u32);
        // SAFETY: the function is loaded and its context is current. The caller vouches for the
        // stream and the parameters, and a config lives through its call.
        unsafe {
            if let Some(cluster) = launch.cluster {
                let call = driver.cuLaunchKernelEx.ok_or_else(no_clusters)?;
                let shape =
                    Shape { grid: launch.grid, block: launch.block, smem: launch.smem, cluster };
                let code = Self::with_cluster(shape, stream, launch.cooperative, |config| {
                    call(config, function, params, ptr::null_mut())
                });
                driver.check("cuLaunchKernelEx", code)
            } else if launch.cooperative {
                let code = (driver.cuLaunchCooperativeKernel)(
                    function, gx, gy, gz, bx, by, bz, smem, stream, params,
                );
                driver.check("cuLaunchCooperativeKernel", code)
            } else {
                let code = (driver.cuLaunchKernel)(
                    function,
                    gx,
                    gy,
                    gz,
                    bx,
                    by,
                    bz,
                    smem,
                    stream,
                    params,
                    ptr::null_mut(),
                );
                driver.check("cuLaunchKernel", code)
            }
        }
    }
}
