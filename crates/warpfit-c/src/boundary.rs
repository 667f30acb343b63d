//! What crosses the boundary: growing structs, strings, and no panic.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::{ptr, slice};

use warpfit_backend::{Error, Result};
use warpfit_core::InvalidInput;

use crate::abi::{self, Text};
use crate::report::Draft;

/// No struct will grow to this, so a larger size was never set.
const LARGEST_SIZE: usize = 4096;

/// A struct that callers of other releases see shorter or longer.
///
/// # Safety
/// It starts with its size as a `usize`, and any bytes are a value of it.
pub unsafe trait Growable: Sized {
    const NAME: &str;
    const FIRST_SIZE: usize;
}

#[cold]
pub fn null(what: &str) -> Error {
    Error::invalid(format!("{what} is NULL"))
}

/// The size that the caller's struct states.
#[inline]
pub unsafe fn stated_size<T: Growable>(theirs: *const T) -> Result<usize> {
    if theirs.is_null() {
        return Err(null(&format!("the {}", T::NAME)));
    }
    // SAFETY: every release of the struct starts with its size.
    let size = unsafe { theirs.cast::<usize>().read_unaligned() };
    if (T::FIRST_SIZE..=LARGEST_SIZE).contains(&size) && size.is_multiple_of(align_of::<T>()) {
        return Ok(size);
    }
    Err(Error::invalid(format!("the size of the {} is {size}: set it to its sizeof", T::NAME)))
}

/// The caller's struct as ours. What an older caller lacks is zero. What a newer one states and we
/// do not know is an error, because to ignore it could make a wrong plan.
#[inline]
pub unsafe fn read<T: Growable>(theirs: *const T) -> Result<T> {
    // SAFETY: the caller's struct has the size that it states, and any bytes are a `T`.
    unsafe {
        let size = stated_size(theirs)?;
        if size == size_of::<T>() {
            return Ok(theirs.read_unaligned());
        }
        let bytes = slice::from_raw_parts(theirs.cast::<u8>(), size);
        let (known, rest) = bytes.split_at(size.min(size_of::<T>()));
        if rest.iter().any(|&byte| byte != 0) {
            return Err(too_new(T::NAME));
        }
        let mut ours = MaybeUninit::<T>::zeroed();
        ptr::copy_nonoverlapping(known.as_ptr(), ours.as_mut_ptr().cast(), known.len());
        Ok(ours.assume_init())
    }
}

#[cold]
fn too_new(name: &str) -> Error {
    let version = env!("CARGO_PKG_VERSION");
    Error::invalid(format!("the {name} states something that warpfit {version} does not know"))
}

/// Tests the bits of a struct's `stated`, once it is sure that all of them are `known`.
#[inline]
pub fn stated<T: Growable>(bits: u64, known: u64) -> Result<impl Fn(u64) -> bool> {
    if bits & !known == 0 { Ok(move |bit| bits & bit != 0) } else { Err(too_new(T::NAME)) }
}

/// Fills the caller's struct, but for its size. What we lack becomes zero.
#[inline]
pub unsafe fn write<T: Growable>(theirs: *mut T, ours: &T) -> Result<()> {
    // SAFETY: the caller's struct has the size that it states, and neither range passes its end.
    unsafe {
        let size = stated_size(theirs)?;
        if size == size_of::<T>() {
            theirs.write_unaligned(ptr::read(ours));
        } else {
            let known = size.min(size_of::<T>());
            ptr::copy_nonoverlapping(ptr::from_ref(ours).cast::<u8>(), theirs.cast(), known);
            theirs.cast::<u8>().add(known).write_bytes(0, size - known);
        }
        theirs.cast::<usize>().write_unaligned(size);
    }
    Ok(())
}

#[inline]
pub unsafe fn optional_text<'a>(text: Text, what: &str) -> Result<Option<&'a str>> {
    if text.is_null() {
        return Ok(None);
    }
    // SAFETY: it is a C string that outlives the call.
    let text = unsafe { CStr::from_ptr(text) }.to_str();
    text.map(Some).map_err(|_| Error::invalid(format!("{what} is not UTF-8")))
}

pub unsafe fn text<'a>(text: Text, what: &str) -> Result<&'a str> {
    // SAFETY: the caller's promise is the same.
    unsafe { optional_text(text, what) }?.ok_or_else(|| null(what))
}

/// A keyword of the core. So one that the core gains needs no change here.
#[inline]
pub unsafe fn keyword<T: FromStr<Err = InvalidInput>>(word: Text) -> Result<Option<T>> {
    // SAFETY: the caller's promise is the same.
    Ok(unsafe { optional_text(word, "a keyword") }?.map(str::parse).transpose()?)
}

/// Runs the body of an exported function. An error or a panic gives `failed` and a report.
#[inline]
pub unsafe fn guard<T>(
    report: *mut *mut abi::Report,
    failed: T,
    body: impl FnOnce(Option<&mut Draft>) -> Result<T>,
) -> T {
    let mut draft = (!report.is_null()).then(Draft::default);
    let result = catch_unwind(AssertUnwindSafe(|| body(draft.as_mut())));
    let result = result.unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str);
        let cause = cause.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::invalid(format!("a fault in warpfit: {cause}")))
    });
    if let Some(mut draft) = draft {
        if let Err(error) = &result {
            draft.line(error);
        }
        // SAFETY: it is not null, so it points to a pointer.
        unsafe { report.write_unaligned(draft.publish()) };
    }
    result.unwrap_or(failed)
}

/// Frees what `Box::into_raw` gave to the caller.
pub unsafe fn free<T>(owned: *mut T) {
    if !owned.is_null() {
        // SAFETY: the caller gives it back once.
        drop(unsafe { Box::from_raw(owned) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A struct of some later release: the first had no `added`.
    #[repr(C)]
    #[derive(Debug, PartialEq)]
    struct Grown {
        size: usize,
        first: u64,
        added: u64,
    }

    // SAFETY: it starts with its size, and has only integers.
    unsafe impl Growable for Grown {
        const NAME: &str = "grown";
        const FIRST_SIZE: usize = 16;
    }

    #[test]
    fn older_and_newer_callers_are_read_and_written_within_their_size() {
        let ours = Grown { size: 24, first: 7, added: 8 };
        let (mut older, mut newer) = ([16_u64, 5, 99], [32_u64, 5, 6, 1]);
        // SAFETY: each array is as long as its first word says.
        unsafe {
            let read = |words: &[u64]| read::<Grown>(words.as_ptr().cast());
            assert_eq!(read(&older).unwrap(), Grown { size: 16, first: 5, added: 0 });
            assert_eq!(read(&[32, 5, 6, 0]).unwrap().added, 6);
            assert!(read(&newer).unwrap_err().to_string().contains("does not know"));
            write(older.as_mut_ptr().cast(), &ours).unwrap();
            write(newer.as_mut_ptr().cast(), &ours).unwrap();
        }
        assert_eq!((older, newer), ([16, 7, 99], [32, 7, 8, 0]));
    }

    #[test]
    fn a_panic_becomes_a_report() {
        let mut report = ptr::null_mut();
        // SAFETY: the report is read before it is freed.
        unsafe {
            assert_eq!(guard(&raw mut report, -4, |_| panic!("out of {}", "order")), -4);
            assert_eq!(text((*report).text, "").unwrap(), "a fault in warpfit: out of order");
            crate::report::warpfit_report_free(report);
        }
    }
}
