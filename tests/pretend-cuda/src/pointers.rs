//! The caller's pointers. Only a C caller can make one, and it vouches for it as cuda.h demands.

use std::ffi::{CStr, c_char};

use crate::status::{INVALID_VALUE, Result, require};

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub fn set(&self, value: T) -> Result {
        self.fill(&[value])
    }

    pub fn fill(&self, values: &[T]) -> Result {
        require(!self.0.is_null(), INVALID_VALUE)?;
        // SAFETY: the caller has made room for the call's results.
        unsafe { self.0.copy_from(values.as_ptr(), values.len()) };
        Ok(())
    }
}

/// Values to read.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> In<T> {
    pub fn values(&self, count: usize) -> Result<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        require(!self.0.is_null(), INVALID_VALUE)?;
        // SAFETY: the caller has passed as many values as the call takes.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }

    pub fn value(&self) -> Result<&T> {
        Ok(&self.values(1)?[0])
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }
}

/// Bytes up to a NUL.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Result<&[u8]> {
        require(!self.0.is_null(), INVALID_VALUE)?;
        // SAFETY: a string ends in NUL, and so does the start of a cubin or a fatbin.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}
