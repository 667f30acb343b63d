//! Four kernels whose launches have failed in well-known projects, each written once for both
//! vendors and launched through the planner. They are proof and examples, not a tensor library.
//!
//! Matrices are dense and row-major. Each `run` checks its buffers, enqueues the work and returns
//! the plan that it executed.

mod adagrad;
mod bias;
mod cross_entropy;
mod gemm;
mod tuning;

pub use adagrad::SparseAdagrad;
pub use bias::BiasGradient;
pub use cross_entropy::CrossEntropy;
pub use gemm::{GemmShape, GemmVariant, GroupedGemm};
pub use half::bf16;

use warpfit::{Buffer, Contract, Error, Gpu, IndexWidth, InvalidInput, Lanes, Result};

/// The bfloat16 values in the 16 bytes that a thread moves at once.
const BF16_PER_CHUNK: u64 = 8;
const CHUNK_BYTES: u64 = 16;

/// What holds for all four kernels.
const PORTABLE: Contract = Contract::new().index_width(IndexWidth::U64).lanes(Lanes::Any);

fn invalid(message: String) -> Error {
    InvalidInput::new(message).into()
}

/// Refuses a buffer that is another GPU's, or that does not hold exactly `shape`.
fn expect_shape<T: bytemuck::Pod>(
    gpu: &Gpu,
    name: &str,
    buffer: &Buffer<T>,
    shape: &[usize],
) -> Result<()> {
    if !gpu.owns(buffer) {
        return Err(invalid(format!("`{name}` belongs to another `Gpu` than the workload")));
    }
    let wanted = shape.iter().fold(1_usize, |len, &axis| len.saturating_mul(axis));
    if buffer.len() != wanted {
        let len = buffer.len();
        return Err(invalid(format!("`{name}` has {len} values, but its shape is {shape:?}")));
    }
    Ok(())
}

/// A length along one row, which the kernels count in 32 bits, with room for a last stride.
fn row_length(name: &str, len: usize) -> Result<u32> {
    const LONGEST: u32 = 1 << 30;
    let fits = u32::try_from(len).ok().filter(|&len| len <= LONGEST);
    fits.ok_or_else(|| invalid(format!("`{name}` is {len}, but may be at most {LONGEST}")))
}
