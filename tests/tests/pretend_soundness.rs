//! The cases of `soundness` on the pretend driver, and what only its log can show.

#![cfg(test)]
#![cfg(target_os = "linux")]

mod soundness;

use soundness::{cases, config, idle, launch, stream};
use warpfit::tune::{Space, Table};
use warpfit::{Contract, Gpu, Request, Source};
use warpfit_tests::pretend::{self, Event};

cases!(pretend::on);

#[test]
fn no_module_is_unloaded_during_a_capture() {
    pretend::on(|| {
        soundness::cache::thousands_of_kernels_leave_a_capture_whole();
        let unloads = pretend::take_events().into_iter().filter_map(|event| match event {
            Event::Unload { during_capture } => Some(during_capture),
            _ => None,
        });
        assert_eq!(unloads.collect::<Vec<_>>(), [false; 2]);
    });
}

#[test]
fn what_was_unchecked_is_logged_once_for_launches_that_repeat() {
    pretend::on(|| {
        let stream = stream();
        let function = idle(stream.context(), &[], "");
        let messages = warpfit_tests::logs::during(log::LevelFilter::Debug, || {
            (0..3).for_each(|_| launch(&stream, &function, config([4, 1], 64, 0)).unwrap());
        });
        assert!(matches!(&messages[..], [one] if one.contains("unchecked")), "{messages:?}");
    });
}

#[test]
fn a_record_that_cannot_be_written_is_no_misfit_to_the_tuner() {
    pretend::on_with(&[("WARPFIT_RECORD", std::env::temp_dir().as_os_str())], || {
        let gpu = Gpu::open(0).unwrap();
        let module = gpu.load(pretend::ptx("idle", &[], "", "").into_bytes()).unwrap();
        let kernel = module.declare("idle", Contract::new()).unwrap();
        let space = Space::new("idle", ["n"], ["first", "second"]).unwrap();
        let (lookup, mut tried) = (Table::new().lookup(gpu.device(), &space), Vec::new());
        let planned = lookup.choose([1]).first_fit(|variant| {
            tried.push(variant);
            kernel.plan(Request::for_grid(1).block(32))
        });
        assert!(planned.unwrap_err().to_string().starts_with("WARPFIT_RECORD: cannot write"));
        assert_eq!(tried, [0]);
    });
}

#[test]
fn an_empty_cuda_path_loads_nothing_from_the_working_directory() {
    pretend::on_with(&[("CUDA_PATH", "".as_ref())], || {
        let driver = pretend::Driver::install();
        std::env::set_current_dir(driver.folder()).unwrap();
        std::fs::create_dir("lib64").unwrap();
        std::fs::copy("libcuda.so", "lib64/libnvrtc.so.13").unwrap();
        // Whether this machine has an NVRTC does not matter.
        _ = warpfit::compile(&Source::new("empty.cu", ""), "sm_90".parse().unwrap());
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!maps.contains(driver.folder().to_str().unwrap()));
    });
}
