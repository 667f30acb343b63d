//! A CUDA kernel: its facts, its shared-memory opt-in and its launches.

use std::borrow::Cow;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use cudarc::driver::{CudaContext, CudaFunction, result};
use warpfit_backend::runtime::Function;
use warpfit_backend::{Error, Result, doubts};
use warpfit_core::{Contract, Dim3, Facts, Kernel, Launch, LaunchPlanner, PlainLaunch};

use crate::driver::{Driver, During, Handle, LaunchAttribute, LaunchConfig, narrow};
use crate::query::{attribute, name, param_count, params, sizes};
use crate::{loaded, owner};

pub(crate) struct Queried {
    /// The `CUfunction` and the `CUcontext`.
    handle: usize,
    context: usize,
    /// Keeps both alive, unless whoever uses this value does.
    owned: Option<(CudaFunction, Arc<CudaContext>)>,
    driver: &'static Driver,
    planner: Arc<LaunchPlanner>,
    kernel: Kernel,
    param_sizes: OnceLock<Vec<usize>>,
    /// Where the count is not known: as many as the first launch had arguments.
    leading_param_sizes: OnceLock<Vec<usize>>,
    /// The dynamic shared memory that the function is known to be opted in to.
    opted_in: AtomicU64,
}

impl Queried {
    pub fn new(context: &Arc<CudaContext>, function: &CudaFunction) -> Result<Self> {
        // SAFETY: it owns both from here on.
        let unowned = unsafe { Self::unowned(context, function) }?;
        Ok(Self { owned: Some((function.clone(), context.clone())), ..unowned })
    }

    /// # Safety
    /// The result may be used only while the function and the context are alive.
    pub unsafe fn unowned(context: &CudaContext, function: &CudaFunction) -> Result<Self> {
        use attribute::*;
        let (driver, planner) = (Driver::get()?, crate::device::planner(context)?);
        context.bind_to_thread().during("cuCtxSetCurrent")?;
        let handle: Handle = function.cu_function().cast();
        let symbol = name(driver, handle);
        let name = symbol.as_deref().unwrap_or("kernel");
        owner::require(context, function, name)?;
        let get = |which| attribute(driver, function, which);
        let mut facts = Facts::new()
            .registers(get(NUM_REGS)?)
            .static_smem(get(SHARED_SIZE_BYTES)?)
            .stack_bytes(get(LOCAL_SIZE_BYTES)?)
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
        let mut kernel = Kernel::loaded(name, handle.addr(), facts, Contract::new());
        match loaded::reading(function, symbol.as_deref(), planner.device().arch()) {
            Ok(reading) => kernel = kernel.with_reading(reading).judged_at_launch(),
            Err(why) => doubts::log_unread(name, &why),
        }
        Ok(Self {
            handle: handle.expose_provenance(),
            context: context.cu_ctx().expose_provenance(),
            owned: None,
            driver,
            planner,
            kernel,
            param_sizes: params.map(sizes).map_or_else(OnceLock::new, OnceLock::from),
            leading_param_sizes: OnceLock::new(),
            opted_in: get(MAX_DYNAMIC_SHARED_SIZE_BYTES)?.into(),
        })
    }

    #[inline]
    fn handle(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.handle)
    }

    #[inline]
    fn bind(&self) -> Result<()> {
        match &self.owned {
            Some((_, context)) => context.bind_to_thread(),
            // SAFETY: whoever uses this value keeps the context alive.
            None => unsafe {
                result::ctx::set_current(ptr::with_exposed_provenance_mut(self.context))
            },
        }
        .during("cuCtxSetCurrent")
    }

    /// Goes straight to the most that the device allows. Every thread then writes the same value,
    /// so none can lower it under another's launch.
    #[cold]
    fn opt_in(&self) -> Result<()> {
        self.bind()?;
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

    /// A launch that needs `attributes`.
    ///
    /// # Safety
    /// As [`Function::launch`], and the context must be current.
    unsafe fn launch_with(
        &self,
        attributes: &[LaunchAttribute],
        stream: Handle,
        launch: &Launch,
        params: *mut Handle,
    ) -> Result<()> {
        let call = self.driver.cuLaunchKernelEx.ok_or_else(no_clusters)?;
        let config = config(launch.grid, launch.block, launch.smem, stream, attributes);
        // SAFETY: the config and its attributes live through the call. The caller vouches for the rest.
        let code = unsafe { call(&config, self.handle(), params, ptr::null_mut()) };
        self.driver.check("cuLaunchKernelEx", code)
    }
}

/// It points to `attributes`.
fn config(
    grid: Dim3,
    block: Dim3,
    smem: u64,
    stream: Handle,
    attributes: &[LaunchAttribute],
) -> LaunchConfig {
    LaunchConfig {
        grid: narrow(grid),
        block: narrow(block),
        smem: smem as u32,
        stream,
        attributes: attributes.as_ptr(),
        attribute_count: attributes.len() as u32,
    }
}

fn no_clusters() -> Error {
    Error::Unavailable("clusters need the driver of CUDA 11.8 or later".to_owned())
}

// SAFETY: it owns its function or is used only beside it, and the rest is the driver's word.
unsafe impl Function for Queried {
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
        self.context
    }

    fn param_sizes(&self) -> Option<&[usize]> {
        self.param_sizes.get().map(Vec::as_slice)
    }

    fn leading_param_sizes(&self, count: usize) -> Option<Cow<'_, [usize]>> {
        let cached = self.leading_param_sizes.get().filter(|sizes| sizes.len() >= count);
        if let Some(sizes) = self.param_sizes.get().or(cached) {
            return Some(sizes.into());
        }
        let sizes = sizes(params(self.driver, self.handle(), count)?);
        let has_found_the_end = sizes.len() < count;
        let kept = if has_found_the_end { &self.param_sizes } else { &self.leading_param_sizes };
        kept.get_or_init(|| sizes.clone());
        Some(sizes.into())
    }

    fn resident_facts(&self, block: Dim3, smem: u64, cluster: Option<Dim3>) -> Result<Facts> {
        self.bind()?;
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
            let attributes = [LaunchAttribute::cluster(cluster)];
            let config = config(cluster, block, smem, ptr::null_mut(), &attributes);
            // SAFETY: as above, and the config and its attributes live through the call.
            let code = unsafe { query(&raw mut count, self.handle(), &config) };
            driver.check("cuOccupancyMaxActiveClusters", code)?;
            facts.resident_clusters = Some(count.cast_unsigned().into());
        }
        Ok(facts)
    }

    #[inline]
    fn prepare(&self, smem: u64) -> Result<()> {
        if smem <= self.opted_in.load(Ordering::Acquire) { Ok(()) } else { self.opt_in() }
    }

    fn prepared_smem(&self) -> u64 {
        self.opted_in.load(Ordering::Acquire)
    }

    unsafe fn launch_plain(
        &self,
        stream: *mut c_void,
        launch: &PlainLaunch,
        params: &mut [*mut c_void],
    ) -> Result<()> {
        self.prepare(launch.smem.into())?;
        self.bind()?;
        let PlainLaunch { grid: [gx, gy, gz], block: [bx, by, bz], smem } = *launch;
        let (call, params) = (self.driver.cuLaunchKernel, params.as_mut_ptr());
        // SAFETY: the function is loaded and its context is current. The caller vouches for the rest.
        let code = unsafe {
            call(self.handle(), gx, gy, gz, bx, by, bz, smem, stream, params, ptr::null_mut())
        };
        self.driver.check("cuLaunchKernel", code)
    }

    unsafe fn launch_dependent(
        &self,
        stream: *mut c_void,
        launch: &Launch,
        params: &mut [*mut c_void],
    ) -> Result<()> {
        if self.planner.device().arch().version() < (9, 0) {
            // SAFETY: the caller's promise is the same.
            return unsafe { self.launch(stream, launch, params) };
        }
        self.bind()?;
        let cluster = LaunchAttribute::cluster(launch.cluster.unwrap_or(Dim3::ONE));
        let all = [LaunchAttribute::programmatic_stream_serialization(), cluster];
        let attributes = &all[..1 + usize::from(launch.cluster.is_some())];
        // SAFETY: the context is current, and the caller's promise is the same.
        unsafe { self.launch_with(attributes, stream, launch, params.as_mut_ptr()) }
    }

    unsafe fn launch(
        &self,
        stream: *mut c_void,
        launch: &Launch,
        params: &mut [*mut c_void],
    ) -> Result<()> {
        self.bind()?;
        let (driver, function, params) = (self.driver, self.handle(), params.as_mut_ptr());
        let ([gx, gy, gz], [bx, by, bz], smem) =
            (narrow(launch.grid), narrow(launch.block), launch.smem as u32);
        // SAFETY: the function is loaded and its context is current. The caller vouches for the
        // stream and the parameters, and a config lives through its call.
        unsafe {
            if let Some(cluster) = launch.cluster {
                let all = [LaunchAttribute::cluster(cluster), LaunchAttribute::cooperative()];
                self.launch_with(
                    &all[..1 + usize::from(launch.cooperative)],
                    stream,
                    launch,
                    params,
                )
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
