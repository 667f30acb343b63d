//! `?` works between warpfit's error and cudarc's, with no driver on the machine.

use std::panic::Location;
use std::process::Command;

use warpfit_core::{Device, Kernel, LaunchPlanner, Request};
use warpfit_cuda::Error;
use warpfit_cuda::cudarc::driver::DriverError;
use warpfit_cuda::cudarc::driver::sys::CUresult;

fn code(error: Error) -> CUresult {
    DriverError::from(error).0
}

#[test]
fn the_drivers_code_survives_both_ways() {
    let error = Error::from(DriverError(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS));
    assert!(error.to_string().contains("CUDA_ERROR_ILLEGAL_ADDRESS (code 700)"), "{error}");
    assert_eq!(code(error), CUresult::CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_eq!(code(Error::driver("call", 12_345, String::new())), CUresult::CUDA_ERROR_UNKNOWN);
}

#[test]
fn a_refusal_is_an_invalid_value() {
    let planner = LaunchPlanner::new(Device::named("h100").unwrap());
    let cause = planner.plan(&Kernel::default(), &Request::for_grid(1).block(2048)).unwrap_err();
    let refusal = Error::refused("fill", Location::caller(), cause);
    assert_eq!(code(refusal), CUresult::CUDA_ERROR_INVALID_VALUE);
}

#[test]
fn the_explanation_of_a_refusal_reaches_stderr() {
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "a_refusal_is_an_invalid_value"])
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&child.stderr);
    assert!(stderr.contains("cannot launch `fill`"), "{stderr}");
    assert!(stderr.contains("threads-per-block"), "{stderr}");
}
