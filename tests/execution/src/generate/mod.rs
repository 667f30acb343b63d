//! Kernels in the idioms of real ones, and their near misses.

mod builder;
mod direct;
mod idioms;
mod strides;
mod sums;

use crate::source::Kernel;
use builder::Builder;

/// The kernel of a seed.
pub fn kernel(seed: u64) -> Kernel {
    let mut builder = Builder::new(seed);
    match seed % 10 {
        0..=2 => builder.elementwise(),
        3 => builder.volume(),
        4 => builder.rows(),
        5 => builder.chunks(),
        6 | 7 => builder.stride(false),
        _ => builder.stride(true),
    }
    builder.kernel
}
