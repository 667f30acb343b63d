//! Kernel queries by handle, since programs such as candle fetch the function anew for each launch.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use cudarc::driver::{CudaContext, CudaFunction};
use foldhash::fast::FixedState;
use warpfit_backend::Result;

use crate::function::Queried;

/// An entry keeps its module loaded, so a program that keeps compiling must not fill it for ever.
const CAPACITY: usize = 4096;

/// A function's handle, and its context's.
pub(crate) type Key = (usize, usize);

type Entries = HashMap<Key, Arc<Queried>, FixedState>;

static CACHE: RwLock<Entries> = RwLock::new(HashMap::with_hasher(FixedState::with_seed(0)));

static GENERATION: AtomicU64 = AtomicU64::new(1);

/// Changes whenever the cache lets go of its functions, before their handles can be reused.
#[inline(always)]
pub(crate) fn generation() -> u64 {
    GENERATION.load(Ordering::Acquire)
}

#[inline(always)]
pub(crate) fn key(context: &CudaContext, function: &CudaFunction) -> Key {
    (function.cu_function().addr(), context.cu_ctx().addr())
}

/// Calls `then` with the function's facts, which are queried the first time.
#[inline]
pub(crate) fn with_queried<T>(
    context: &Arc<CudaContext>,
    function: &CudaFunction,
    then: impl FnOnce(&Queried) -> Result<T>,
) -> Result<T> {
    let key = key(context, function);
    if let Some(queried) = CACHE.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
        return then(queried);
    }
    then(&*insert(key, context, function)?)
}

#[cold]
fn insert(key: Key, context: &Arc<CudaContext>, function: &CudaFunction) -> Result<Arc<Queried>> {
    let queried = Arc::new(Queried::new(context, function)?);
    if CACHE.read().unwrap_or_else(PoisonError::into_inner).len() >= CAPACITY {
        clear_cache();
    }
    CACHE.write().unwrap_or_else(PoisonError::into_inner).insert(key, queried.clone());
    Ok(queried)
}

/// Forgets the kernels that [`fit_builder`](crate::FitStream::fit_builder) and
/// [`fit_config`](crate::FitStream::fit_config) have seen.
///
/// The cache keeps their modules and contexts alive, because a handle is reused once its module
/// unloads. Call this to let them go, or after changing a function's attributes yourself.
pub fn clear_cache() {
    // Unloading waits for the GPU, so it happens after the lock is released.
    let entries = std::mem::take(&mut *CACHE.write().unwrap_or_else(PoisonError::into_inner));
    GENERATION.fetch_add(1, Ordering::AcqRel);
    drop(entries);
}
