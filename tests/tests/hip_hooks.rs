//! `WARPFIT_ALSO` and `WARPFIT_RECORD`, through each way to wrap a launch on AMD's runtime.

#![allow(clippy::unwrap_used)]

use std::ffi::OsStr;

use warpfit::batch::Query;
use warpfit::hip::{HipFunction, HipStream, LaunchConfig};
use warpfit::{Contract, Device, Gpu, Request, Rule, Source, Verdict};
use warpfit_tests::child::in_child;
use warpfit_tests::standin;

const IDLE: &str = r#"extern "C" __global__ void idle() {}"#;

/// Runs `test` on an RX 7900 XTX, with one variable set.
#[track_caller]
fn with(variable: &str, value: &OsStr, test: impl FnOnce()) {
    let root = standin::root();
    let device = ("HSA_STANDIN_DEVICE", "rx7900xtx".as_ref());
    in_child(variable, &[("ROCM_PATH", root.as_os_str()), device, (variable, value)], test);
}

fn idle() -> (HipStream, HipFunction) {
    let context = warpfit::hip::context(0).unwrap();
    let binary = warpfit::compile(&Source::new("idle.hip", IDLE), "gfx1100".parse().unwrap());
    let module = warpfit::hip::load(&context, binary.unwrap().code()).unwrap();
    (context.new_stream().unwrap(), module.load_function("idle").unwrap())
}

/// A block of `depth` threads on z, checked, configured and declared.
fn launch_each_way(
    (stream, function): &(HipStream, HipFunction),
    depth: u32,
) -> [warpfit::Result<()>; 3] {
    let config =
        LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, depth), shared_mem_bytes: 0 };
    let request = Request::for_grid(1).block(config.block_dim);
    let declared = stream.declare(function, Contract::new()).unwrap();
    [
        // SAFETY: the kernel takes nothing and does nothing.
        unsafe { stream.fit_builder(function).launch(config) }.map(drop),
        stream.fit_config(function, Contract::new(), request).map(drop),
        // SAFETY: as above.
        unsafe { stream.plan_builder(&declared).launch(request) }.map(drop),
    ]
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn also_fails_each_launch_that_would_fail_elsewhere() {
    with("WARPFIT_ALSO", "".as_ref(), || {
        assert!(launch_each_way(&idle(), 128).iter().all(Result::is_ok))
    });
    with("WARPFIT_ALSO", "mi300x, h100".as_ref(), || {
        let idle = idle();
        assert!(launch_each_way(&idle, 64).iter().all(Result::is_ok));
        for outcome in launch_each_way(&idle, 128) {
            let error = outcome.unwrap_err();
            let [violation] = error.report().unwrap().violations() else { panic!("{error}") };
            assert_eq!((violation.rule(), violation.device()), (Rule::BlockDim, "NVIDIA H100"));
        }
        let warps = idle.0.fit_config(&idle.1, Contract::new(), Request::for_grid(1).num_warps(32));
        assert!(warps.unwrap_err().to_string().contains("32 warps × 64 lanes"));
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_hook_that_cannot_work_is_an_error() {
    with("WARPFIT_ALSO", "mi300y".as_ref(), || {
        let error = Gpu::open(0).unwrap_err().to_string();
        assert!(
            error.contains("WARPFIT_ALSO: unknown device `mi300y`") && error.contains("mi300x"),
            "{error}"
        );
    });
    let folder = tempfile::tempdir().unwrap();
    with("WARPFIT_RECORD", folder.path().as_os_str(), || {
        for outcome in launch_each_way(&idle(), 1) {
            assert!(outcome.unwrap_err().to_string().starts_with("WARPFIT_RECORD: cannot write"));
        }
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn record_writes_each_distinct_launch_once_as_a_batch_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    with("WARPFIT_RECORD", file.path().as_os_str(), || {
        let idle = idle();
        for depth in [128, 128, 2048, 128] {
            assert_eq!(
                launch_each_way(&idle, depth).map(|outcome| outcome.is_ok()),
                [depth == 128; 3]
            );
        }
        let module = Gpu::open(0).unwrap().compile(&Source::new("idle.hip", IDLE).twin("idle"));
        let twinned = module.unwrap().declare("idle", Contract::new()).unwrap();
        let planned =
            [70_000, 1 << 26].map(|rows| twinned.plan(Request::for_grid([1, rows]).block(32)));
        assert_eq!(planned.map(|plan| plan.is_ok()), [true, false]);

        let record = std::fs::read_to_string(std::env::var_os("WARPFIT_RECORD").unwrap()).unwrap();
        let replay = |line| {
            let query = Query::from_json(line).unwrap();
            assert!(query.site.as_ref().unwrap().contains("hip_hooks.rs:"), "{line}");
            query.plan(&query.planner(Device::named).unwrap()).unwrap().verdict
        };
        use Verdict::{Fails, Fits, Repaired};
        assert_eq!(
            record.lines().map(replay).collect::<Vec<_>>(),
            [Fits, Fits, Fits, Fails, Fails, Fails, Repaired, Fails]
        );
        println!("{record}");
    });
}
