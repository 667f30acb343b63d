//! The three ways to wrap a launch, raw handles, threads and graphs, on AMD's runtime.

use warpfit::hip::{self, HipFunction, HipStream, LaunchConfig};
use warpfit::{Axis, BlockRule, Contract, Request, Result, Rule};
use warpfit_tests::standin::{self, Dispatch};
use warpfit_tests::{raw_hip, shapes};

fn config(grid: u32, block: u32, shared_mem_bytes: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (grid, 1, 1), block_dim: (block, 1, 1), shared_mem_bytes }
}

fn load<const N: usize>(names: [&str; N]) -> (HipStream, [HipFunction; N]) {
    let (stream, module) = shapes::load(&shapes::source()).expect("the kernels load");
    (stream, names.map(|name| module.load_function(name).expect("the kernel exists")))
}

fn launch(stream: &HipStream, function: &HipFunction, config: LaunchConfig) -> Result<()> {
    // SAFETY: the stand-in runs nothing.
    unsafe { stream.fit_builder(function).arg(&7_u64).launch(config) }
}

fn dispatched(stream: &HipStream) -> Vec<Dispatch> {
    stream.synchronize().expect("the stream is healthy");
    standin::take_dispatches()
}

fn breaks<T>(result: Result<T>, rule: Rule) -> bool {
    result.is_err_and(|error| error.report().is_some_and(|report| report.breaks(rule)))
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_checked_launch_goes_out_as_written_or_not_at_all() {
    standin::on("mi300x", || {
        let (stream, [plain, lds40k]) = load(["plain", "lds40k"]);
        launch(&stream, &lds40k, config(3, 512, 24_576)).unwrap();
        let [packet] = &dispatched(&stream)[..] else { panic!("one launch is one packet") };
        assert_eq!((packet.grid(), packet.shared_memory, packet.word(0)), ([3, 1, 1], 65_536, 7));

        assert!(breaks(launch(&stream, &lds40k, config(3, 512, 24_577)), Rule::SharedMemory));
        assert!(breaks(
            launch(&stream, &plain, config((1 << 24) + 1, 256, 0)),
            Rule::ThreadsPerAxis
        ));
        let wrapping = LaunchConfig { block_dim: (2048, 2048, 1024), ..config(1, 1, 0) };
        assert!(breaks(launch(&stream, &plain, wrapping), Rule::ThreadsPerBlock));
        let error = launch(&stream, &plain, config(0, 64, 0)).unwrap_err().to_string();
        assert!(error.contains("`plain` at tests/tests/hip_wrapping.rs:"), "{error}");

        // SAFETY: the stand-in runs nothing.
        unsafe {
            let mut builder = stream.fit_builder(&plain);
            let narrow = stream.fit_builder(&plain).arg(&7_u32).launch(config(1, 64, 0));
            assert!(narrow.unwrap_err().to_string().contains("[8] bytes, and was given [4]"));
            builder.arg(&7_u64).allow(Rule::EmptyGrid).launch(config(0, 64, 0)).unwrap();
            // HIP's own count of these threads wraps to 0.
            let wrapping = LaunchConfig { grid_dim: (4096, 4096, 1), ..config(1, 256, 0) };
            let result = builder.allow(Rule::ThreadsPerLaunch).launch_cooperative(wrapping);
            assert!(breaks(result, Rule::Residency));
        }
        assert!(dispatched(&stream).is_empty());
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_config_is_repaired_but_never_sliced() {
    standin::on("mi300x", || {
        let (stream, [plain, sliced]) = load(["plain", "plain_sliced"]);
        let (strided, huge) =
            (Contract::new().stride(Axis::X), Request::for_items(1 << 33).block(256));
        let config = stream.fit_config(&plain, strided, huge).unwrap().unwrap();
        launch(&stream, &plain, config).unwrap();
        assert_eq!(dispatched(&stream)[0].grid()[0], u64::from(config.grid_dim.0));

        assert_eq!(stream.fit_config(&plain, strided, huge.items(0)).unwrap(), None);
        assert!(breaks(stream.fit_config(&plain, Contract::new(), huge), Rule::ThreadsPerAxis));
        assert!(stream.fit_config(&sliced, Contract::new().offset(Axis::X), huge).is_err());
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_declared_kernel_switches_to_its_twin_and_runs_only_its_own_plans() {
    standin::on("mi300x", || {
        let (stream, [direct, twin]) = load(["plain", "v81"]);
        let declare = |function, contract| stream.declare(function, contract);
        let twin = declare(&twin, Contract::new().stride(Axis::X)).unwrap();
        let kernel = declare(&direct, Contract::new()).unwrap().or(twin.clone()).unwrap();
        let request = |items| Request::for_items(items).block(256);
        // SAFETY: the stand-in runs nothing.
        unsafe {
            for items in [1 << 31, 1 << 32] {
                let _ = stream.plan_builder(&kernel).arg(&0_u64).launch(request(items)).unwrap();
            }
            let foreign = kernel.plan(request(1)).unwrap();
            assert!(stream.plan_builder(&twin).arg(&0_u64).execute(&foreign).is_err());
        }
        let names: Vec<_> = dispatched(&stream).into_iter().map(|packet| packet.kernel).collect();
        assert_eq!(names, ["plain", "v81"]);
        assert!(declare(&direct, Contract::new().offset(Axis::X)).is_err());
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn another_bindings_handles_work_on_its_own_copy_of_the_runtime() {
    // ROCM_PATH names another copy, which has no GPU.
    standin::on_with("rx7900xtx", &[("ROCM_PATH", standin::packaged_rocm().as_os_str())], || {
        let raw_stream = raw_hip::new_stream();
        let context = hip::context(0).unwrap();
        let build = |source| hip::compile(&source, "gfx1100".parse().unwrap()).unwrap();
        let binary = build(shapes::source().option("-mwavefrontsize64"));
        let raw = raw_hip::load_function(binary.code(), "lds40k");
        let other =
            build(warpfit::Source::new("other.hip", "extern \"C\" __global__ void lds40k() {}"));
        // SAFETY: both handles are HIP's, and are never freed.
        let (stream, queried, described) = unsafe {
            assert!(HipFunction::from_raw(&context, std::ptr::null_mut()).is_err());
            assert!(HipFunction::from_raw_with_code(&context, raw, other.code()).is_err());
            (
                HipStream::from_raw(&context, raw_stream).unwrap(),
                HipFunction::from_raw(&context, raw).unwrap(),
                HipFunction::from_raw_with_code(&context, raw, binary.code()).unwrap(),
            )
        };
        assert_eq!(queried.kernel().name(), "lds40k");
        assert_eq!([&queried, &described].map(|f| f.kernel().facts().lanes), [None, Some(64)]);
        for function in [&queried, &described] {
            assert!(breaks(launch(&stream, function, config(1, 513, 0)), Rule::LaunchBounds));
            assert!(breaks(launch(&stream, function, config(1, 64, 30_000)), Rule::SharedMemory));
            launch(&stream, function, config(5, 512, 0)).unwrap();
        }
        assert_eq!(dispatched(&stream).len(), 2);

        let unchecked = |function| {
            let kernel = stream.declare(function, Contract::new()).unwrap();
            kernel.plan(Request::for_grid(1).block(64)).unwrap().unchecked()
        };
        assert!(unchecked(&queried).contains(Rule::RequiredBlock));
        assert!(!unchecked(&described).contains(Rule::RequiredBlock));
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn threads_share_a_kernel_and_events_order_their_streams() {
    standin::on("mi250x", || {
        let (stream, [plain]) = load(["plain"]);
        let contract = Contract::new().items_per_thread(1).block(BlockRule::AnyWarps);
        let kernel = stream.declare(&plain, contract).unwrap();
        drop(plain);
        std::thread::scope(|scope| {
            for thread in 0..4_u64 {
                let (stream, kernel) = (&stream, &kernel);
                scope.spawn(move || {
                    let own = stream.context().new_stream().unwrap();
                    for tag in thread * 100..(thread + 1) * 100 {
                        let builder = own.plan_builder(kernel).arg(&tag);
                        // SAFETY: the stand-in runs nothing.
                        let _ = unsafe { builder.launch(Request::for_items(tag + 1)) }.unwrap();
                    }
                    stream.wait(&own.record_event().unwrap()).unwrap();
                });
            }
        });
        let mut tags: Vec<_> = dispatched(&stream).iter().map(|packet| packet.word(0)).collect();
        tags.sort_unstable();
        assert_eq!(tags, Vec::from_iter(0..400));
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_graph_holds_each_slice_with_its_own_offset() {
    standin::on("mi300x", || {
        let (stream, [sliced]) = load(["plain_sliced"]);
        let kernel = stream.declare(&sliced, Contract::new().offset(Axis::Y)).unwrap();
        let memory = stream.alloc_zeros::<u8>(4).unwrap();
        // SAFETY: the stream outlives the graph, and the stand-in runs nothing.
        let replay = unsafe {
            raw_hip::capture(stream.as_raw(), || {
                assert!(stream.is_capturing().unwrap());
                assert!(stream.clone_dtoh(&memory).is_err());
                let request = Request::for_grid([1, 150_000]).block(64);
                let _ = stream.plan_builder(&kernel).arg(&0_u64).launch(request).unwrap();
            })
        };
        assert!(!stream.is_capturing().unwrap() && dispatched(&stream).is_empty());
        replay();
        let offsets: Vec<_> = dispatched(&stream).iter().map(|packet| packet.word(2)).collect();
        assert_eq!(offsets, [0, 65_535, 131_070]);
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_cooperative_launch_that_would_escape_a_capture_is_refused() {
    standin::on("mi300x", || {
        let (stream, [plain]) = load(["plain"]);
        let (config, refusal) = (config(1, 64, 0), std::cell::Cell::new(None));
        // SAFETY: the stream outlives the graph, and the stand-in runs nothing.
        let replay = unsafe {
            raw_hip::capture(stream.as_raw(), || {
                let result = stream.fit_builder(&plain).arg(&7_u64).launch_cooperative(config);
                refusal.set(result.err().map(|error| error.to_string()));
                assert_eq!(raw_hip::launch(plain.as_raw(), stream.as_raw(), config, true), 0);
            })
        };
        let escaped = dispatched(&stream).len();
        if let Some(refusal) = refusal.take() {
            // The unchecked one has run, though the graph never has.
            assert!(refusal.contains("cannot capture") && escaped == 1, "{refusal}");
        } else {
            replay();
            assert_eq!((escaped, dispatched(&stream).len()), (0, 2));
        }
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn two_gpus_are_kept_apart_and_the_current_one_stays() {
    standin::on_with("mi300x", &[("HSA_STANDIN_GPUS", "2".as_ref())], || {
        let (first, [on_first]) = load(["plain"]);
        let context = hip::context(1).unwrap();
        let binary = hip::compile(&shapes::source(), "gfx942".parse().unwrap()).unwrap();
        let on_second = hip::load(&context, binary.code()).unwrap().load_function("plain").unwrap();
        for second in [context.default_stream(), context.new_stream().unwrap()] {
            launch(&second, &on_second, config(1, 64, 0)).unwrap();
            assert_eq!(dispatched(&second)[0].gpu, 1);
            assert_eq!(raw_hip::current_device(), 0);

            let crossed = launch(&second, &on_first, config(1, 64, 0));
            assert_eq!(crossed.unwrap_err().to_string(), "the kernel is on AMD GPU 0, not 1");
            assert!(first.clone_dtoh(&second.alloc_zeros::<u8>(1).unwrap()).is_err());
            let kernel = first.declare(&on_first, Contract::new()).unwrap();
            let builder = second.plan_builder(&kernel).arg(&0_u64);
            // SAFETY: the stand-in runs nothing.
            assert!(unsafe { builder.launch(Request::for_grid(1).block(64)) }.is_err());
        }
        // SAFETY: the stream is live.
        assert!(unsafe { HipStream::from_raw(&context, first.as_raw()) }.is_err());
        launch(&first, &on_first, config(1, 64, 0)).unwrap();
        let gpus: Vec<_> = dispatched(&first).iter().map(|packet| packet.gpu).collect();
        assert_eq!(gpus, [0]);
    });
}
