//! `WARPFIT_ALSO` and `WARPFIT_RECORD` around a cudarc launch.

#![allow(clippy::unwrap_used)]

use warpfit::batch::Query;
use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::LaunchConfig;
use warpfit::{Device, LaunchPlanner, Rule, Source, Verdict};
use warpfit_tests::child::in_child;

/// Launches 2^32 threads, which any NVIDIA GPU takes and HIP does not, and then a few.
fn launch_many_then_few() -> [warpfit::Result<()>; 2] {
    let context = warpfit::cuda::context(0).unwrap();
    let source = Source::new("idle.cu", r#"extern "C" __global__ void idle() {}"#);
    let binary =
        warpfit::compile(&source, warpfit::cuda::device(&context).unwrap().arch()).unwrap();
    let idle = warpfit::cuda::load(&context, binary.code()).unwrap().load_function("idle").unwrap();
    let stream = context.default_stream();
    let outcomes = [1 << 22, 8].map(|blocks| {
        let config =
            LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (1024, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the kernel takes nothing and does nothing.
        unsafe { stream.fit_builder(&idle).launch(config) }.map(drop)
    });
    stream.synchronize().unwrap();
    outcomes
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn also_fails_what_would_fail_on_an_mi300x() {
    in_child("also", &[("WARPFIT_ALSO", "mi300x".as_ref())], || {
        let [many, few] = launch_many_then_few();
        assert!(many.unwrap_err().report().unwrap().breaks(Rule::ThreadsPerAxis));
        few.unwrap();
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_record_can_be_judged_for_another_device() {
    let file = tempfile::NamedTempFile::new().unwrap();
    in_child("record", &[("WARPFIT_RECORD", file.path().as_os_str())], || {
        assert!(
            [launch_many_then_few(), launch_many_then_few()].iter().flatten().all(Result::is_ok)
        );
        let record = std::fs::read_to_string(std::env::var_os("WARPFIT_RECORD").unwrap()).unwrap();
        let verdicts = |line| {
            let query = Query::from_json(line).unwrap();
            let here = query.planner(Device::named).unwrap();
            let also =
                |planner: &LaunchPlanner| planner.clone().also(Device::named("mi300x").unwrap());
            [&here, &also(&here)].map(|planner| query.check(planner).unwrap().verdict)
        };
        let verdicts: Vec<_> = record.lines().map(verdicts).collect();
        assert_eq!(verdicts, [[Verdict::Fits, Verdict::Fails], [Verdict::Fits; 2]]);
        println!("{record}");
    });
}
