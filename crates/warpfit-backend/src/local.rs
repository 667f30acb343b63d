//! Reads a thread's own value without a closure, out of which a plan would have to be copied.

use std::cell::{Ref, RefCell};
use std::thread::LocalKey;

/// This thread's value, unless it is being changed, or the thread is ending.
///
/// # Safety
/// The caller must drop the result before it returns.
#[inline(always)]
pub unsafe fn borrow<'a, T>(key: &'static LocalKey<RefCell<T>>) -> Option<Ref<'a, T>> {
    let cell = key.try_with(std::ptr::from_ref).ok()?;
    // SAFETY: the value is alive, and its thread cannot come to destroy it while the caller runs.
    unsafe { &*cell }.try_borrow().ok()
}
