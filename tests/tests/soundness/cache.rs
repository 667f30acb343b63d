//! What remembering kernels and launches must never change.

use log::LevelFilter::Warn;
use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::sys;
use warpfit::cuda::cudarc::nvrtc::Ptx;
use warpfit::{Contract, Request, Rule};
use warpfit_tests::logs;

use super::{config, idle, launch, stream};

fn is_primary_context_active() -> bool {
    let (mut flags, mut active) = (0, 0);
    // SAFETY: it writes two integers.
    unsafe { sys::cuDevicePrimaryCtxGetState(0, &mut flags, &mut active) }.result().unwrap();
    active != 0
}

pub fn a_dropped_context_is_destroyed() {
    for _ in 0..2 {
        let stream = stream();
        let function = idle(stream.context(), &[], "");
        launch(&stream, &function, config([1, 1], 32, 100_000)).unwrap();
        stream.fit_config(&function, Contract::new(), Request::for_grid(1).block(32)).unwrap();
        stream.synchronize().unwrap();
        assert!(is_primary_context_active());
        drop((function, stream));
        assert!(!is_primary_context_active());
    }
}

pub fn a_reloaded_module_is_judged_and_opted_in_anew() {
    let stream = stream();
    let mut handles = std::collections::HashSet::new();
    for round in 0..40 {
        let bound = [512, 512, 64][round % 3];
        let function = idle(stream.context(), &[], &format!(".maxntid {bound}"));
        handles.insert(function.cu_function());
        match launch(&stream, &function, config([1, 1], 512, 100_000)) {
            Ok(()) => assert_eq!(bound, 512),
            Err(error) => {
                assert!(bound == 64 && error.report().unwrap().breaks(Rule::LaunchBounds))
            }
        }
    }
    assert!(handles.len() < 40, "no handle was reused, so nothing was tested");
}

pub fn launches_that_passed_hide_no_warning() {
    let stream = stream();
    // The code of a module that warpfit loaded would prove these launches safe.
    let code = Ptx::from_src(warpfit_tests::pretend::ptx("idle", &[], "", ""));
    let function = stream.context().load_module(code).unwrap().load_function("idle").unwrap();
    let warnings =
        |grid| logs::during(Warn, || launch(&stream, &function, config(grid, 8, 0)).unwrap()).len();
    let large = [65_536, 4_096];
    assert_eq!([[65_536, 1], [1, 4_096], large, large].map(warnings), [0, 0, 1, 1]);

    // Nor does one that passed before there was a logger.
    warpfit::cuda::clear_cache();
    launch(&stream, &function, config(large, 8, 0)).unwrap();
    assert_eq!(warnings(large), 1);
}

pub fn thousands_of_kernels_leave_a_capture_whole() {
    const KERNELS: usize = 4_200;
    let stream = stream();
    let entries = (0..KERNELS).map(|index| format!(".entry k{index}() {{ ret; }}\n"));
    let code = warpfit_tests::pretend::ptx("first", &[], "", "") + &String::from_iter(entries);
    let module = warpfit::cuda::load(stream.context(), code.as_bytes()).unwrap();
    let functions: Vec<_> =
        (0..KERNELS).map(|index| module.load_function(&format!("k{index}")).unwrap()).collect();
    // Only a cache could still hold this one's module.
    launch(&stream, &idle(stream.context(), &[], ""), config([1, 1], 32, 0)).unwrap();

    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    for function in &functions {
        launch(&stream, function, config([1, 1], 32, 0)).unwrap();
    }
    warpfit::cuda::clear_cache();
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    stream.end_capture(flags).unwrap().unwrap().launch().unwrap();
    stream.synchronize().unwrap();
}
