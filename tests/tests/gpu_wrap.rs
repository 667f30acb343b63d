//! The three ways to wrap a cudarc launch, on a real GPU.

#![cfg(test)]

use std::sync::Arc;

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{
    CudaFunction, CudaModule, CudaSlice, CudaStream, LaunchArgs, LaunchConfig, PushKernelArg, sys,
};
use warpfit::{
    Axis, BlockRule, Contract, DeclaredKernel, Device, Error, Gpu, LaunchPlanner, Request, Rule,
    Source,
};

const N: u64 = 10_007;
const WORK: fn() -> Request = || Request::for_items(N).block(64);

struct Rig {
    stream: Arc<CudaStream>,
    module: Arc<CudaModule>,
}

impl Rig {
    fn new() -> Self {
        let context = warpfit::cuda::context(0).unwrap();
        let source = Source::new("wrap.cu", include_str!("../data/cuda/wrap.cu"));
        let binary =
            warpfit::compile(&source, warpfit::cuda::device(&context).unwrap().arch()).unwrap();
        Self {
            module: warpfit::cuda::load(&context, binary.code()).unwrap(),
            stream: context.new_stream().unwrap(),
        }
    }

    fn function(&self, name: &str) -> CudaFunction {
        self.module.load_function(name).unwrap()
    }

    fn declare(&self, name: &str, contract: Contract) -> DeclaredKernel {
        self.stream.declare(&self.function(name), contract).unwrap()
    }

    /// Three blocks of it run at a time.
    fn sliced(&self) -> DeclaredKernel {
        self.declare("add_one_sliced", flexible().offset(Axis::X))
            .lowered(|limits| limits.max_grid.x = 3)
            .unwrap()
    }

    fn counts(&self) -> CudaSlice<u32> {
        self.stream.alloc_zeros(N as usize).unwrap()
    }

    #[track_caller]
    fn assert_all(&self, counts: &CudaSlice<u32>, expected: u32) {
        let counts = self.stream.clone_dtoh(counts).unwrap();
        self.stream.synchronize().unwrap();
        assert_eq!(counts.iter().position(|&count| count != expected), None);
    }
}

fn flexible() -> Contract {
    Contract::new().items_per_thread(1).block(BlockRule::AnyWarps)
}

fn config(grid: u32, block: u32, shared_mem_bytes: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (grid, 1, 1), block_dim: (block, 1, 1), shared_mem_bytes }
}

/// A checked launch of a kernel of wrap.cu that takes no slice.
#[track_caller]
fn launch_a(
    stream: &CudaStream,
    function: &CudaFunction,
    counts: &mut CudaSlice<u32>,
    n: u64,
    config: LaunchConfig,
) -> warpfit::Result<()> {
    // SAFETY: each of them takes counts and a size, and the tests keep it within the counts.
    unsafe { stream.fit_builder(function).arg(counts).arg(&n).launch(config) }.map(drop)
}

/// A declared launch, on `N` counts.
fn launch_c(
    stream: &CudaStream,
    kernel: &DeclaredKernel,
    counts: &mut CudaSlice<u32>,
    request: Request,
) -> warpfit::Result<warpfit::Plan> {
    // SAFETY: as above.
    unsafe { stream.plan_builder(kernel).arg(counts).arg(&N).launch(request) }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_selftest_passes() {
    for outcome in warpfit_kernels::selftest::run(&Gpu::open(0).unwrap()).unwrap() {
        assert!(outcome.result.is_ok(), "{outcome:?}");
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_refusal_names_the_kernel_the_call_site_and_every_rule() {
    let rig = Rig::new();
    let (function, mut counts) = (rig.function("add_one"), rig.counts());
    let (line, error) =
        (line!(), launch_a(&rig.stream, &function, &mut counts, N, config(1, 2048, 1 << 20)));
    let error = error.unwrap_err();
    assert!(error.to_string().contains(&format!("`add_one` at {}:{line}:", file!())), "{error}");
    assert!(
        [Rule::ThreadsPerBlock, Rule::SharedMemory]
            .iter()
            .all(|&rule| error.report().unwrap().breaks(rule))
    );
    rig.assert_all(&counts, 0);
    launch_a(&rig.stream, &function, &mut counts, N, LaunchConfig::for_num_elems(N as u32))
        .unwrap();
    rig.assert_all(&counts, 1);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_zero_grid_is_an_error_unless_allowed() {
    let rig = Rig::new();
    let (function, mut counts) = (rig.function("add_one"), rig.counts());
    let error = launch_a(&rig.stream, &function, &mut counts, 0, config(0, 32, 0)).unwrap_err();
    assert!(error.report().unwrap().breaks(Rule::EmptyGrid));
    let mut builder = rig.stream.fit_builder(&function);
    let push = |args: &mut LaunchArgs| _ = args.arg(&0_u64).arg(&0_u64);
    push(&mut builder);
    // SAFETY: nothing is launched.
    assert!(unsafe { builder.allow(Rule::EmptyGrid).launch(config(0, 32, 0)) }.unwrap().is_none());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_opt_in_counts_static_bytes_and_never_falls() {
    let rig = Rig::new();
    let (function, mut counts) = (rig.function("add_one_shared"), rig.counts());
    let most = warpfit::cuda::device(rig.stream.context()).unwrap().limits().max_smem_per_block
        as u32
        - 4096;
    for bytes in [4, 48 * 1024, most, 4, most] {
        launch_a(&rig.stream, &function, &mut counts, bytes.into(), config(1, 1, bytes)).unwrap();
    }
    let error =
        launch_a(&rig.stream, &function, &mut counts, 1, config(1, 1, most + 1)).unwrap_err();
    assert!(error.report().unwrap().breaks(Rule::SharedMemory));
    assert_eq!(rig.stream.clone_dtoh(&counts).unwrap()[0], 5);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_config_is_repaired_empty_or_refused() {
    let rig = Rig::new();
    let (function, mut counts) = (rig.function("add_one"), rig.counts());
    let config = rig
        .stream
        .fit_config(&function, flexible(), Request::for_items(N).block(4096))
        .unwrap()
        .unwrap();
    assert_eq!((config.grid_dim.0, config.block_dim.0), (10, 1024));
    // SAFETY: it stays within `N` counts.
    unsafe { rig.stream.launch_builder(&function).arg(&mut counts).arg(&N).launch(config) }
        .unwrap();
    rig.assert_all(&counts, 1);

    assert!(rig.stream.fit_config(&function, flexible(), Request::for_items(0)).unwrap().is_none());
    let needs_slices = rig.stream.fit_config(
        &function,
        flexible().offset(Axis::Y),
        Request::for_items([1, 70_000]),
    );
    assert!(needs_slices.unwrap_err().report().unwrap().breaks(Rule::TooManyLaunches));
    let needs_compile = rig.stream.fit_config(
        &function,
        Contract::new().block(BlockRule::Recompile),
        Request::for_grid(1).num_warps(64),
    );
    assert!(needs_compile.unwrap_err().to_string().contains("num_warps = 32"));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn misuse_such_as_a_foreign_plan_or_a_narrow_argument_is_refused() {
    let rig = Rig::new();
    let (kernel, mut counts) = (rig.declare("add_one", flexible()), rig.counts());
    let other_kernel = rig.declare("add_one_strided", flexible()).plan(WORK()).unwrap();
    let other_device =
        LaunchPlanner::new(Device::named(&kernel.planner().device().arch().to_string()).unwrap())
            .plan(kernel.kernels().next().unwrap(), &WORK())
            .unwrap();
    for (plan, cause) in [(other_kernel, "another kernel"), (other_device, "another device")] {
        // SAFETY: it would stay within `N` counts.
        let error =
            unsafe { rig.stream.plan_builder(&kernel).arg(&mut counts).arg(&N).execute(&plan) }
                .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    // SAFETY: the narrow count is refused before anything runs.
    let error =
        unsafe { rig.stream.plan_builder(&kernel).arg(&mut counts).arg(&0_u32).launch(WORK()) }
            .unwrap_err();
    assert!(matches!(error, Error::Invalid(_)), "{error}");
    let false_offset = rig.stream.declare(&rig.function("add_one"), flexible().offset(Axis::X));
    let error = false_offset
        .and_then(|kernel| launch_c(&rig.stream, &kernel, &mut counts, WORK()))
        .unwrap_err();
    assert!(error.to_string().contains("no warpfit::Slice"), "{error}");
    rig.assert_all(&counts, 0);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn misuse_such_as_a_missing_argument_is_an_error() {
    let rig = Rig::new();
    let (takes_a_slice, mut counts) = (rig.declare("add_one_sliced", flexible()), rig.counts());
    launch_c(&rig.stream, &takes_a_slice, &mut counts, WORK()).unwrap_err();
    rig.assert_all(&counts, 0);
}

#[test]
#[ignore = "needs an NVIDIA GPU with clusters"]
fn clusters_reach_the_kernel_also_in_a_cooperative_launch() {
    let rig = Rig::new();
    let strided = flexible().stride(Axis::X);
    for contract in [strided, strided.cooperative()] {
        let (kernel, mut counts) = (rig.declare("add_cluster_size", contract), rig.counts());
        let plan = launch_c(
            &rig.stream,
            &kernel,
            &mut counts,
            Request::for_grid(100_001).block(256).cluster(4),
        )
        .unwrap();
        assert_eq!(plan.grid().x % 4, 0);
        rig.assert_all(&counts, 4);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_cooperative_grid_is_judged_by_the_drivers_count() {
    let rig = Rig::new();
    let (function, mut counts) = (rig.function("add_one_strided"), rig.counts());
    let sm_count =
        warpfit::cuda::device(rig.stream.context()).unwrap().limits().sm_count.unwrap() as u32;
    let resident =
        sm_count * function.occupancy_max_active_blocks_per_multiprocessor(256, 0, None).unwrap();
    // SAFETY: it stays within `N` counts.
    let mut launch = |grid| unsafe {
        rig.stream
            .fit_builder(&function)
            .arg(&mut counts)
            .arg(&N)
            .launch_cooperative(config(grid, 256, 0))
    };
    launch(resident).unwrap();
    assert!(launch(resident + 1).unwrap_err().report().unwrap().breaks(Rule::Residency));
    rig.assert_all(&counts, 1);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn threads_share_kernels_on_their_own_streams() {
    let rig = Rig::new();
    let sliced = rig.sliced();
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let (shared, sliced) = (&rig, &sliced);
            scope.spawn(move || {
                let rig = Rig {
                    stream: shared.stream.context().new_stream().unwrap(),
                    module: shared.module.clone(),
                };
                let (mut counts, mut first) = (rig.counts(), rig.counts());
                for round in 0..20 {
                    let bytes = 1 + (thread * 7 + round) % 10 * 9_000;
                    launch_a(
                        &rig.stream,
                        &rig.function("add_one_shared"),
                        &mut first,
                        bytes.into(),
                        config(1, 1, bytes),
                    )
                    .unwrap();
                    launch_c(&rig.stream, sliced, &mut counts, WORK()).unwrap();
                }
                rig.assert_all(&counts, 20);
                assert_eq!(rig.stream.clone_dtoh(&first).unwrap()[0], 20);
            });
        }
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn first_launches_opt_ins_and_slices_are_captured_into_a_graph() {
    let rig = Rig::new();
    // SAFETY: there is one stream, so there is nothing to order by events.
    unsafe { rig.stream.context().disable_event_tracking() };
    let (mut counts, mut first) = (rig.counts(), rig.counts());
    let (shared, sliced) = (rig.function("add_one_shared"), rig.sliced());
    rig.stream
        .begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        .unwrap();
    launch_a(&rig.stream, &shared, &mut first, 60_000, config(1, 1, 60_000)).unwrap();
    assert!(launch_c(&rig.stream, &sliced, &mut counts, WORK()).unwrap().launch_count() > 1);
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = rig.stream.end_capture(flags).unwrap().unwrap();
    rig.assert_all(&counts, 0);
    (0..3).for_each(|_| graph.launch().unwrap());
    rig.assert_all(&counts, 3);
    assert_eq!(rig.stream.clone_dtoh(&first).unwrap()[0], 3);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_reloaded_module_is_judged_by_its_own_bounds() {
    let rig = Rig::new();
    let context = rig.stream.context();
    let binaries = [64, 512].map(|bound| {
        let text = format!("extern \"C\" __global__ void __launch_bounds__({bound}) k(unsigned*, unsigned long long) {{}}");
        warpfit::compile(&Source::new("k.cu", &text), warpfit::cuda::device(context).unwrap().arch()).unwrap()
    });
    let mut counts = rig.counts();
    for round in 0..40 {
        let function = warpfit::cuda::load(context, binaries[round % 2].code())
            .unwrap()
            .load_function("k")
            .unwrap();
        assert_eq!(
            launch_a(&rig.stream, &function, &mut counts, 0, config(1, 512, 0)).is_ok(),
            round % 2 == 1
        );
        if round % 3 == 0 {
            warpfit::cuda::clear_cache();
        }
    }
}
