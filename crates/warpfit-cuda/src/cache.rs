//! Kernel queries by handle, since programs such as candle fetch the function anew for each launch.
//!
//! An entry keeps no module or context alive, so dropping one never calls the driver.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock, Weak};

use cudarc::driver::{CudaContext, CudaFunction, CudaModule};
use foldhash::fast::FixedState;
use warpfit_backend::{Result, passed};

use crate::function::Queried;
use crate::owner;

/// A program that keeps compiling must not fill it for ever.
const CAPACITY: usize = 4096;

/// A function's handle, its module's address and the stream's context.
pub(crate) type Key = [u64; 3];

struct Entry {
    queried: Arc<Queried>,
    /// No other module can get the address in the key while this exists.
    _module: Weak<CudaModule>,
}

static CACHE: RwLock<HashMap<Key, Entry, FixedState>> =
    RwLock::new(HashMap::with_hasher(FixedState::with_seed(0)));

#[inline(always)]
pub(crate) fn key(context: &CudaContext, function: &CudaFunction) -> Key {
    let module = owner::module_address(function);
    [function.cu_function().addr() as u64, module as u64, context.cu_ctx().addr() as u64]
}

/// Calls `then` with the function's facts, which are queried the first time, and with whether
/// its [`key`] will mean no other function until the cache is cleared.
#[inline]
pub(crate) fn with_queried<T>(
    context: &CudaContext,
    function: &CudaFunction,
    then: impl FnOnce(&Queried, bool) -> Result<T>,
) -> Result<T> {
    let key = key(context, function);
    if let Some(entry) = CACHE.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
        return then(&entry.queried, true);
    }
    let (queried, is_kept) = insert(key, context, function)?;
    then(&queried, is_kept)
}

#[cold]
fn insert(
    key: Key,
    context: &CudaContext,
    function: &CudaFunction,
) -> Result<(Arc<Queried>, bool)> {
    // SAFETY: only `with_queried` lends it out, while it borrows the function and the context of
    // this key.
    let queried = Arc::new(unsafe { Queried::unowned(context, function) }?);
    let Some(module) = owner::module(function) else { return Ok((queried, false)) };
    if CACHE.read().unwrap_or_else(PoisonError::into_inner).len() >= CAPACITY {
        clear_cache();
    }
    let entry = Entry { queried: queried.clone(), _module: Arc::downgrade(module) };
    CACHE.write().unwrap_or_else(PoisonError::into_inner).insert(key, entry);
    Ok((queried, true))
}

/// Forgets the kernels that [`fit_builder`](crate::FitStream::fit_builder) and
/// [`fit_config`](crate::FitStream::fit_config) have seen. Call it after changing a function's
/// attributes yourself.
pub fn clear_cache() {
    let mut entries = CACHE.write().unwrap_or_else(PoisonError::into_inner);
    // First, because a module's address can be reused as soon as its entries are gone.
    passed::forget_all();
    entries.clear();
}
