//! Readers of compiled GPU kernels, Triton caches and profiler traces.
//!
//! This crate is internal to warpfit and makes no promise of a stable interface. It reports what a
//! file states and knows no launch rule. Every reader treats its input as untrusted: a damaged
//! file gives an [`Error`], and [`limits`] bounds the work that a small file can cause.

#![forbid(unsafe_code)]

#[cfg(feature = "input")]
mod advice;
#[cfg(feature = "amd")]
pub mod amd;
#[cfg(feature = "binary")]
pub mod binary;
#[cfg(feature = "amd")]
mod bytes;
#[cfg(feature = "binary")]
pub mod code;
mod error;
#[cfg(feature = "amd")]
mod extent;
#[cfg(feature = "input")]
pub mod input;
pub mod limits;
#[cfg(feature = "text")]
pub mod text;
#[cfg(feature = "input")]
pub mod trace;
#[cfg(feature = "input")]
pub mod triton;
#[cfg(feature = "amd")]
mod unpack;

pub use error::{Error, Result};
