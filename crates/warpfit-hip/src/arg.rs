//! Kernel arguments.

use bytemuck::Pod;
use warpfit_backend::runtime::RawArg;

use crate::HipSlice;

/// What a builder's `arg` takes: a reference to a plain value (`bytemuck::Pod`) or to a
/// [`HipSlice`]. Pass another binding's device pointer as a `usize`.
pub trait Arg<'a>: sealed::Raw<'a> {}

impl<'a, T: sealed::Raw<'a>> Arg<'a> for T {}

mod sealed {
    pub trait Raw<'a> {
        fn raw(self) -> super::RawArg<'a>;
    }
}

impl<'a, T: Pod> sealed::Raw<'a> for &'a T {
    #[inline]
    fn raw(self) -> RawArg<'a> {
        RawArg::new(self)
    }
}

impl<'a, T> sealed::Raw<'a> for &'a HipSlice<T> {
    #[inline]
    fn raw(self) -> RawArg<'a> {
        RawArg::new(&self.pointer)
    }
}

impl<'a, T> sealed::Raw<'a> for &'a mut HipSlice<T> {
    #[inline]
    fn raw(self) -> RawArg<'a> {
        RawArg::new(&self.pointer)
    }
}
