//! A program and a library that were written for cudarc, through NVRTC onto the pretend driver.

#![cfg(test)]
#![cfg(target_os = "linux")]

use warpfit::Gpu;
use warpfit::cuda::{FitStream, PlanBuilder, cudarc};
use warpfit::testing::ContractError;
use warpfit_tests::pretend::{self, take_launches};

mod cudarc_code;
#[path = "../../crates/warpfit/examples/cudarc_port/nvidia.rs"]
mod example;

#[test]
#[ignore = "needs NVRTC"]
fn the_example_launches_its_graph_twice() {
    pretend::on(|| {
        // No kernel is executed.
        assert_eq!(example::main().unwrap_err().to_string(), "94 of 94 sums are wrong");
        let launches = take_launches();
        assert_eq!(launches.len(), 2);
        for launch in launches {
            assert_eq!((launch.grid, launch.block, launch.status), ([3, 1, 1], [1024, 1, 1], 0));
            let input = [&3000_u64.to_ne_bytes()[..], &2_f32.to_ne_bytes()].concat();
            assert_eq!((&launch.arguments[2][..12], &launch.arguments[3][..]), (&*input, &[1][..]));
        }
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn warpfit_works_inside_a_library() {
    pretend::on(|| {
        let (address, _) = cudarc_code::a_declared_kernel_takes_the_librarys_views();
        let arguments = [address, 100].map(|word| word.to_ne_bytes().to_vec()).to_vec();
        let seen = take_launches().into_iter().map(|launch| (launch.dependent, launch.arguments));
        assert_eq!(Vec::from_iter(seen), [(true, arguments.clone()), (true, arguments)]);

        assert!(matches!(cudarc_code::contract_test(), Err(ContractError::NothingTested(_))));
        assert!(take_launches().iter().any(|launch| launch.grid == [7, 1, 1]));

        cudarc_code::views_and_pinned_memory_copy_the_right_items();
        cudarc_code::a_gpu_gives_its_stream_and_keeps_its_buffers_out_of_graphs();
        cudarc_code::the_tuner_times_the_librarys_launches_and_restores_its_slices();
    });
}

#[test]
#[ignore = "needs NVRTC"]
fn a_slice_that_cudarc_would_not_order_is_refused() {
    pretend::on(|| {
        let (stream, _) = cudarc_code::library();
        let slice = stream.alloc_zeros::<u8>(1).unwrap();
        let other = Gpu::open(0).unwrap();
        assert!(
            other.borrow_slice(&slice).unwrap_err().to_string().contains("another `CudaContext`")
        );
        assert!(other.stream::<warpfit::hip::HipStream>().is_err());
        Gpu::on_stream(&stream.fork().unwrap()).unwrap().borrow_slice(&slice).unwrap();
    });
}
