//! The types that can go to the GPU.

/// A value whose bytes a kernel can take, as an argument or in memory.
///
/// # Safety
/// It must be laid out as the kernel's type is, as by `#[repr(C)]`, and a copy of its bytes must
/// be a valid value.
pub unsafe trait DeviceRepr {}

/// A type of which zeroed memory holds a value.
///
/// # Safety
/// That must be so.
pub unsafe trait ValidAsZeroBits {}

macro_rules! plain {
    ($($type:ty),+) => {$(
        // SAFETY: it is one number, as in C.
        unsafe impl DeviceRepr for $type {}
        // SAFETY: that number can be zero.
        unsafe impl ValidAsZeroBits for $type {}
    )+};
}

plain!(bool, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
plain!(half::f16, half::bf16, f32, f64);
#[cfg(feature = "f8")]
plain!(float8::F8E4M3, float8::F8E5M2);

// SAFETY: an array is its items and nothing else.
unsafe impl<T: DeviceRepr, const N: usize> DeviceRepr for [T; N] {}
// SAFETY: as above.
unsafe impl<T: ValidAsZeroBits, const N: usize> ValidAsZeroBits for [T; N] {}
