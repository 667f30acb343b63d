//! Calls as rows of machine words.
//!
//! Every function that is wrapped or called takes only integers, pointers and `dim3`s. On both
//! processors each takes whole words, in order, and the caller clears the stack. So one signature
//! serves all: a function ignores the words beyond its own.

use std::ffi::CStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::hooks::{HOOKS, Hook};
use crate::{objects, state};

type W = usize;

/// As many as the longest function has.
pub type Words = [W; 14];

type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;

/// A call of the program to one of the vendor's functions.
pub struct Call {
    pub hook: &'static Hook,
    pub real: usize,
    pub words: Words,
}

impl Call {
    /// Makes the call, and returns its status.
    #[inline]
    pub fn forward(&self) -> u32 {
        // SAFETY: it is the program's own call.
        unsafe { invoke(self.real, &self.words) as u32 }
    }
}

#[inline]
unsafe fn invoke(function: usize, &[a, b, c, d, e, f, g, h, i, j, k, l, m, n]: &Words) -> W {
    // SAFETY: the caller vouches for the function and its words.
    unsafe {
        std::mem::transmute::<W, Function>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    }
}

/// A function that the library calls on its own account, if the vendor has it.
#[derive(Clone, Copy)]
pub struct Query(Option<usize>);

impl Query {
    pub fn find(library: Option<usize>, name: &CStr) -> Self {
        Self(library.and_then(|library| objects::find(library, name)))
    }

    pub fn exists(self) -> bool {
        self.0.is_some()
    }

    /// # Safety
    /// These are valid arguments for it.
    #[inline]
    pub unsafe fn value<const N: usize>(self, arguments: [W; N]) -> Option<W> {
        let mut words = Words::default();
        words[..N].copy_from_slice(&arguments);
        // SAFETY: the caller's promise.
        self.0.map(|function| unsafe { invoke(function, &words) })
    }

    /// Whether it exists and returns a status of success.
    ///
    /// # Safety
    /// As for [`value`](Self::value).
    #[inline]
    pub unsafe fn succeeds<const N: usize>(self, arguments: [W; N]) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.value(arguments) }.is_some_and(|status| status as u32 == 0)
    }

    /// What it writes through its first argument, for which the two given ones follow.
    ///
    /// # Safety
    /// It writes a `T` there, and the others are valid for it.
    #[inline]
    pub unsafe fn get<T: Default>(self, second: W, third: W) -> Option<T> {
        let mut value = T::default();
        // SAFETY: the caller's promise.
        unsafe { self.succeeds([crate::sys::out(&mut value), second, third]) }.then_some(value)
    }
}

/// Declares a table of [`Query`], by their names.
macro_rules! queries {
    ($table:ident: $($name:ident)+) => {
        #[allow(non_snake_case, reason = "they are the vendor's names")]
        struct $table { $($name: $crate::call::Query,)+ }

        impl $table {
            fn of(library: Option<usize>) -> Self {
                let find = |name| $crate::call::Query::find(library, $crate::hooks::c_name(name));
                Self { $($name: find(concat!(stringify!($name), "\0")),)+ }
            }
        }
    };
}
pub(crate) use queries;

/// Does the library's own work. If that panics, the watching stops and the program goes on.
#[inline]
pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).inspect_err(|_| state::lock().give_up()).ok()
}

/// Each holds a real function, with its hook's number in the top byte.
static SLOTS: [AtomicUsize; 256] = [const { AtomicUsize::new(0) }; 256];
const HOOK_SHIFT: u32 = 56;

#[rustfmt::skip]
unsafe extern "C-unwind" fn wrapper<const ROW: usize, const COLUMN: usize>(
    a: W, b: W, c: W, d: W, e: W, f: W, g: W, h: W, i: W, j: W, k: W, l: W, m: W, n: W,
) -> W {
    let slot = SLOTS[ROW * 16 + COLUMN].load(Relaxed);
    let (hook, real) = (&HOOKS[slot >> HOOK_SHIFT], slot & ((1 << HOOK_SHIFT) - 1));
    let call = Call { hook, real, words: [a, b, c, d, e, f, g, h, i, j, k, l, m, n] };
    // SAFETY: the hook is the one for this function, and the program made the call.
    unsafe { (hook.handle)(&call) as W }
}

macro_rules! wrappers {
    ($($row:literal)+) => { [$(wrappers!(@ $row: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),+] };
    (@ $row:literal: $($column:literal)+) => { [$(wrapper::<$row, $column>),+] };
}

static WRAPPERS: [[Function; 16]; 16] = wrappers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

/// A function that passes its calls to `real` through a hook. A process can hold several runtimes,
/// and a driver several forms of one function, so each has a wrapper of its own.
pub fn wrap(hook: usize, real: usize) -> usize {
    if real == 0 || objects::Object::own().is_some_and(|own| own.extent.contains(&real)) {
        return real;
    }
    let wanted = hook << HOOK_SHIFT | real;
    let takes = |slot: &AtomicUsize| match slot.compare_exchange(0, wanted, Relaxed, Relaxed) {
        Ok(_) => true,
        Err(taken) => taken == wanted,
    };
    let Some(slot) = SLOTS.iter().position(takes) else {
        guarded(|| state::note_unjudged(&HOOKS[hook]));
        return real;
    };
    WRAPPERS.as_flattened()[slot] as usize
}
