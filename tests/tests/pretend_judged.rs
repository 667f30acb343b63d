//! Launches of a module that warpfit loaded are judged by its code, with their real arguments.

#![cfg(test)]
#![cfg(target_os = "linux")]

use std::sync::Arc;

use log::LevelFilter;
use warpfit::cuda::cudarc::driver::{
    CudaFunction, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg,
};
use warpfit::cuda::cudarc::nvrtc::Ptx;
use warpfit::cuda::{FitStream, TwinModule};
use warpfit::{Axis, Binary, Contract, DeclaredKernel, Error, Gpu, Request, Rule, Verdict};
use warpfit_tests::allocations::{self, Counting};
use warpfit_tests::{logs, pretend};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const ROWS: &str = include_str!("../data/cuda/rows.ptx");
/// No kernel runs on this driver.
const OUT: u64 = 0x7f00_0000_0000;
const PITCH: i32 = 1 << 16;
/// The most rows of that pitch whose start fits an `int`.
const MOST: u32 = 1 << 15;

fn function(ptx: &str, name: &str) -> (Arc<CudaStream>, CudaFunction) {
    let context = warpfit::cuda::context(0).unwrap();
    let module = warpfit::cuda::load(&context, ptx.as_bytes()).unwrap();
    (context.new_stream().unwrap(), module.load_function(name).unwrap())
}

fn declare(name: &str, contract: Contract) -> (Gpu, DeclaredKernel) {
    let gpu = Gpu::open(0).unwrap();
    let kernel = gpu.load(ROWS.as_bytes().to_vec()).unwrap().declare(name, contract).unwrap();
    (gpu, kernel)
}

fn config(rows: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (rows, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 }
}

fn request(rows: u32) -> Request {
    warpfit::cuda::request(config(rows))
}

fn grids() -> Vec<[u32; 3]> {
    pretend::take_launches().iter().map(|launch| launch.grid).collect()
}

#[track_caller]
fn assert_wraps<T>(result: warpfit::Result<T>) {
    let error = result.map(drop).unwrap_err();
    let violation = &error.report().unwrap_or_else(|| panic!("{error}")).violations()[0];
    assert_eq!((violation.rule(), violation.line()), (Rule::IndexWidth, Some(5)), "{error}");
    assert!(matches!(&error, Error::Refused { site, .. } if site.file() == file!()), "{error}");
    assert!(error.to_string().contains("tests/data/cuda/rows.cu:5"), "{error}");
}

#[test]
fn a_checked_launch_is_refused_by_its_arguments_also_after_larger_ones_passed() {
    pretend::on(|| {
        let (stream, mark) = function(ROWS, "mark_rows");
        // SAFETY: nothing runs.
        let launch = |rows, pitch: i32| unsafe {
            stream.fit_builder(&mark).arg(&OUT).arg(&pitch).launch(config(rows))
        };
        for _ in 0..2 {
            launch(1 << 20, 8).unwrap();
            launch(MOST, PITCH).unwrap();
            assert_wraps(launch(MOST + 1, PITCH));
            assert_wraps(launch(3, i32::MAX));
        }
        assert_eq!(grids().len(), 4);
        let mut builder = stream.fit_builder(&mark);
        // SAFETY: nothing runs.
        unsafe { builder.allow(Rule::IndexWidth).arg(&OUT).arg(&PITCH).launch(config(MOST + 1)) }
            .unwrap();
        assert_wraps(launch(MOST + 1, PITCH));
        assert_eq!(grids(), [[MOST + 1, 1, 1]]);
    });
}

#[test]
fn no_growing_launch_slips_through_a_range_that_passed() {
    pretend::on(|| {
        let (stream, mark) = function(ROWS, "mark_rows");
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let [rows, pitch] = [(); 2].map(|()| 1 + (random.u32(..1 << 20) >> random.u32(..8)));
            let mut builder = stream.fit_builder(&mark);
            // SAFETY: nothing runs.
            let launched = unsafe { builder.arg(&OUT).arg(&pitch).launch(config(rows)) };
            let fits = u64::from(rows - 1) * u64::from(pitch) < 1 << 31;
            assert_eq!(launched.is_ok(), fits, "{rows} rows of {pitch}");
        }
    });
}

#[test]
fn a_wide_argument_counts_by_the_bytes_that_the_driver_takes() {
    pretend::on(|| {
        let (stream, mark) = function(ROWS, "mark_rows");
        // SAFETY: nothing runs.
        let launch = |pitch: u64| unsafe {
            stream.fit_builder(&mark).arg(&OUT).arg(&pitch).launch(config(MOST + 1))
        };
        launch(1 << 40 | 8).unwrap();
        assert_wraps(launch(1 << 40 | 1 << 16));
    });
}

#[test]
fn what_is_not_seen_raises_no_alarm() {
    #[repr(C)]
    struct Pitch(i32);
    // SAFETY: it is one integer.
    unsafe impl DeviceRepr for Pitch {}

    pretend::on(|| {
        let (stream, mark) = function(ROWS, "mark_rows");
        let foreign = stream.context().load_module(Ptx::from_src(ROWS)).unwrap();
        let foreign = foreign.load_function("mark_rows").unwrap();
        // SAFETY: nothing runs.
        let messages = logs::during(LevelFilter::Debug, || unsafe {
            stream
                .fit_builder(&mark)
                .arg(&OUT)
                .arg(&Pitch(PITCH))
                .launch(config(MOST + 1))
                .unwrap();
            stream.fit_builder(&foreign).arg(&OUT).arg(&PITCH).launch(config(MOST + 1)).unwrap();
        });
        let count = |words| messages.iter().filter(|line| line.contains(words)).count();
        assert_eq!((count("index-width"), count("was not loaded by")), (2, 1), "{messages:?}");
        assert_eq!(count("warning"), 0, "{messages:?}");
    });
}

#[test]
fn a_plan_is_judged_when_it_gets_its_arguments() {
    pretend::on(|| {
        let (gpu, mark) = declare("mark_rows", Contract::new());
        let kept = mark.plan(request(MOST + 1)).unwrap();
        let allowed = mark.plan(request(MOST + 1).allow(Rule::IndexWidth)).unwrap();
        let (stream, function) = function(ROWS, "mark_rows");
        let own = stream.declare(&function, Contract::new()).unwrap();
        let builder = || stream.plan_builder(&own).arg(&OUT).arg(&PITCH);
        // SAFETY: nothing runs.
        unsafe {
            assert_wraps(gpu.launch(&mark, request(MOST + 1), &[&OUT, &PITCH]));
            assert_wraps(gpu.execute(&mark, &kept, &[&OUT, &PITCH]));
            assert_wraps(builder().launch(request(MOST + 1)));
            assert_wraps(builder().execute(&own.plan(request(MOST + 1)).unwrap()));
            assert!(grids().is_empty());
            gpu.execute(&mark, &kept, &[&OUT, &8]).unwrap();
            gpu.execute(&mark, &allowed, &[&OUT, &PITCH]).unwrap();
            let plan = builder().launch(request(MOST)).unwrap();
            assert!(!plan.unchecked().contains(Rule::IndexWidth));
        }
        assert_eq!(grids().len(), 3);
    });
}

#[test]
fn a_variant_that_wraps_gives_way_to_one_that_does_not() {
    pretend::on(|| {
        let (gpu, narrow) = declare("mark_rows", Contract::new());
        let mark = narrow.or(declare("mark_rows_wide", Contract::new()).1).unwrap();
        for rows in [MOST, MOST + 1] {
            // SAFETY: nothing runs.
            unsafe { gpu.launch(&mark, request(rows), &[&OUT, &PITCH]) }.unwrap();
        }
        let launched = pretend::take_launches().into_iter().map(|launch| launch.kernel);
        assert_eq!(Vec::from_iter(launched), ["mark_rows", "mark_rows_wide"]);
    });
}

#[test]
fn a_wrap_behind_a_branch_on_data_is_launched_and_logged_once() {
    pretend::on(|| {
        let (gpu, mark) = declare("mark_wanted_rows", Contract::new());
        let messages = logs::during(LevelFilter::Warn, || {
            for rows in [MOST, MOST + 1, MOST + 1, 2 * MOST] {
                // SAFETY: nothing runs.
                unsafe { gpu.launch(&mark, request(rows), &[&OUT, &PITCH, &OUT]) }.unwrap();
            }
        });
        assert!(matches!(&messages[..], [one] if one.contains("rows.cu:13")), "{messages:?}");
        assert_eq!(grids().len(), 4);
    });
}

#[test]
fn only_a_stride_that_the_code_bears_out_gets_a_cap() {
    pretend::on(|| {
        let request = Request::for_grid([1, 70_000]).block(1);
        let blocks = |name, contract, request| {
            let (stream, function) = function(ROWS, name);
            let config = stream.fit_config(&function, contract, request);
            let rule = |error: Error| error.report().unwrap().violations()[0].rule();
            config.map(|config| config.unwrap().grid_dim.1).map_err(rule)
        };
        let (inferred, claimed) = (Contract::new().infer(), Contract::new().stride(Axis::Y));
        assert_eq!(blocks("count_strided", inferred, request), Ok(65_535));
        assert_eq!(blocks("count_strided", Contract::new(), request), Err(Rule::GridDim));
        assert_eq!(blocks("count_direct", inferred, request), Err(Rule::GridDim));
        assert_eq!(blocks("count_direct", claimed, request), Err(Rule::Contract));
        assert_eq!(blocks("count_direct", claimed, request.allow(Rule::Contract)), Ok(65_535));
    });
}

#[test]
fn a_safe_reading_settles_the_width_of_a_twin() {
    pretend::on(|| {
        let stream = warpfit::cuda::context(0).unwrap().new_stream().unwrap();
        let binary = Binary::from(ROWS.as_bytes().to_vec()).twin("mark_cells").unwrap();
        let module = TwinModule::load(stream.context(), binary).unwrap();
        let mark = module.declare("mark_cells", Contract::new()).unwrap();
        let (request, cells) =
            (Request::for_grid([128, 70_000]).block(256), 128 * 70_000 * 256_u64);
        let unproved = mark.plan(request).unwrap_err();
        assert!(unproved.to_string().contains("index-width"), "{unproved}");
        // SAFETY: nothing runs.
        let plan = unsafe { stream.plan_builder(&mark).arg(&OUT).arg(&cells).launch(request) };
        assert_eq!((plan.unwrap().verdict(), grids().len()), (Verdict::Repaired, 2));
    });
}

#[test]
fn the_slices_of_an_offset_kernel_are_judged() {
    pretend::on(|| {
        let body = ".reg .b32 %r<4>; .reg .b64 %rd<4>;
            ld.param.u64 %rd0, [p0]; ld.param.u64 %rd1, [p1+8]; cvt.u32.u64 %r0, %rd1;
            mov.u32 %r1, %ctaid.y; add.s32 %r2, %r0, %r1; shl.b32 %r3, %r2, 14;
            cvt.s64.s32 %rd2, %r3; add.s64 %rd3, %rd0, %rd2; st.global.u8 [%rd3], 1;";
        let (stream, mark) = function(&pretend::ptx("mark", &["u64", "b8 [48]"], "", body), "mark");
        let mark = stream.declare(&mark, Contract::new().offset(Axis::Y)).unwrap();
        // SAFETY: nothing runs.
        let launch = |rows: u64| unsafe {
            stream.plan_builder(&mark).arg(&OUT).launch(Request::for_grid([1, rows]).block(1))
        };
        let refusal = launch((1 << 17) + 1).unwrap_err();
        assert!(refusal.to_string().contains("index-width") && grids().is_empty(), "{refusal}");
        launch(1 << 17).unwrap();
    });
}

#[test]
fn records_carry_the_arguments_that_an_index_depends_on() {
    let folder = tempfile::tempdir().unwrap();
    pretend::on_with(&[("WARPFIT_RECORD", folder.path().join("record").as_os_str())], || {
        let (gpu, declared) = declare("mark_rows", Contract::new());
        let (stream, mark) = function(ROWS, "mark_rows");
        // SAFETY: nothing runs.
        unsafe {
            stream.fit_builder(&mark).arg(&OUT).arg(&640).launch(config(8)).unwrap();
            assert_wraps(gpu.launch(&declared, request(MOST + 1), &[&OUT, &PITCH]));
        }
        let text = std::fs::read_to_string(std::env::var_os("WARPFIT_RECORD").unwrap()).unwrap();
        let args =
            |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["args"].to_string();
        assert_eq!(Vec::from_iter(text.lines().map(args)), ["[null,640]", "[null,65536]"]);
    });
}

#[test]
fn judging_new_sizes_allocates_nothing_once_warm() {
    pretend::on(|| {
        let count = |name: &str, is_read: bool| {
            let (stream, mut mark) = function(ROWS, name);
            if !is_read {
                let module = stream.context().load_module(Ptx::from_src(ROWS)).unwrap();
                mark = module.load_function(name).unwrap();
            }
            let declared = stream.declare(&mark, Contract::new()).unwrap();
            // SAFETY: nothing runs.
            let launch = |rows: u32| unsafe {
                let pitch = 3 * rows;
                stream.fit_builder(&mark).arg(&OUT).arg(&pitch).launch(config(rows)).unwrap();
                stream.plan_builder(&declared).arg(&OUT).arg(&pitch).launch(request(rows)).unwrap();
            };
            (2..=1000).step_by(2).for_each(launch);
            allocations::during(|| (3..1000).step_by(2).for_each(launch))
        };
        assert_eq!(count("mark_rows", true), count("mark_rows", false));
    });
}
