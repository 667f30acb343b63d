//! A program and a library that were written for cudarc, on a real GPU.

#![cfg(test)]

use warpfit::cuda::{FitStream, PlanBuilder, cudarc};
use warpfit::{Contract, Gpu, Request, Source};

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

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_dependent_launch_starts_early_and_sees_the_result() {
    let source = r#"
        extern "C" __global__ void produce(volatile int* x) {
            asm volatile("griddepcontrol.launch_dependents;");
            for (const long long start = clock64(); clock64() - start < 200000000;) {}
            x[0] = 7;
        }
        extern "C" __global__ void consume(volatile int* x) {
            x[1] = x[0];
            asm volatile("griddepcontrol.wait;" ::: "memory");
            x[2] = x[0];
        }"#;
    let gpu = Gpu::open(0).unwrap();
    let module = gpu.compile(&Source::new("pair.cu", source)).unwrap();
    let [produce, consume] =
        ["produce", "consume"].map(|name| module.declare(name, Contract::new()).unwrap());
    for (consume, expected) in
        [(consume.clone(), [7, 7, 7]), (consume.dependent_launch(), [7, 0, 7])]
    {
        let x = gpu.zeros::<i32>(3).unwrap();
        for kernel in [&produce, &consume] {
            // SAFETY: each takes a pointer to three integers.
            unsafe { gpu.launch(kernel, Request::for_grid(1).block(1), &[&x]) }.unwrap();
        }
        assert_eq!(x.to_vec().unwrap(), expected);
    }
}
