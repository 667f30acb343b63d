//! Memory that slices, views and graphs share, and that the last of them frees.

use std::alloc::Layout;
use std::ffi::c_uint;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::capture::{self, lock};
use crate::order::{Access, Uses};
use crate::sys::{Handle, call};
use crate::{Error, HipContext, HipModule, HipStream, Result};

/// What a block is given back to.
#[derive(Clone)]
pub(crate) enum Home {
    /// The GPU, once all its work is done.
    Device,
    /// HIP's pool, in the order of this stream and with no wait.
    Pool(HipStream),
    /// The host, whose pages it pins.
    Host,
    /// Nothing: these are the variables of a module.
    Module { _loaded: HipModule },
}

pub struct Block {
    pub(crate) pointer: Handle,
    pub(crate) context: HipContext,
    pub(crate) uses: Mutex<Uses>,
    home: Home,
    is_leaked: AtomicBool,
}

/// The bytes of `len` items. HIP rounds a size up, which would wrap near the top of the range.
pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    let layout = Layout::array::<T>(len);
    Ok(layout.map_err(|_| Error::invalid(format!("{len} items do not fit in memory")))?.size())
}

impl Block {
    /// # Safety
    /// `pointer` must be null, or be the caller's to give back to `home`.
    pub(crate) unsafe fn new(context: &HipContext, pointer: Handle, home: Home) -> Arc<Self> {
        let uses = if matches!(home, Home::Host) { Uses::marked() } else { Uses::default() };
        let (context, uses, is_leaked) = (context.clone(), uses.into(), false.into());
        Arc::new(Self { pointer, context, uses, home, is_leaked })
    }

    /// Device memory for the later work of `stream`, not initialised. It clears `has_pool` if only
    /// the pool fails, as that of HIP 7 does on a GPU with no virtual memory.
    pub(crate) fn on_device(
        stream: &HipStream,
        bytes: usize,
        has_pool: &AtomicBool,
    ) -> Result<Arc<Self>> {
        let (queue, mut pointer) = (stream.queue()?, Handle::NULL);
        // The pool would make the allocation a node of the graph, with no memory until that runs.
        let tries_pool = has_pool.load(Ordering::Relaxed) && bytes > 0 && !queue.is_captured()?;
        // SAFETY: it writes one pointer.
        let is_pooled = tries_pool
            && unsafe { call!(&queue.hip, hipMallocAsync(&mut pointer.0, bytes, stream.as_raw())) }
                .is_ok();
        if !is_pooled && bytes > 0 {
            // SAFETY: as above.
            unsafe { call!(&queue.hip, hipMalloc(&mut pointer.0, bytes)) }?;
            if tries_pool {
                log::warn!(
                    "HIP's memory pool fails on this GPU, so each free will wait for all work"
                );
                has_pool.store(false, Ordering::Relaxed);
            }
        }
        let home = if is_pooled { Home::Pool(stream.clone()) } else { Home::Device };
        // SAFETY: that is where the pointer came from.
        let block = unsafe { Self::new(stream.context(), pointer, home) };
        let begun = if is_pooled { queue.begin_use(&block, Access::Write, true) } else { Ok(()) };
        // An error drops the block, which must not happen under the queue.
        drop(queue);
        begun.map(|()| block)
    }

    /// Pinned host memory, not initialised.
    pub(crate) fn pinned(context: &HipContext, bytes: usize, flags: c_uint) -> Result<Arc<Self>> {
        let (stream, mut pointer) = (context.default_stream(), Handle::NULL);
        // SAFETY: it writes one pointer, which `hipHostFree` takes back.
        unsafe {
            if bytes > 0 {
                call!(&stream.queue()?.hip, hipHostMalloc(&mut pointer.0, bytes, flags))?;
            }
            Ok(Self::new(context, pointer, Home::Host))
        }
    }

    pub(crate) fn is_pinned(&self) -> bool {
        matches!(self.home, Home::Host)
    }

    /// Whether its free waits for the work of other GPUs too.
    pub(crate) fn is_pooled(&self) -> bool {
        matches!(self.home, Home::Pool(_))
    }

    pub(crate) fn leak(&self) {
        self.is_leaked.store(true, Ordering::Relaxed);
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.pointer.0.is_null() || *self.is_leaked.get_mut() {
            return;
        }
        let (pointer, context, home) = (self.pointer, self.context.clone(), self.home.clone());
        let mut uses = std::mem::take(&mut *lock(&self.uses));
        capture::outside(move || {
            let pointer = &pointer;
            // SAFETY: we own the allocation, and each way frees it after the work that may use it.
            context.release(|hip| unsafe {
                match &home {
                    Home::Pool(stream) => {
                        uses.precede(hip, stream)?;
                        call!(hip, hipFreeAsync(pointer.0, stream.as_raw()))
                    }
                    Home::Device => call!(hip, hipFree(pointer.0)),
                    Home::Host => call!(hip, hipHostFree(pointer.0)),
                    Home::Module { .. } => Ok(()),
                }
            });
        });
    }
}

impl std::fmt::Debug for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Block").field(&self.pointer.0).finish()
    }
}
