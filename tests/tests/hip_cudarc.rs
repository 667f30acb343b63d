//! `warpfit::hip::cudarc`: code that was written for cudarc, on AMD's runtime.

#![cfg(test)]

use std::sync::Arc;

use cudarc::driver::sys::{CUdevice_attribute::*, CUevent_flags::*, CUfunction_attribute::*};
use cudarc::driver::sys::{CUresult::*, CUstreamCaptureMode::*, CUstreamCaptureStatus::*};
use cudarc::driver::*;
use cudarc::nvrtc::{CompileOptions, Ptx, compile_ptx, compile_ptx_with_opts};
use cudarc_code::{FLAGS, library};
use half::{bf16, f16};
use log::LevelFilter;
use warpfit::hip::FitStream;
use warpfit::hip::cudarc::{self, PlanBuilder};
use warpfit::testing::ContractError;
use warpfit::{Gpu, Rule};
use warpfit_tests::logs;
use warpfit_tests::raw_hip::stall;
use warpfit_tests::standin::{self, take_dispatches};

mod cudarc_code;
#[path = "../../crates/warpfit/examples/cudarc_port/amd.rs"]
mod example;

/// With a queue for each stream, so that none holds up another by chance.
#[track_caller]
fn on_mi300x(test: impl FnOnce()) {
    let more = [("GPU_MAX_HW_QUEUES", "64".as_ref()), ("HSA_STANDIN_GPUS", "2".as_ref())];
    standin::on_with("mi300x", &more, test);
}

fn two_streams() -> [Arc<CudaStream>; 2] {
    let context = CudaContext::new(0).unwrap();
    [(); 2].map(|()| context.new_stream().unwrap())
}

/// The code of the error of `call`, and its explanation.
fn failure<T>(call: impl FnOnce() -> Result<T, DriverError>) -> (sys::CUresult, String) {
    let mut code = CUDA_SUCCESS;
    let logged = logs::during(LevelFilter::Error, || code = call().err().unwrap().0);
    (code, logged.concat())
}

#[test]
fn the_two_examples_differ_in_one_import() {
    let nvidia = include_str!("../../crates/warpfit/examples/cudarc_port/nvidia.rs");
    let amd = include_str!("../../crates/warpfit/examples/cudarc_port/amd.rs");
    assert_eq!(nvidia.replacen("use warpfit::cuda::cudarc;", "use warpfit::hip::cudarc;", 1), amd);
    let program = include_str!("../../crates/warpfit/examples/cudarc_port/program.rs");
    assert!(nvidia != amd && !program.contains("warpfit") && !program.contains("cfg"));
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_example_dispatches_its_graph_twice() {
    standin::on_each(|_| {
        // No kernel is executed.
        assert_eq!(example::main().unwrap_err().to_string(), "94 of 94 sums are wrong");
        let packets = take_dispatches();
        assert_eq!(packets.len(), 2);
        for packet in packets {
            assert_eq!((packet.grid(), packet.block), ([3, 1, 1], [1024, 1, 1]));
            let input = [&3000_u64.to_ne_bytes()[..], &2_f32.to_ne_bytes()].concat();
            assert_eq!((&packet.arguments[16..28], packet.arguments[32]), (&*input, 1));
        }
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn warpfit_works_inside_a_library() {
    on_mi300x(|| {
        let (address, _) = cudarc_code::a_declared_kernel_takes_the_librarys_views();
        let seen = take_dispatches().into_iter().map(|packet| [packet.word(0), packet.word(1)]);
        assert_eq!(Vec::from_iter(seen), [[address, 100]; 2]);

        assert!(matches!(cudarc_code::contract_test(), Err(ContractError::NothingTested(_))));
        assert!(take_dispatches().iter().any(|packet| packet.grid() == [7, 1, 1]));

        cudarc_code::views_and_pinned_memory_copy_the_right_items();
        cudarc_code::a_gpu_gives_its_stream_and_keeps_its_buffers_out_of_graphs();
        cudarc_code::the_tuner_times_the_librarys_launches_and_restores_its_slices();

        let own = warpfit::hip::context(1).unwrap().new_stream().unwrap();
        let (gpu, slice) = (Gpu::on_stream(&own).unwrap(), own.alloc_zeros::<u8>(1).unwrap());
        assert_eq!(gpu.stream::<warpfit::hip::HipStream>().unwrap().as_raw(), own.as_raw());
        assert!(
            gpu.borrow_slice(&slice).is_ok() && Gpu::open(0).unwrap().borrow_slice(&slice).is_err()
        );
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn small_arguments_and_variables_arrive() {
    on_mi300x(|| {
        let [stream, _] = two_streams();
        let source = r#"#include <cuda_fp16.h>
            #include <cuda_bf16.h>
            __device__ int table[LENGTH];
            extern "C" __global__ void small(bool, __half, __nv_bfloat16) { table[1] = 1; }"#;
        let options = vec!["--define-macro=LENGTH=3".into(), "--gpu-architecture=sm_90".into()];
        // Programs name the toolkit's folder, whose headers cannot compile here.
        let toolkit = tempfile::tempdir().unwrap();
        std::fs::write(toolkit.path().join("cuda_fp16.h"), "#error NVIDIA's own").unwrap();
        let include_paths = vec![toolkit.path().display().to_string()];
        // It is compiled again for the GPU that loads it.
        let options =
            CompileOptions { options, include_paths, arch: Some("gfx90a"), ..Default::default() };
        let module = stream.context().load_module(compile_ptx_with_opts(source, options).unwrap());
        let module = module.unwrap();
        let small = module.load_function("small").unwrap();
        let mut launch = stream.launch_builder(&small);
        launch.arg(&true).arg(&f16::ONE).arg(&bf16::ONE).record_kernel_launch(CU_EVENT_DEFAULT);
        // SAFETY: the arguments are the kernel's.
        let (start, end) =
            unsafe { launch.launch(LaunchConfig::for_num_elems(1)) }.unwrap().unwrap();
        assert!(start.elapsed_ms(&end).is_ok() && end.is_complete());
        let arguments = &take_dispatches()[0].arguments;
        assert_eq!((arguments[0], &arguments[2..6]), (1, &[0, 0x3c, 0x80, 0x3f][..]));

        stream.memcpy_htod(&[5; 12], &mut module.get_global("table", &stream).unwrap()).unwrap();
        assert_eq!(
            stream.clone_dtoh(&module.get_global("table", &stream).unwrap()).unwrap(),
            [5; 12]
        );
        for name in ["absent", "small", "a\0"] {
            assert_eq!(failure(|| module.get_global(name, &stream)).0, CUDA_ERROR_NOT_FOUND);
        }
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_host_is_told_what_the_kernels_see() {
    standin::on_each(|device| {
        let (stream, fill) = library();
        let context = stream.context();
        let (major, minor) = context.compute_capability().unwrap();
        let lanes = context.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE).unwrap();
        let sees = |arch, lanes| {
            let check = format!("static_assert(__CUDA_ARCH__ == {arch} && warpSize == {lanes});");
            let source = format!(r#"extern "C" __global__ void k() {{ {check} }}"#);
            context.load_module(source.into()).and_then(|module| module.load_function("k")).is_ok()
        };
        assert!(sees(100 * major + 10 * minor, lanes) && !sees(0, lanes));

        let limits = *warpfit::Device::named(device).unwrap().limits();
        let shared =
            context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN).unwrap();
        assert_eq!(shared as u64, limits.max_smem_per_block);
        fill.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared).unwrap();
        let more =
            || fill.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared + 1);
        assert!(failure(more).1.contains("can have 65536 bytes"));

        extern "C" fn none(_: i32) -> usize {
            0
        }
        let (blocks, threads) =
            fill.occupancy_max_potential_block_size(none, 0, 256, None).unwrap();
        assert_eq!((threads, u64::from(blocks) % limits.sm_count.unwrap()), (256, 0));
        assert!(blocks > 0 && context.total_mem().unwrap() > 1 << 30);
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn misuse_gets_a_code_and_an_explanation() {
    on_mi300x(|| {
        let (stream, fill) = library();
        let (context, other) = (stream.context(), CudaContext::new(1).unwrap().default_stream());
        let mut own = stream.alloc_zeros::<u32>(4).unwrap();
        let mut foreign = other.clone_htod(&[1_u32, 2, 3, 4]).unwrap();
        let launch = |out: &CudaSlice<u32>, shared_mem_bytes| {
            let config = LaunchConfig { shared_mem_bytes, ..LaunchConfig::for_num_elems(4) };
            // SAFETY: it is refused.
            unsafe { stream.launch_builder(&fill).arg(out).arg(&4_u64).launch(config) }
        };
        // SAFETY: it is refused.
        let narrow = || unsafe {
            stream
                .launch_builder(&fill)
                .arg(&own)
                .arg(&4_u32)
                .launch(LaunchConfig::for_num_elems(4))
        };
        let ptx = warpfit_tests::pretend::ptx("k", &[], "", "");
        for ((code, explanation), expected) in [
            (failure(|| launch(&own, 100_000)), "shared-memory"),
            (failure(|| launch(&foreign, 0)), "is on AMD GPU 1, not 0"),
            (failure(narrow), "was given [8, 4]"),
            (failure(|| stream.memset_zeros(&mut foreign)), "is on AMD GPU 1, not 0"),
            (failure(|| stream.memcpy_htod(&[0; 5], &mut own)), "5 items into a slice of 4"),
            (failure(|| stream.memcpy_dtoh(&own, &mut [0; 3])), "4 items into a slice of 3"),
            (failure(|| stream.alloc_zeros::<u32>(usize::MAX / 2)), "do not fit"),
            (failure(|| context.load_module(ptx.into())), "load the CUDA source"),
            (failure(|| context.load_module(Ptx::from_binary(vec![0, 1]))), "cannot load"),
            (failure(|| context.load_module(Ptx::from_file("absent.cu"))), "cannot read absent.cu"),
            (failure(|| other.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL)), "default stream"),
            (failure(|| stream.end_capture(FLAGS)), "no capture"),
        ] {
            assert_eq!(code, CUDA_ERROR_INVALID_VALUE);
            assert!(explanation.contains(expected), "{expected}: {explanation}");
        }
        assert_eq!(failure(|| CudaContext::new(2)).0, CUDA_ERROR_INVALID_DEVICE);
        assert_eq!(failure(|| stream.alloc_zeros::<u8>(1 << 50)).0, CUDA_ERROR_OUT_OF_MEMORY);
        assert!(compile_ptx("#error unfinished").unwrap_err().to_string().contains("unfinished"));

        let mut checked = stream.fit_builder(&fill);
        checked.arg(&own).arg(&0_u64);
        // SAFETY: nothing is launched.
        unsafe {
            assert!(checked.launch(LaunchConfig::for_num_elems(0)).unwrap_err().report().is_some());
            checked.allow(Rule::EmptyGrid).launch(LaunchConfig::for_num_elems(0)).unwrap();
        }
        assert_eq!(stream.clone_dtoh(&stream.clone_dtod(&foreign).unwrap()).unwrap(), [1, 2, 3, 4]);
        assert!(take_dispatches().is_empty());
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn streams_wait_for_each_others_work_on_a_slice() {
    on_mi300x(|| {
        let [slow, fast] = two_streams();
        let [mut x, mut copy] = [(); 2].map(|()| slow.clone_htod(&[1_u8; 4]).unwrap());
        // From the second round on, events mark the ends of the uses.
        for value in [2, 3] {
            fast.memcpy_htod(&[value; 4], &mut x).unwrap();
            stall(slow.cu_stream());
            slow.memcpy_dtod(&x, &mut copy).unwrap();
            fast.memset_zeros(&mut x).unwrap();
            assert_eq!(fast.clone_dtoh(&copy).unwrap(), [value; 4]);
        }

        // More readers than a slice keeps a list of.
        let readers = (0..20).map(|_| slow.context().new_stream().unwrap());
        let mut seen = Vec::from_iter(readers.map(|reader| reader.clone_htod(&[1_u8; 4]).unwrap()));
        stall(slow.cu_stream());
        slow.memset_zeros(&mut copy).unwrap();
        for seen in &mut seen {
            seen.stream().clone().memcpy_dtod(&copy, seen).unwrap();
        }
        assert!(seen.into_iter().rev().all(|seen| Vec::try_from(seen).unwrap() == [0; 4]));

        // The stall is real: with no tracking, the read comes first.
        slow.memcpy_htod(&[4; 4], &mut x).unwrap();
        // SAFETY: any bytes are valid.
        unsafe { slow.context().disable_event_tracking() };
        stall(slow.cu_stream());
        slow.memset_zeros(&mut x).unwrap();
        assert_eq!(fast.clone_dtoh(&x).unwrap(), [4; 4]);
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn memory_outlasts_the_work_on_it() {
    on_mi300x(|| {
        let [slow, owner] = two_streams();
        // SAFETY: the copy writes every item.
        let mut pinned = unsafe { slow.context().alloc_pinned::<u8>(4) }.unwrap();
        pinned.as_mut_slice().unwrap().fill(0);
        let x = owner.clone_htod(&[7_u8; 4]).unwrap();
        stall(slow.cu_stream());
        slow.memcpy_dtoh(&x, &mut pinned).unwrap();
        assert!(!slow.record_event(None).unwrap().is_complete(), "the copy has not waited");
        drop(x);
        let reused = owner.clone_htod(&[8_u8; 4]).unwrap();
        assert_eq!(pinned.as_slice().unwrap(), [7; 4]);

        stall(slow.cu_stream());
        slow.memcpy_dtoh(&reused, &mut pinned).unwrap();
        assert_eq!(pinned.as_slice().unwrap(), [8; 4]);
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_graph_keeps_its_memory_and_code() {
    on_mi300x(|| {
        let ((stream, fill), (other, unrelated)) = (library(), library());
        let mut input = stream.clone_htod(&[1_u32; 4]).unwrap();
        let mut output = stream.clone_htod(&[0_u32; 4]).unwrap();
        let spare = stream.clone_htod(&[6_u32; 4]).unwrap();

        stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        let scratch = stream.clone_dtod(&input).unwrap();
        let branch = stream.fork().unwrap();
        let mut second = branch.clone_dtod(&scratch).unwrap();
        // SAFETY: the arguments are the kernel's.
        unsafe {
            branch
                .launch_builder(&fill)
                .arg(&mut second)
                .arg(&0_u64)
                .launch(LaunchConfig::for_num_elems(1))
        }
        .unwrap();
        // This joins the branch, which wrote the slice.
        stream.memcpy_dtod(&second, &mut output).unwrap();
        // None of this is captured, or ruins the capture.
        assert!(failure(|| stream.clone_dtoh(&input)).1.contains("cannot be captured"));
        assert_eq!(other.clone_dtoh(&other.clone_dtod(&spare).unwrap()).unwrap(), [6; 4]);
        drop((scratch, second, fill, unrelated, spare, branch));
        assert_eq!(stream.capture_status().unwrap(), CU_STREAM_CAPTURE_STATUS_ACTIVE);
        let graph = stream.end_capture(FLAGS).unwrap().unwrap();
        assert_eq!((other.clone_dtoh(&output).unwrap(), take_dispatches().len()), (vec![0; 4], 0));

        graph.upload().unwrap();
        let bystanders = [(); 8].map(|()| stream.clone_htod(&[9_u32; 4]).unwrap());
        for value in [2, 3] {
            let staged = other.clone_htod(&[value; 4]).unwrap();
            stall(other.cu_stream());
            other.memcpy_dtod(&staged, &mut input).unwrap();
            graph.launch().unwrap();
            assert_eq!(other.clone_dtoh(&output).unwrap(), [value; 4]);
        }
        assert!(bystanders.into_iter().all(|slice| Vec::try_from(slice).unwrap() == [9; 4]));
        assert_eq!(take_dispatches().len(), 2);
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_capture_that_fails_or_is_left_open_holds_nothing_back() {
    on_mi300x(|| {
        let [stream, other] = two_streams();
        let context = other.context();
        stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        assert!(
            failure(|| stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL)).1.contains("already")
        );
        assert!(stream.synchronize().is_err() && stream.end_capture(FLAGS).is_err());

        let left = context.new_stream().unwrap();
        let free = context.mem_get_info().unwrap().0;
        left.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        drop((left.alloc_zeros::<u8>(64 << 20).unwrap(), left));
        let moved = context.new_stream().unwrap();
        moved.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        let slice = moved.alloc_zeros::<u8>(64 << 20).unwrap();
        std::thread::spawn(|| drop((slice, moved))).join().unwrap();
        context.synchronize().unwrap();
        assert!(context.mem_get_info().unwrap().0 > free - (32 << 20));
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn threads_share_slices_while_others_capture() {
    on_mi300x(|| {
        let (stream, fill) = library();
        let shared = stream.clone_htod(&[5_u32; 64]).unwrap();
        let work = |captures: bool| {
            let own = stream.context().per_thread_stream();
            assert!(own == stream.context().per_thread_stream() && own != stream);
            for _ in 0..50 {
                if captures {
                    own.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
                }
                let mut copy = own.clone_dtod(&shared).unwrap();
                let mut launch = own.launch_builder(&fill);
                // SAFETY: the arguments are the kernel's.
                unsafe { launch.arg(&mut copy).arg(&0_u64).launch(LaunchConfig::for_num_elems(1)) }
                    .unwrap();
                if captures {
                    own.end_capture(FLAGS).unwrap().unwrap().launch().unwrap();
                }
                assert_eq!(own.clone_dtoh(&copy).unwrap(), [5; 64]);
            }
        };
        std::thread::scope(|scope| {
            for captures in [true, true, false, false] {
                scope.spawn(move || work(captures));
            }
        });
        assert_eq!(take_dispatches().len(), 200);
    });
}
