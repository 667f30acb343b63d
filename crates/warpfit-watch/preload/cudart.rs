//! CUDA's runtime, which before release 13 refuses some launches without telling the driver.

use std::ffi::c_char;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::call::{Call, Query, guarded, queries};
use crate::launch::THREAD;
use crate::objects::{self, ByAddress, Object};
use crate::shapes::{Form, Shape};
use crate::sys::{self, out};
use crate::wire::{Logged, OldRuntime, Request};
use crate::{cuda, site, state};

/// The first release that asks the driver for its functions by version.
const ASKS_BY_VERSION: u32 = 11_030;
/// The runtime of 12.9 asks for nothing newer than that of 12.8.
const MAY_LOG: u32 = 12_080;
const PASSES_ALL_ON: u32 = 13_000;

/// `cudaErrorInvalidValue` and `cudaErrorInvalidConfiguration`.
const BAD_SHAPE: [u32; 2] = [1, 9];

queries!(Api: cudaGetErrorName cudaGetFuncBySymbol);

/// Whether `function` is in a shared runtime that leaves every refusal to the driver.
pub fn passes_all_on(function: usize) -> bool {
    let release = Object::holding(function).and_then(|object| {
        let name = str::from_utf8(object.file_name()).ok()?.strip_prefix("libcudart")?;
        name.split_once(".so.")?.1.split('.').next()?.parse::<u32>().ok()
    });
    release >= Some(PASSES_ALL_ON / 1000)
}

/// A launch through the shared runtime. One that reaches the driver is told there.
pub unsafe fn launch<F: Form>(call: &Call) -> u32 {
    THREAD.with(|thread| {
        thread.is_in_runtime.set(true);
        let status = call.forward();
        if thread.is_in_runtime.replace(false) && status != 0 {
            // SAFETY: the call has this form.
            guarded(|| unsafe { F::shape(&call.words).map(|shape| refused(call, shape, status)) });
        }
        thread.has_chevrons.set(false);
        status
    })
}

#[cold]
unsafe fn refused(call: &Call, shape: Shape, status: u32) {
    let api = Api::of(objects::pin(call.real));
    // SAFETY: the name is a constant C string, and the other call writes one handle. It fails, and
    // so changes the last error, only if the launch had no function to complain about the shape of.
    unsafe {
        let function = match Object::holding(shape.function) {
            _ if !BAD_SHAPE.contains(&status) => 0,
            Some(_) => api.cudaGetFuncBySymbol.get(shape.function, 0).unwrap_or(0),
            None => shape.function,
        };
        let name = sys::text(api.cudaGetErrorName.value([status as usize]).unwrap_or(0));
        cuda::tell(&Shape { function, ..shape }, status, Some(name));
    }
}

/// For each object with a runtime linked into it, the newest function that it asked the driver for.
static RELEASES: ByAddress<u32> = ByAddress::new();
static IS_LISTENING: AtomicBool = AtomicBool::new(false);

/// The caller's own runtime, if that refuses launches by itself.
pub fn old_runtime() -> Option<OldRuntime> {
    let release = *RELEASES.get(site::caller()?).filter(|&&release| release < PASSES_ALL_ON)?;
    Some(OldRuntime { release: release.into(), is_log_heard: IS_LISTENING.load(Relaxed).into() })
}

/// A runtime asks for all of its functions, and then calls this one. A static one cannot be
/// wrapped, but that of 12.9 writes its refusals to the driver's log.
pub unsafe fn init_driver(call: &Call) -> u32 {
    let (release, status) = (THREAD.with(|thread| thread.newest_asked_for.take()), call.forward());
    guarded(|| {
        let caller = (release >= ASKS_BY_VERSION).then(site::caller)??;
        let object = Object::holding(caller).filter(|_| RELEASES.get(caller).is_none())?;
        if !object.file_name().starts_with(b"libcudart") {
            RELEASES.add(object.extent, release);
            (status == 0 && (MAY_LOG..PASSES_ALL_ON).contains(&release)).then(listen);
        }
        Some(())
    });
    status
}

fn listen() {
    let register = Query::find(cuda::library(), c"cuLogsRegisterCallback");
    if register.exists() && !IS_LISTENING.swap(true, Relaxed) {
        let (callback, mut handle) = (logged as *const () as usize, 0_usize);
        // SAFETY: the callback has the signature that it takes, and it writes one handle.
        IS_LISTENING.store(unsafe { register.succeeds([callback, 0, out(&mut handle)]) }, Relaxed);
    }
}

unsafe extern "C" fn logged(_: usize, _level: u32, message: *const c_char, _length: usize) {
    THREAD.with(|thread| {
        if thread.is_in_runtime.get() || thread.is_launching.replace(true) {
            return;
        }
        guarded(|| {
            // SAFETY: the driver passes a C string.
            let message = unsafe { sys::text(message as usize) };
            if message.contains(" Dimensions (") || message.contains("Total threads per block ") {
                let logged = Logged { message, gpu: cuda::current_gpu(), site: site::here() };
                state::lock().tell(&Request::Logged(logged));
            }
        });
        thread.is_launching.set(false);
    });
}
