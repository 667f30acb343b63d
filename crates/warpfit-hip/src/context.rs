//! Finds AMD GPUs, and makes one current for a call.

use std::ffi::c_int;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use warpfit_backend::hooks;
use warpfit_core::{Device, LaunchPlanner};

use crate::sys::{Hip, abi, call};
use crate::{Error, Result};

/// One AMD GPU, or one partition of it. It is the device that HIP's other bindings use under the
/// same ordinal, and no call leaves the thread's current device changed.
#[derive(Clone)]
pub struct HipContext(Arc<Inner>);

struct Inner {
    hip: &'static Hip,
    ordinal: c_int,
    target: String,
    planner: LaunchPlanner,
}

/// The number of AMD GPUs.
///
/// # Errors
/// [`Error::Unavailable`] without a runtime or a GPU.
pub fn device_count() -> Result<usize> {
    let (hip, mut count) = (Hip::get()?, 0);
    // SAFETY: it writes one integer.
    match unsafe { call!(hip, hipGetDeviceCount(&mut count)) } {
        Err(Error::Driver { code: abi::NO_DEVICE, .. }) => {
            let (major, minor) = hip.version;
            Err(Error::Unavailable(format!(
                "HIP {major}.{minor} finds no GPU; it needs the amdgpu driver and access to /dev/kfd"
            )))
        }
        result => result.map(|()| usize::try_from(count).unwrap_or(0)),
    }
}

/// The GPU with this ordinal, which is queried once.
///
/// # Errors
/// There is no runtime, or no such GPU.
pub fn context(ordinal: usize) -> Result<HipContext> {
    static CONTEXTS: Mutex<Vec<HipContext>> = Mutex::new(Vec::new());
    let mut contexts = CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(context) = contexts.iter().find(|context| context.ordinal() == ordinal) {
        return Ok(context.clone());
    }
    let (hip, count) = (Hip::get()?, device_count()?);
    let ordinal = c_int::try_from(ordinal).ok().filter(|_| ordinal < count).ok_or_else(|| {
        Error::Unavailable(format!("there is no AMD GPU {ordinal}: HIP has {count}"))
    })?;
    let reported = crate::query::reported(hip, ordinal)?;
    let planner = hooks::planner(reported.device()?)?;
    let context = HipContext(Arc::new(Inner { hip, ordinal, target: reported.target, planner }));
    contexts.push(context.clone());
    Ok(context)
}

/// The limits of the context's GPU, with HIP's quirks corrected.
///
/// # Errors
/// None today: it returns a `Result` as the CUDA backend's does.
pub fn device(context: &HipContext) -> Result<Device> {
    Ok(context.planner().device().clone())
}

impl HipContext {
    /// HIP's number for the GPU.
    #[inline]
    pub fn ordinal(&self) -> usize {
        self.0.ordinal.unsigned_abs() as usize
    }

    #[inline]
    pub(crate) fn planner(&self) -> &LaunchPlanner {
        &self.0.planner
    }

    /// The target id, such as `gfx942:sramecc+:xnack-`.
    pub(crate) fn target(&self) -> &str {
        &self.0.target
    }

    /// Makes this the thread's current device until the result is dropped.
    #[inline]
    pub(crate) fn bind(&self) -> Result<Bound> {
        let (hip, own, mut current) = (self.0.hip, self.0.ordinal, 0);
        // SAFETY: it writes one integer.
        unsafe { call!(hip, hipGetDevice(&mut current)) }?;
        if current != own {
            // SAFETY: it takes any number.
            unsafe { call!(hip, hipSetDevice(own)) }?;
        }
        Ok(Bound { hip, restore: (current != own).then_some(current) })
    }

    /// Refuses `what` unless it is on this GPU, which HIP 6 does not check.
    #[inline]
    pub(crate) fn require(&self, what: &str, ordinal: usize) -> Result<()> {
        if ordinal == self.ordinal() {
            return Ok(());
        }
        Err(Error::invalid(format!("{what} is on AMD GPU {ordinal}, not {}", self.ordinal())))
    }

    /// Frees something from a `Drop`, which can only log a failure.
    pub(crate) fn release(&self, free: impl FnOnce(&Hip) -> Result<()>) {
        if let Err(error) = self.bind().and_then(|hip| free(&hip)) {
            log::warn!("{error}");
        }
    }
}

impl fmt::Debug for HipContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.planner().device().name();
        f.debug_tuple("HipContext").field(&self.ordinal()).field(&name).finish()
    }
}

/// HIP, with a context's device current.
pub(crate) struct Bound {
    hip: &'static Hip,
    restore: Option<c_int>,
}

impl Deref for Bound {
    type Target = Hip;

    #[inline]
    fn deref(&self) -> &Hip {
        self.hip
    }
}

impl Drop for Bound {
    #[inline]
    fn drop(&mut self) {
        if let Some(device) = self.restore {
            // SAFETY: it takes any number, and this one was current a moment ago.
            unsafe { (self.hip.api.hipSetDevice)(device) };
        }
    }
}
