//! AMD's runtime. On HIP 6 any call that succeeds clears the last error, so it is asked only
//! before a launch, which then sets that error as it would have.

use crate::call::{Call, guarded, queries};
use crate::launch::{self, Refusal, THREAD, Vendor};
use crate::objects::{self, ByAddress, Object};
use crate::shapes::Form;
use crate::sys::{self, out};
use crate::wire::{self, Attribute, Gpu};
use crate::{hooks, state};

/// The values of `hipDeviceAttribute_t` that a device's limits come from.
const DEVICE_ATTRIBUTES: [usize; 12] = [10, 26, 27, 28, 29, 30, 31, 56, 57, 63, 74, 87];

/// The size of `hipDeviceProp_tR0600`, and where its target id lies.
const PROPERTIES_BYTES: usize = 1472;
const TARGET_OFFSET: usize = 1160;

queries!(Api:
    hipDeviceGetAttribute hipFuncGetAttribute hipFuncGetAttributes hipGetDevice
    hipGetDevicePropertiesR0600 hipGetErrorName hipKernelNameRef hipKernelNameRefByPtr
);

/// `hipFuncAttributes`.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    _before: [u32; 7],
    max_threads: u32,
    registers: u32,
    _between: [u32; 2],
    static_smem: u64,
}

#[repr(C, align(8))]
struct Properties([u8; PROPERTIES_BYTES]);

impl Api {
    /// Of the runtime that `function` belongs to or wraps. A process can hold two.
    fn beside(function: usize) -> &'static Self {
        static KNOWN: ByAddress<Api> = ByAddress::new();
        KNOWN.get(function).unwrap_or_else(|| {
            let is_runtime = |&library: &usize| objects::find(library, c"hipGetDevice").is_some();
            let any = || Object::all().iter().find_map(|own| own.find(c"hipGetDevice"));
            let library =
                objects::pin(function).filter(is_runtime).or_else(|| objects::pin(any()?));
            KNOWN.add(function..function + 1, Self::of(library))
        })
    }

    fn gpu(&self, device: usize) -> Gpu {
        let mut properties = Properties([0; PROPERTIES_BYTES]);
        // SAFETY: the first writes the struct that its suffix names, and the second one integer.
        unsafe {
            self.hipGetDevicePropertiesR0600.succeeds([out(&mut properties), device]);
            let attribute = |&id: &usize| {
                let value = self.hipDeviceGetAttribute.get::<u32>(id, device)?.into();
                Some(Attribute { id: id as u64, value })
            };
            Gpu {
                name: sys::until_nul(&properties.0),
                hip_target: Some(sys::until_nul(&properties.0[TARGET_OFFSET..])),
                version: 0,
                attributes: DEVICE_ATTRIBUTES.iter().filter_map(attribute).collect(),
            }
        }
    }

    /// The name and attributes of a `hipFunction_t`, or of the host's symbol for a kernel.
    fn function(&self, function: usize) -> Option<(String, [u64; 3])> {
        const ATTRIBUTES: [usize; 3] = [4, 1, 0];
        // SAFETY: HIP checks the function as it will for the launch. Each query writes what is
        // read here, and a name is a C string.
        unsafe {
            if Object::holding(function).is_some() {
                let own = self.hipFuncGetAttributes.get::<Attributes>(function, 0)?;
                let name = sys::text(self.hipKernelNameRefByPtr.value([function, 0])?);
                return Some((
                    name,
                    [own.registers.into(), own.static_smem, own.max_threads.into()],
                ));
            }
            let [a, b, c] = ATTRIBUTES.map(|id| self.hipFuncGetAttribute.get::<u32>(id, function));
            let attributes = [a?, b?, c?].map(u64::from);
            Some((sys::text(self.hipKernelNameRef.value([function])?), attributes))
        }
    }
}

struct Loaded {
    api: &'static Api,
    function: usize,
    device: usize,
}

impl Vendor for Loaded {
    fn describe(&self) -> (wire::Function, Option<usize>) {
        let mut told = wire::Function { gpu: self.api.gpu(self.device), ..Default::default() };
        let known =
            Some(self.function).filter(|&own| own != 0).and_then(|own| self.api.function(own));
        if let Some((name, attributes)) = known {
            told.name = name;
            [told.registers, told.static_smem, told.max_threads] = attributes.map(Some);
        }
        (told, None)
    }
}

/// For a refused launch whose function was forgotten while it ran: nothing may be asked now.
struct Unasked;

impl Vendor for Unasked {
    fn describe(&self) -> (wire::Function, Option<usize>) {
        Default::default()
    }
}

pub unsafe fn launch<F: Form>(call: &Call) -> u32 {
    THREAD.with(|thread| {
        if thread.is_launching.replace(true) {
            return call.forward();
        }
        let prepared = guarded(|| {
            // SAFETY: the call has this form.
            let shape = unsafe { F::shape(&call.words) }.filter(|_| state::lock().is_watching())?;
            let api = Api::beside(call.real);
            // SAFETY: it writes one integer.
            let device = unsafe { api.hipGetDevice.get::<u32>(0, 0) }? as usize;
            let loaded = Loaded { api, function: shape.function, device };
            launch::introduce((shape.function, device), &loaded);
            Some((shape, loaded))
        });
        let status = call.forward();
        if let Some((shape, loaded)) = prepared.flatten() {
            // SAFETY: the shape is the call's. Naming an error sets none, and gives a C string.
            guarded(|| unsafe {
                let refusal = (status != 0).then(|| {
                    let name = loaded.api.hipGetErrorName.value([status as usize]).unwrap_or(0);
                    Refusal { status, name: sys::text(name), ..Refusal::default() }
                });
                let vendor: &dyn Vendor = if status == 0 { &loaded } else { &Unasked };
                let key = (shape.function, loaded.device);
                if status != 0 || !launch::pass(key, &shape) {
                    launch::tell(key, &shape, refusal, vendor);
                }
            });
        }
        thread.has_chevrons.set(false);
        thread.is_launching.set(false);
        status
    })
}

pub unsafe fn get_proc_address(call: &Call) -> u32 {
    let (status, [name, result, ..]) = (call.forward(), call.words);
    if status == 0 {
        // SAFETY: HIP has read the name and written the result.
        guarded(|| unsafe { hooks::wrap_result(&sys::text(name), result) });
    }
    status
}
