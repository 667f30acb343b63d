//! The CUDA backend's queries and launches, as the pretend driver sees them.

#![cfg(test)]
#![cfg(target_os = "linux")]

use std::sync::Arc;

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use warpfit::{Axis, BlockRule, Contract, Device, Error, Gpu, Request, Rule, SliceArg};
use warpfit_tests::allocations::{self, Counting};
use warpfit_tests::pretend::{self, ptx, take_launches};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A kernel that takes one `u64`.
fn kernel(directives: &str, body: &str) -> (Arc<CudaStream>, CudaFunction) {
    let context = warpfit::cuda::context(0).unwrap();
    let module = warpfit::cuda::load(&context, ptx("k", &["u64"], directives, body).as_bytes());
    (context.new_stream().unwrap(), module.unwrap().load_function("k").unwrap())
}

fn config(blocks: u32, threads: u32, shared_mem_bytes: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes }
}

#[test]
fn the_queries_give_the_catalogues_h200_and_the_kernels_facts() {
    pretend::on(|| {
        let (stream, function) =
            kernel(".maxntid 96, 2 .maxnreg 40 .reqnctapercluster 2", ".shared .f32 tile[256];");
        let device = warpfit::cuda::device(stream.context()).unwrap();
        assert_eq!(device.limits(), Device::named("h200").unwrap().limits());
        let declared = stream.declare(&function, Contract::new()).unwrap();
        let facts = declared.kernels().next().unwrap().facts();
        assert_eq!((declared.name(), facts.required_cluster), ("k", Some(2.into())));
        assert_eq!(
            [facts.max_threads, facts.registers, facts.static_smem],
            [192, 40, 1024].map(Some)
        );
    });
}

#[test]
fn a_checked_launch_opts_in_and_a_refused_one_never_reaches_the_driver() {
    pretend::on(|| {
        let (stream, function) = kernel(".maxnreg 128", ".shared .b8 fixed[4096];");
        // SAFETY: the kernel takes one `u64`.
        let launch = |config| unsafe { stream.fit_builder(&function).arg(&7_u64).launch(config) };
        let most = 232_448 - 4096;
        for smem in [0, 48 * 1024, most, 4] {
            launch(config(3, 512, smem)).unwrap();
            let [seen] = &take_launches()[..] else { panic!("not one launch") };
            assert_eq!((seen.grid, seen.block, seen.smem), ([3, 1, 1], [512, 1, 1], smem));
            assert_eq!(seen.arguments, [7_u64.to_le_bytes()]);
        }
        for (config, rule) in [
            (config(3, 512, most + 1), Rule::SharedMemory),
            (config(1 << 31, 512, 0), Rule::GridDim),
            (config(0, 512, 0), Rule::EmptyGrid),
            (config(3, 2048, 0), Rule::ThreadsPerBlock),
        ] {
            assert!(launch(config).unwrap_err().report().unwrap().breaks(rule), "{rule}");
        }
        assert_eq!(take_launches(), []);
    });
}

#[test]
fn a_warm_checked_launch_allocates_no_more_than_cudarcs() {
    pretend::on(|| {
        let (stream, function) = kernel("", "");
        // SAFETY: the kernel takes one `u64`.
        let (checked, raw) = unsafe {
            (
                |config| drop(stream.fit_builder(&function).arg(&7_u64).launch(config).unwrap()),
                |config| drop(stream.launch_builder(&function).arg(&7_u64).launch(config).unwrap()),
            )
        };
        // Smaller, larger, and with another block.
        let (first, others) =
            (config(8, 64, 0), [config(4, 64, 0), config(9, 64, 0), config(4, 128, 0)]);
        // Proving a range of sizes allocates, once for a module. The cache does not hold the proofs.
        [first].into_iter().chain(others).for_each(checked);
        warpfit::cuda::clear_cache();
        checked(first);
        for config in others {
            assert_eq!(
                allocations::during(|| checked(config)),
                allocations::during(|| raw(config))
            );
        }
    });
}

#[test]
fn a_cooperative_grid_is_capped_and_keeps_its_cluster() {
    pretend::on(|| {
        let (stream, function) = kernel(".maxnreg 64", "");
        let contract = Contract::new().stride(Axis::X).cooperative();
        let declared = stream.declare(&function, contract).unwrap();
        let request = Request::for_grid(100_000).block(256);
        for request in [request, request.cluster(4)] {
            // SAFETY: the kernel takes one `u64`.
            unsafe { stream.plan_builder(&declared).arg(&0_u64).launch(request) }.unwrap();
        }
        let seen =
            take_launches().into_iter().map(|seen| (seen.grid[0], seen.cluster, seen.cooperative));
        assert_eq!(Vec::from_iter(seen), [(528, None, true), (528, Some([4, 1, 1]), true)]);
    });
}

#[test]
fn each_gpu_copies_and_launches_slices_with_their_offsets() {
    pretend::on_with(&[("PRETEND_CUDA_DEVICES", "2".as_ref())], || {
        let slice = format!("b8 [{}]", size_of::<SliceArg>());
        let contract =
            Contract::new().items_per_thread(1).block(BlockRule::AnyWarps).offset(Axis::Y);
        for ordinal in 0..2 {
            let gpu = Gpu::open(ordinal).unwrap();
            let module = gpu.load(ptx("k", &["u64", &slice], "", "").into_bytes()).unwrap();
            let (kernel, data) =
                (module.declare("k", contract).unwrap(), gpu.upload(&[1_u16, 2, 3]).unwrap());
            assert_eq!(data.try_clone().unwrap().read(1..3).unwrap(), [2, 3]);
            assert_eq!(gpu.zeros::<u16>(2).unwrap().to_vec().unwrap(), [0, 0]);

            // SAFETY: the kernel takes a pointer and a slice.
            unsafe { gpu.launch(&kernel, Request::for_grid([1, 200_000]).block(32), &[&data]) }
                .unwrap();
            let mut covered = 0_u64;
            for seen in take_launches() {
                assert_eq!((seen.gpu, seen.status), (ordinal, 0));
                assert_eq!(seen.arguments[0], data.address().to_le_bytes());
                assert_eq!(seen.arguments[1][8..16], covered.to_le_bytes());
                covered += u64::from(seen.grid[1]);
            }
            assert_eq!(covered, 200_000);
        }
    });
}

#[test]
fn a_fault_and_a_missing_gpu_come_back_in_the_drivers_words() {
    pretend::on(|| {
        let gpu = Gpu::open(0).unwrap();
        let module = gpu.load(ptx("k", &[], "", "trap;").into_bytes()).unwrap();
        let kernel = module.declare("k", Contract::new()).unwrap();
        // SAFETY: the kernel takes nothing.
        unsafe { gpu.launch(&kernel, Request::for_grid(1).block(32), &[]) }.unwrap();
        assert!(gpu.synchronize().unwrap_err().to_string().contains("CUDA_ERROR_LAUNCH_FAILED"));
    });
    pretend::on_with(&[("PRETEND_CUDA_DEVICES", "0".as_ref())], || {
        let error = warpfit::cuda::context(0).unwrap_err();
        assert!(matches!(&error, Error::Unavailable(why) if why.contains("NO_DEVICE")), "{error}");
    });
}

#[test]
fn only_the_first_slice_of_a_dependent_launch_may_start_early() {
    pretend::on(|| {
        let gpu = Gpu::open(0).unwrap().lowered(|limits| limits.max_grid.x = 4).unwrap();
        let dependent = |parameters: &[&str], contract, request| {
            let module = gpu.load(ptx("k", parameters, "", "").into_bytes()).unwrap();
            let kernel = module.declare("k", contract).unwrap().dependent_launch();
            // SAFETY: the kernel takes nothing but its slice.
            unsafe { gpu.launch(&kernel, request, &[]) }.unwrap();
            Vec::from_iter(take_launches().iter().map(|launch| (launch.dependent, launch.cluster)))
        };
        let (slice, grid) =
            (format!("b8 [{}]", size_of::<SliceArg>()), |x| Request::for_grid(x).block(32));
        let sliced = dependent(&[&slice], Contract::new().offset(Axis::X), grid(10));
        assert_eq!(sliced, [(true, None), (false, None), (false, None)]);
        assert_eq!(dependent(&[], Contract::new(), grid(4).cluster(2)), [(true, Some([2, 1, 1]))]);
        assert_eq!(dependent(&[], Contract::new().cooperative(), grid(4)), [(false, None)]);
    });
}
