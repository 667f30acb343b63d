//! NVIDIA's driver. It is asked after a launch, which changes no error of the runtime.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::call::{Call, guarded, queries};
use crate::launch::{self, Refusal, THREAD, Vendor};
use crate::shapes::{Form, Shape};
use crate::state::Key;
use crate::sys::{self, out};
use crate::wire::{self, Attribute, Gpu};
use crate::{cudart, hooks, objects, state};

/// The values of `CUdevice_attribute` that a device's limits come from.
const DEVICE_ATTRIBUTES: [usize; 20] =
    [1, 2, 3, 4, 5, 6, 7, 8, 10, 16, 39, 75, 76, 81, 82, 95, 97, 106, 111, 120];

const MAX_THREADS_PER_BLOCK: usize = 0;
const SHARED_SIZE_BYTES: usize = 1;
const NUM_REGS: usize = 4;
const MAX_DYNAMIC_SHARED_SIZE_BYTES: usize = 8;
const REQUIRED_CLUSTER_WIDTH: usize = 11;
const NON_PORTABLE_CLUSTER_SIZE_ALLOWED: usize = 14;

const DEINITIALIZED: u32 = 4;

queries!(Api:
    cuCtxGetCurrent cuCtxGetDevice cuDeviceGetAttribute cuDeviceGetCount cuDeviceGetName
    cuDriverGetVersion cuFuncGetAttribute cuFuncGetModule cuFuncGetName cuFuncGetParamInfo
    cuGetErrorName cuKernelGetFunction
);

/// One `CUkernel` can run on any GPU, which matters only if they differ.
static HAS_MIXED_GPUS: AtomicBool = AtomicBool::new(false);

pub fn library() -> Option<usize> {
    objects::open(c"libcuda.so.1")
}

fn driver() -> &'static Api {
    static DRIVER: OnceLock<Api> = OnceLock::new();
    DRIVER.get().unwrap_or_else(|| {
        let api = Api::of(library());
        // SAFETY: it writes one integer.
        let count = unsafe { api.cuDeviceGetCount.get::<u32>(0, 0) }.unwrap_or(0) as usize;
        HAS_MIXED_GPUS.store((1..count).any(|device| api.name(device) != api.name(0)), Relaxed);
        DRIVER.get_or_init(|| api)
    })
}

impl Api {
    fn name(&self, device: usize) -> String {
        let mut name = [0_u8; 256];
        // SAFETY: it is told the size of the buffer.
        unsafe { self.cuDeviceGetName.succeeds([out(&mut name), name.len(), device]) };
        sys::until_nul(&name)
    }
}

pub fn current_gpu() -> Gpu {
    let api = driver();
    // SAFETY: each writes one integer.
    unsafe {
        let device = api.cuCtxGetDevice.get::<u32>(0, 0).unwrap_or(0) as usize;
        let attribute = |&id: &usize| {
            let value = api.cuDeviceGetAttribute.get::<u32>(id, device)?.into();
            Some(Attribute { id: id as u64, value })
        };
        Gpu {
            name: api.name(device),
            hip_target: None,
            version: api.cuDriverGetVersion.get::<u32>(0, 0).unwrap_or(0).into(),
            attributes: DEVICE_ATTRIBUTES.iter().filter_map(attribute).collect(),
        }
    }
}

/// What the program passed as a `CUfunction`, which may be a `CUkernel`.
struct Handle(usize);

impl Handle {
    fn function(&self) -> Option<usize> {
        let api = driver();
        // SAFETY: it writes one handle, and the driver checks the other as it did for the launch.
        let of_kernel = || unsafe { api.cuKernelGetFunction.get(self.0, 0) };
        let part = state::lock().images.part(self.0);
        match part {
            _ if self.0 == 0 => None,
            Some(part) if part.is_kernel => of_kernel(),
            Some(_) => Some(self.0),
            None => attribute(Some(self.0), NUM_REGS).map(|_| self.0).or_else(of_kernel),
        }
    }
}

fn attribute(function: Option<usize>, which: usize) -> Option<u64> {
    // SAFETY: it writes one integer, and the driver checks the handle as it did for the launch.
    unsafe { driver().cuFuncGetAttribute.get::<u32>(which, function?) }.map(u64::from)
}

impl Vendor for Handle {
    fn describe(&self) -> (wire::Function, Option<usize>) {
        let (api, function) = (driver(), self.function());
        let registers = attribute(function, NUM_REGS);
        let function = function.filter(|_| registers.is_some());
        let cluster = (0..3).map(|axis| attribute(function, REQUIRED_CLUSTER_WIDTH + axis));
        // SAFETY: the function is loaded. Each writes one pointer, and the first is to a C string.
        let (name, module) = function.map_or((String::new(), None), |function| unsafe {
            let name = api.cuFuncGetName.get(function, 0).unwrap_or(0);
            (sys::text(name), api.cuFuncGetModule.get(function, 0))
        });
        let told = wire::Function {
            name,
            gpu: current_gpu(),
            registers,
            static_smem: attribute(function, SHARED_SIZE_BYTES),
            max_threads: attribute(function, MAX_THREADS_PER_BLOCK),
            cluster: cluster.flatten().filter(|&blocks| blocks != 0).collect(),
            old_runtime: cudart::old_runtime(),
            ..wire::Function::default()
        };
        (told, module)
    }

    fn parameter_offset(&self, parameter: u64) -> Option<usize> {
        let (mut offset, mut size) = (0_usize, 0_usize);
        let arguments = [self.function()?, parameter as usize, out(&mut offset), out(&mut size)];
        // SAFETY: the function is loaded, and it writes two sizes.
        unsafe { driver().cuFuncGetParamInfo.succeeds(arguments) }.then_some(offset)
    }
}

#[inline(always)]
fn key(function: usize) -> Key {
    // SAFETY: it writes one handle.
    let context = || unsafe { driver().cuCtxGetCurrent.get(0, 0) };
    (function, HAS_MIXED_GPUS.load(Relaxed).then(context).flatten().unwrap_or(0))
}

/// Tells of a launch of a driver's handle. A refusal has a `name`, unless it is the driver's own.
///
/// # Safety
/// As for [`launch::tell`].
#[inline(never)]
pub unsafe fn tell(shape: &Shape, status: u32, name: Option<String>) {
    let (driver, handle) = (driver(), Handle(shape.function));
    // The driver enforces both permissions, so they matter only when it refuses.
    let refusal = (status != 0).then(|| {
        let (function, mut own_name) = (handle.function(), 0);
        // SAFETY: it writes a pointer to a constant C string.
        let name = name.unwrap_or_else(|| unsafe {
            driver.cuGetErrorName.succeeds([status as usize, out(&mut own_name)]);
            sys::text(own_name)
        });
        let opt_in = attribute(function, MAX_DYNAMIC_SHARED_SIZE_BYTES);
        let has_portable_clusters =
            attribute(function, NON_PORTABLE_CLUSTER_SIZE_ALLOWED) == Some(0);
        Refusal { status, name, opt_in, has_portable_clusters }
    });
    // SAFETY: the caller's promise.
    unsafe { launch::tell(key(shape.function), shape, refusal, &handle) }
}

pub unsafe fn launch<F: Form>(call: &Call) -> u32 {
    THREAD.with(|thread| {
        let is_nested = thread.is_launching.replace(true);
        thread.is_in_runtime.set(false);
        let status = call.forward();
        if !is_nested && status != DEINITIALIZED {
            // SAFETY: the call has this form.
            guarded(|| unsafe {
                let shape = F::shape(&call.words)?;
                if status != 0 || !launch::pass(key(shape.function), &shape) {
                    tell(&shape, status, None);
                }
                Some(())
            });
        }
        thread.is_launching.set(is_nested);
        status
    })
}

pub unsafe fn get_proc_address(call: &Call) -> u32 {
    const WITH_EDGE_DATA: u32 = 12_030;
    let (status, [name, result, version, ..]) = (call.forward(), call.words);
    if status == 0 {
        // SAFETY: the driver has read the name and written the result.
        guarded(|| unsafe {
            THREAD
                .with(|thread| thread.newest_asked_for.update(|newest| newest.max(version as u32)));
            // The other functions' versions agree in all that is read of them.
            match &*sys::text(name) {
                "cuGraphAddNode" if version as u32 >= WITH_EDGE_DATA => {
                    hooks::wrap_result("cuGraphAddNode_v2", result)
                }
                name => hooks::wrap_result(name, result),
            }
        });
    }
    status
}
