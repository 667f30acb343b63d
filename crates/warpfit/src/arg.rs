//! Kernel arguments.

use bytemuck::Pod;

use crate::{Borrowed, Buffer, Gpu};

/// What a kernel can take: a plain value (`bytemuck::Pod`), or for a pointer a [`Buffer`] or the
/// caller's [`Borrowed`] memory.
pub trait Arg: sealed::Bytes {}

impl<T: sealed::Bytes> Arg for T {}

pub(crate) mod sealed {
    pub trait Bytes {
        fn bytes(&self) -> &[u8];

        /// Whether it is memory that is copied and freed on another stream than that of `gpu`.
        fn is_foreign_to(&self, _gpu: &super::Gpu) -> bool {
            false
        }
    }
}

impl<T: Pod> sealed::Bytes for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

impl<T> sealed::Bytes for Buffer<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.address)
    }

    fn is_foreign_to(&self, gpu: &Gpu) -> bool {
        !gpu.owns(self)
    }
}

impl sealed::Bytes for Borrowed<'_> {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.address)
    }

    fn is_foreign_to(&self, gpu: &Gpu) -> bool {
        !std::sync::Arc::ptr_eq(&self.gpu.runtime, &gpu.runtime)
    }
}
