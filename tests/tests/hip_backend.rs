//! The HIP backend's queries, memory, modules and errors, on AMD's runtime.

use std::time::Duration;

use warpfit::{BlockRule, Contract, Device, Error, Gpu, PlanError, Request, Source, hip};
use warpfit_tests::child::in_child;
use warpfit_tests::{raw_hip, shapes, standin};

fn message<T>(result: warpfit::Result<T>) -> String {
    result.err().expect("it fails").to_string()
}

/// The stand-in, which comes after any NVIDIA GPU.
fn open(name: &str) -> Gpu {
    let gpu = Gpu::all().expect("there is a GPU").pop().expect("the list is not empty");
    assert_eq!(Device::named(gpu.device().name()), Device::named(name));
    gpu
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_live_query_equals_the_catalogue() {
    standin::on_each(|name| {
        let (live, entry) =
            (hip::device(&hip::context(0).unwrap()).unwrap(), Device::named(name).unwrap());
        assert_eq!((live.arch(), live.limits()), (entry.arch(), entry.limits()));
        assert_eq!(Device::named(live.name()).unwrap(), entry);
        assert_eq!(live.warnings(), [""; 0]);
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn thirty_two_warps_plan_to_what_a_block_holds() {
    for (device, warps) in [("mi300x", 16), ("mi250x", 16), ("rx7900xtx", 32)] {
        standin::on(device, || {
            let (stream, module) = shapes::load(&shapes::source()).unwrap();
            let declare = |rule| {
                let contract = Contract::new().items_per_block(1).block(rule);
                stream.declare(&module.load_function("plain").unwrap(), contract).unwrap()
            };
            let request = Request::for_grid(4096).num_warps(32);

            let kernel = declare(BlockRule::Pow2Warps);
            // SAFETY: the stand-in runs nothing.
            let plan = unsafe { stream.plan_builder(&kernel).arg(&0_u64).launch(request) }.unwrap();
            stream.synchronize().unwrap();
            let packet = &standin::take_dispatches()[0];
            assert_eq!(
                (plan.num_warps(), packet.block, packet.grid()),
                (warps, [1024, 1, 1], [4096, 1, 1])
            );

            let to_compile = match declare(BlockRule::Recompile).plan(request) {
                Err(Error::Refused { cause: PlanError::Recompile(plan), .. }) => plan.num_warps(),
                other => other.unwrap().num_warps(),
            };
            assert_eq!(to_compile, warps);
        });
    }
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn rdna_is_understood_when_hip_counts_single_units() {
    standin::on_with("rx7900xtx", &[("GPU_ENABLE_WGP_MODE", "0".as_ref())], || {
        let limits = *hip::device(&hip::context(0).unwrap()).unwrap().limits();
        assert_eq!((limits.sm_count, limits.max_threads_per_sm), (Some(96), 1024));
        assert_eq!((limits.smem_per_sm, limits.partitions_per_sm), (65_536, 2));
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn memory_round_trips_and_refuses_what_does_not_fit() {
    standin::on("mi300x", || {
        let stream = hip::context(0).unwrap().new_stream().unwrap();
        for len in [0, 1, 1000, 3_000_000] {
            let values: Vec<u32> = (1..=len).collect();
            let first = stream.clone_htod(&values).unwrap();
            let mut second = stream.clone_htod(&vec![7_u32; values.len()]).unwrap();
            stream.memset_zeros(&mut second).unwrap();
            assert!(stream.clone_dtoh(&second).unwrap().iter().all(|&value| value == 0));
            stream.memcpy_dtod(&first, &mut second).unwrap();
            assert!(stream.clone_dtoh(&second).unwrap() == values);
        }

        let mut slice = stream.alloc_zeros::<u32>(4).unwrap();
        assert!(
            message(stream.memcpy_htod(&[0; 5], &mut slice)).contains("5 items and a slice of 4")
        );
        assert!(
            message(stream.memcpy_dtoh(&slice, &mut [0; 3])).contains("3 items and a slice of 4")
        );
        assert!(message(stream.alloc_zeros::<u8>(usize::MAX)).contains("do not fit in memory"));
        assert!(
            message(stream.alloc_zeros::<u8>(1 << 40))
                .contains("hipMalloc failed: hipErrorOutOfMemory")
        );
        assert_eq!(raw_hip::last_error(), 0, "the application would take our error for its own");
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn bad_code_and_bad_names_are_clear_errors() {
    standin::on("mi300x", || {
        let context = hip::context(0).unwrap();
        let build = |arch: &str| hip::compile(&shapes::source(), arch.parse().unwrap());
        let binary = build("gfx942").unwrap();
        let code = binary.code();
        for len in (0..code.len()).step_by(97).chain([code.len() - 1]) {
            assert!(message(hip::load(&context, &code[..len])).contains("cannot load the code"));
        }
        assert_eq!(
            message(hip::load(&context, build("gfx90a").unwrap().code())),
            "the code is for gfx90a, but the GPU is gfx942:sramecc+:xnack-"
        );
        let module = hip::load(&context, code).unwrap();
        assert!(
            message(module.load_function("plane")).contains("no kernel `plane`: it has [\"plain\"")
        );
        assert!(message(module.load_function("pl\0ain")).contains("no kernel"));

        let broken = hip::compile(
            &Source::new("kernels/broken.hip", "int x = y;"),
            "gfx942".parse().unwrap(),
        );
        assert!(message(broken).contains("undeclared identifier 'y'"));
        assert_eq!(message(build("gfx9999")), "this version of hiprtc cannot compile for gfx9999");
        if standin::is_pinned() {
            assert!(message(build("gfx11-generic")).contains("cannot find ROCm device library"));
        }
        assert!(hip::compile(&Source::new("empty.hip", ""), "gfx942".parse().unwrap()).is_err());
        assert_eq!(message(build("sm_90")), "hiprtc cannot compile for sm_90");
        assert_eq!(message(hip::context(1)), "there is no AMD GPU 1: HIP has 1");
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_bundle_gives_the_facts_of_this_gpus_code() {
    let folder =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/warpfit-formats/tests/data/hip-bundle");
    for (device, lanes) in [("mi300x", 64), ("rx7900xtx", 32)] {
        standin::on(device, || {
            for file in ["plain.co", "compressed.co"] {
                let code = std::fs::read(format!("{folder}/{file}")).unwrap();
                let module = hip::load(&hip::context(0).unwrap(), &code).unwrap();
                let function = module.load_function("plain").unwrap();
                assert_eq!(function.kernel().facts().lanes, Some(lanes), "{file}");
            }
        });
    }
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_portable_gpu_type_compiles_copies_launches_and_times() {
    standin::on_each(|name| {
        let gpu = open(name);
        let text = "template <int N> __global__ void fill(int* out, float by) { out[N] = by; }";
        let module = gpu.compile(&Source::new("fill.cu", text).instantiate("fill<3>")).unwrap();
        let kernel = module.declare("fill<3>", Contract::new()).unwrap();

        let buffer = gpu.upload(&[1, 2, 3, 4]).unwrap().try_clone().unwrap();
        assert_eq!(buffer.read(1..3).unwrap(), [2, 3]);
        assert_eq!(gpu.zeros::<u8>(3).unwrap().to_vec().unwrap(), [0; 3]);
        let pause = Duration::from_millis(20);
        let elapsed = gpu.time(|| {
            std::thread::sleep(pause);
            // SAFETY: the stand-in runs nothing.
            unsafe { gpu.launch(&kernel, Request::for_grid(2).block(64), &[&buffer, &1.5_f32]) }
        });
        assert!(elapsed.unwrap() >= pause);
        let packet = &standin::take_dispatches()[0];
        assert_eq!((packet.threads, packet.word(0)), ([128, 1, 1], buffer.address()));
        assert_eq!(packet.arguments[8..12], 1.5_f32.to_le_bytes());
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_runtime_with_no_gpu_says_so() {
    let rocm = standin::packaged_rocm();
    let variables = [("ROCM_PATH", rocm.as_os_str()), ("HIP_VISIBLE_DEVICES", "-1".as_ref())];
    in_child("no GPU", &variables, || {
        assert!(matches!(hip::device_count(), Err(Error::Unavailable(_))));
        let message = message(hip::context(0));
        assert!(message.starts_with("HIP ") && message.contains(" finds no GPU"), "{message}");
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_library_that_is_not_hip_is_a_clear_error() {
    let rocm = tempfile::tempdir().unwrap();
    std::fs::create_dir(rocm.path().join("lib")).unwrap();
    let other = standin::root().join("lib/libhsa-runtime64.so.1");
    std::fs::copy(other, rocm.path().join("lib/libamdhip64.so.7")).unwrap();
    in_child("not HIP", &[("ROCM_PATH", rocm.path().as_os_str())], || {
        assert!(message(hip::device_count()).contains("needs ROCm 6 or 7"));
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_selftest_fails_where_no_kernel_runs() {
    standin::on_each(|name| {
        let outcomes: Vec<_> = warpfit_kernels::selftest::run(&open(name)).unwrap().collect();
        assert!(outcomes.len() >= 10);
        for outcome in outcomes {
            // Only the verification fails: HIP took every plan.
            let message = outcome.result.unwrap_err();
            assert!(message.starts_with("0 of "), "{}: {message}", outcome.name);
        }
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn each_radeon_has_its_whole_register_file() {
    for name in ["rx7800xt", "rx9060xt"] {
        standin::on(name, || {
            let gpu = warpfit::Gpu::all().unwrap().remove(0);
            assert_eq!(gpu.device().limits(), warpfit::Device::named(name).unwrap().limits());
            assert_eq!(gpu.device().limits().registers_per_sm, 196_608);
        });
    }
}
