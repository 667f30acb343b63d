//! A HIP kernel: its facts and its launches.

use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, ptr};

use warpfit_backend::library::copy_text;
use warpfit_backend::runtime::Function;
use warpfit_core::{Contract, Dim3, Facts, Kernel, Launch, LaunchPlanner};
use warpfit_formats::{amd, binary};

use crate::sys::abi::FunctionAttribute;
use crate::sys::{Handle, call};
use crate::{Error, HipContext, HipModule, LaunchConfig, Result, module, stream, target};

/// HIP 6.3 runs a cooperative launch at once and leaves it out of the graph that is being captured.
/// This is the first version that we know to capture it.
const CAPTURES_COOPERATIVE: (c_int, c_int) = (7, 2);

/// A loaded kernel, with its facts. Clones share it.
#[derive(Clone)]
pub struct HipFunction(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    /// Unlike the handle, it is never reused.
    pub serial: u64,
    handle: Handle,
    pub context: HipContext,
    kernel: Kernel,
    param_sizes: Option<Vec<usize>>,
    /// Keeps the code loaded, unless the handle is another binding's.
    module: Option<HipModule>,
}

impl HipFunction {
    /// Borrows a `hipFunction_t` from another binding, with the facts that HIP reports.
    ///
    /// HIP has no query for a kernel's lanes, required block, scalar registers or parameters, so
    /// those stay unchecked. [`from_raw_with_code`](Self::from_raw_with_code) has them.
    ///
    /// # Errors
    /// The handle is null, or the query fails.
    ///
    /// # Safety
    /// `function` must come from this process's HIP runtime, be loaded on the GPU of `context`, and
    /// outlive the result, its clones and the kernels that are declared from it.
    pub unsafe fn from_raw(context: &HipContext, function: *mut c_void) -> Result<Self> {
        if function.is_null() {
            return Err(Error::invalid("the hipFunction_t is null"));
        }
        let hip = context.bind()?;
        let number = |attribute| -> Result<u64> {
            let mut value = 0;
            // SAFETY: the caller vouches for the handle, and it writes one integer.
            unsafe { call!(&hip, hipFuncGetAttribute(&mut value, attribute, function)) }?;
            Ok(value.cast_unsigned().into())
        };
        let facts = Facts::new()
            .registers(number(FunctionAttribute::Registers)?)
            .static_smem(number(FunctionAttribute::StaticSharedMemory)?)
            .max_threads(number(FunctionAttribute::MaxThreadsPerBlock)?);
        // SAFETY: the caller vouches for the handle, whose name is a C string that lives as long.
        let name = unsafe { copy_text((hip.api.hipKernelNameRef)(function)) };
        Ok(Self::new(
            context,
            Handle(function),
            name.as_deref().unwrap_or("kernel"),
            facts,
            None,
            None,
        ))
    }

    /// As [`from_raw`](Self::from_raw), with every fact: `code` is the code object or bundle that
    /// the function was loaded from.
    ///
    /// # Errors
    /// As there, or `code` does not hold this kernel.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn from_raw_with_code(
        context: &HipContext,
        function: *mut c_void,
        code: &[u8],
    ) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        let queried = unsafe { Self::from_raw(context, function) }?;
        let kernels = target::kernels_for(code, context.target())?;
        let metadata = module::find(&kernels, queried.kernel().name())?;
        let described = Self::described(context, Handle(function), metadata, None);
        let known = |function: &Self| {
            let facts = function.kernel().facts();
            (facts.registers, facts.static_smem, facts.max_threads)
        };
        if known(&queried) != known(&described) {
            let name = &metadata.name;
            return Err(Error::invalid(format!(
                "`{name}` was loaded from another build of the code"
            )));
        }
        Ok(described)
    }

    pub(crate) fn described(
        context: &HipContext,
        handle: Handle,
        metadata: &amd::Kernel,
        module: Option<HipModule>,
    ) -> Self {
        let facts = binary::Kernel::from(metadata.clone()).machine_facts();
        let sizes = metadata.arguments.iter().map(|argument| argument.size as usize).collect();
        Self::new(context, handle, &metadata.name, facts, Some(sizes), module)
    }

    fn new(
        context: &HipContext,
        handle: Handle,
        name: &str,
        facts: Facts,
        param_sizes: Option<Vec<usize>>,
        module: Option<HipModule>,
    ) -> Self {
        // It is loaded, so it runs here.
        let facts = facts.arch(context.planner().device().arch());
        let kernel = Kernel::loaded(name, handle.0.addr(), facts, Contract::new());
        warpfit_backend::doubts::log_unread(name, "code for AMD has no PTX");
        let context = context.clone();
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let serial = COUNT.fetch_add(1, Ordering::Relaxed);
        Self(Arc::new(Loaded { serial, handle, context, kernel, param_sizes, module }))
    }

    /// Its name and facts, with an empty contract.
    pub fn kernel(&self) -> &Kernel {
        &self.0.kernel
    }

    /// The `hipFunction_t`, valid while this lives.
    pub fn as_raw(&self) -> *mut c_void {
        self.0.handle.0
    }
}

impl fmt::Debug for HipFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HipFunction").field(self.kernel()).finish()
    }
}

impl Loaded {
    /// Hands a launch that has passed the rules to HIP.
    ///
    /// # Safety
    /// As [`Function::launch`].
    #[inline]
    pub unsafe fn enqueue(
        &self,
        stream: *mut c_void,
        config: LaunchConfig,
        cooperative: bool,
        params: &mut [*mut c_void],
    ) -> Result<()> {
        let hip = self.context.bind()?;
        if let Some(module) = &self.module {
            crate::capture::keep_module(&hip, Handle(stream), module)?;
        }
        let LaunchConfig { grid_dim: (gx, gy, gz), block_dim: (bx, by, bz), .. } = config;
        let (f, smem, params) = (self.handle.0, config.shared_mem_bytes, params.as_mut_ptr());
        // SAFETY: the function is loaded and its device is current. The caller vouches for the rest.
        unsafe {
            if cooperative {
                if hip.version < CAPTURES_COOPERATIVE && stream::is_capturing(&hip, stream)? {
                    let (major, minor) = hip.version;
                    return Err(Error::invalid(format!(
                        "HIP {major}.{minor} cannot capture a cooperative launch in a graph"
                    )));
                }
                call!(
                    &hip,
                    hipModuleLaunchCooperativeKernel(
                        f, gx, gy, gz, bx, by, bz, smem, stream, params
                    )
                )
            } else {
                let extra = ptr::null_mut();
                call!(
                    &hip,
                    hipModuleLaunchKernel(f, gx, gy, gz, bx, by, bz, smem, stream, params, extra)
                )
            }
        }
    }
}

// SAFETY: it keeps its module, or `from_raw`'s caller does, and the sizes are the code object's.
unsafe impl Function for Loaded {
    #[inline]
    fn planner(&self) -> &LaunchPlanner {
        self.context.planner()
    }

    #[inline]
    fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    #[inline]
    fn context(&self) -> usize {
        self.context.ordinal()
    }

    fn param_sizes(&self) -> Option<&[usize]> {
        self.param_sizes.as_deref()
    }

    /// HIP's count is too generous for the hardware at times, but it is what HIP grants a
    /// cooperative launch, and the planner takes the lower of it and its own.
    fn resident_facts(&self, block: Dim3, smem: u64, _cluster: Option<Dim3>) -> Result<Facts> {
        let (hip, mut count) = (self.context.bind()?, 0);
        let threads = c_int::try_from(block.product()).unwrap_or(c_int::MAX);
        let (f, smem) = (self.handle.0, usize::try_from(smem).unwrap_or(usize::MAX));
        // SAFETY: the function is loaded, and it writes one integer.
        unsafe {
            call!(
                &hip,
                hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&mut count, f, threads, smem)
            )
        }?;
        Ok(self.kernel.facts().blocks_per_sm(count.cast_unsigned().into()))
    }

    /// AMD has no opt-in.
    #[inline]
    fn prepare(&self, _smem: u64) -> Result<()> {
        Ok(())
    }

    fn prepared_smem(&self) -> u64 {
        u64::MAX
    }

    unsafe fn launch(
        &self,
        stream: *mut c_void,
        launch: &Launch,
        params: &mut [*mut c_void],
    ) -> Result<()> {
        // The rules allow clusters on gfx1250, and these launch functions cannot ask for one.
        if launch.cluster.is_some_and(|cluster| cluster.product() > 1) {
            return Err(Error::invalid("the HIP backend cannot launch clusters"));
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(stream, LaunchConfig::of(launch), launch.cooperative, params) }
    }
}
