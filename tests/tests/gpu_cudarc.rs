//! A program and a library that were written for cudarc, on a real GPU.

#![cfg(test)]

use warpfit::cuda::{FitStream, PlanBuilder, cudarc};

mod cudarc_code;
#[path = "../../crates/warpfit/examples/cudarc_port/nvidia.rs"]
mod example;

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_example_gets_its_sums_right() {
    example::main().unwrap();
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn warpfit_works_inside_a_library() {
    cudarc_code::views_and_pinned_memory_copy_the_right_items();
    cudarc_code::a_gpu_gives_its_stream_and_keeps_its_buffers_out_of_graphs();
    cudarc_code::the_tuner_times_the_librarys_launches_and_restores_its_slices();
    let (_, items) = cudarc_code::a_declared_kernel_takes_the_librarys_views();
    assert_eq!(items, Vec::from_iter([0; 28].into_iter().chain(1..=100)));
    assert!(cudarc_code::contract_test().unwrap().untested.is_empty());
}
