//! The four workloads against float64, at awkward shapes. They pass on either vendor's GPU.
//! Tests with `huge` in their names are too large for an emulator.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod gpu_workloads {
    mod adagrad;
    mod bias;
    mod cross_entropy;
    mod gemm;
}
