//! Kernels that are written once against `warpfit.h`, with their launchers.

pub mod selftest;
pub mod workloads;
