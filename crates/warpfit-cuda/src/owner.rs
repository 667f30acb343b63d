//! The module and the context that a cudarc function belongs to, for which cudarc has no accessor.
//!
//! The driver reuses a function's handle once its module unloads, and has no lasting id. A clone
//! of the function would pin the handle, but also keep the module and the context alive. So this
//! looks inside the function, having checked that it is laid out as expected. If a later cudarc
//! lays it out otherwise, nothing is cached and the context goes unchecked.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, CudaModule, result, sys};
use warpfit_backend::{Error, Result};

use crate::driver::{Driver, During};

/// The position and the value of the word that is not the handle.
#[inline(always)]
fn other_word(function: &CudaFunction) -> Option<(usize, usize)> {
    if size_of::<CudaFunction>() != size_of::<[*const (); 2]>() {
        return None;
    }
    // SAFETY: the sizes are equal, and a handle and an owning pointer leave no padding.
    let [first, second] = unsafe { std::mem::transmute_copy::<_, [*const (); 2]>(function) };
    let is_first = second.addr() == function.cu_function().addr();
    Some(if is_first { (0, first.addr()) } else { (1, second.addr()) })
}

/// Tells the function's module from all others, for as long as a `Weak` of [`module`] exists.
#[inline(always)]
pub(crate) fn module_address(function: &CudaFunction) -> usize {
    other_word(function).map_or(0, |(_, address)| address)
}

pub(crate) fn module(function: &CudaFunction) -> Option<&Arc<CudaModule>> {
    let word = other_word(function)?;
    let handle = function.cu_function();
    let fields = format!("CudaFunction {{ cu_function: {handle:?}, module: CudaModule {{");
    let is_shared_module = format!("{function:?}").starts_with(&fields)
        && std::mem::needs_drop::<CudaFunction>()
        && other_word(&function.clone()) == Some(word);
    // SAFETY: the field is one word that owns a `CudaModule`, shares it with its clones and can go
    // to other threads. That is cudarc's `Arc`, and it is borrowed as long as the function.
    is_shared_module
        .then(|| unsafe { &*ptr::from_ref(function).cast::<Arc<CudaModule>>().add(word.0) })
}

fn context(function: &CudaFunction) -> Option<sys::CUcontext> {
    let fields = format!("{function:?}");
    let (address, _) = fields.split_once("cu_ctx: 0x")?.1.split_once(',')?;
    usize::from_str_radix(address, 16).ok().map(ptr::with_exposed_provenance_mut)
}

/// Refuses a function that `stream_context` cannot launch, and leaves that context current.
pub(crate) fn require(
    stream_context: &CudaContext,
    function: &CudaFunction,
    name: &str,
) -> Result<()> {
    let Some(own) = context(function).filter(|&own| own != stream_context.cu_ctx()) else {
        return Ok(());
    };
    // A green context runs the primary one's modules, so there the driver has the last word.
    // SAFETY: the function keeps its context alive, and the other is borrowed.
    if unsafe { is_green(own)? | is_green(stream_context.cu_ctx())? } {
        return Ok(());
    }
    Err(Error::invalid(format!("`{name}` is loaded in another context than the stream's")))
}

/// # Safety
/// `context` must be alive. It becomes the current one.
unsafe fn is_green(context: sys::CUcontext) -> Result<bool> {
    let (query, mut green) = (Driver::get()?.cuStreamGetGreenCtx, ptr::null_mut());
    // SAFETY: the caller vouches for the context. The null stream stands for the current context,
    // and the query writes one handle.
    unsafe {
        result::ctx::set_current(context).during("cuCtxSetCurrent")?;
        Ok(query.is_some_and(|query| query(ptr::null_mut(), &raw mut green) == 0)
            && !green.is_null())
    }
}
