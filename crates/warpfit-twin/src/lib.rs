//! Makes a *sliced twin* of a kernel that nobody rewrote: a copy that takes one more argument,
//! `{ u64 offset[3]; u64 grid[3]; }`, and sees the logical `blockIdx` and `gridDim` wherever it
//! reads them. What cannot be made safe is a [`Refusal`].
//!
//! Text in, text out: this crate compiles and launches nothing. Applications reach it through
//! `warpfit`, `warpfit-cuda` or `warpfit-hip`.
//!
//! | The kernel is | Route |
//! |---|---|
//! | PTX | [`ptx::Module`] |
//! | CUDA source | [`cuda::hide_index_ranges`], NVRTC, then [`ptx::Module`] |
//! | HIP source | [`hip::Twin`], then hiprtc |
//!
//! [`halves`] rewrites source for another end: to run CUDA's 32-lane warps on AMD.

#![forbid(unsafe_code)]

pub mod cuda;
pub mod halves;
pub mod hip;
mod lex;
pub mod ptx;
mod refusal;

pub use refusal::Refusal;

/// The most blocks on an axis that any twin can be given: `gridDim` has 32 bits.
pub const MAX_GRID: [u64; 3] = [u32::MAX as u64; 3];
