//! CUDA's runtime, which before release 13 refuses some launches without telling the driver.

use std::ffi::c_char;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::call::{Call, Query, guarded, queries};
use crate::launch::THREAD;
use crate::objects::{self, ByAddress, Object};
use crate::shapes::{Form, Shape};
use crate::sys::{self, out};
use crate::wire::{Logged, Request};
use crate::{cuda, site, state};

/// The first release that asks the driver for its functions by version.
const ASKS_BY_VERSION: u32 = 11_030;
const LOGS_REFUSALS: u32 = 12_090;
const PASSES_ALL_ON: u32 = 13_000;

/// `cudaErrorInvalidValue` and `cudaErrorInvalidConfiguration`.
const BAD_SHAPE: [u32; 2] = [1, 9];

queries!(Api: cudaGetErrorName cudaGetFuncBySymbol);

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
        cuda::tell(&Shape { function, ..shape }, Some((status, name)));
    }
}

/// The newest function that each object with a runtime linked into it has asked the driver for.
static RELEASES: ByAddress<AtomicU32> = ByAddress::new();
static IS_LISTENING: AtomicBool = AtomicBool::new(false);

pub fn note_version(version: u32) -> Option<()> {
    let caller = Some(version).filter(|&version| version >= ASKS_BY_VERSION).and_then(|_| site::caller())?;
    let release = RELEASES.get(caller).or_else(|| {
        let object = Object::holding(caller).filter(|own| !own.file_name().starts_with(b"libcudart"))?;
        Some(RELEASES.add(object.extent, AtomicU32::new(0)))
    });
    release?.fetch_max(version, Relaxed);
    Some(())
}

fn callers_release() -> Option<u32> {
    Some(RELEASES.get(site::caller()?)?.load(Relaxed)).filter(|&release| release < PASSES_ALL_ON)
}

/// The release of the caller's own runtime, if launches that it refuses go unseen.
pub fn hiding_runtime() -> Option<u64> {
    let is_heard = |&release: &u32| release >= LOGS_REFUSALS && IS_LISTENING.load(Relaxed);
    callers_release().filter(|release| !is_heard(release)).map(u64::from)
}

/// A static runtime cannot be wrapped, but that of 12.9 writes its refusals to the driver's log.
pub unsafe fn init_driver(call: &Call) -> u32 {
    let status = call.forward();
    guarded(|| {
        let register = callers_release()
            .filter(|&release| status == 0 && release >= LOGS_REFUSALS)
            .map(|_| Query::find(cuda::library(), c"cuLogsRegisterCallback"));
        if let Some(register) = register.filter(|own| own.exists() && !IS_LISTENING.swap(true, Relaxed)) {
            // SAFETY: the callback has the signature that it takes, and it writes one handle.
            let is_registered = unsafe { register.succeeds([logged as *const () as usize, 0, out(&mut 0_usize)]) };
            IS_LISTENING.store(is_registered, Relaxed);
        }
    });
    status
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
