//! Builds whole programs that launch with `<<<>>>`, for tests that `cargo xtask hip-test` runs.

use std::process::Command;

use warpfit::Device;

use crate::standin::set_by_xtask;

/// A C++17 compiler for `.hip` files. What it links runs on the stand-in, as each of `devices`.
pub fn hipcc(devices: &[&str]) -> Command {
    let mut command = Command::new(set_by_xtask("WARPFIT_TEST_HIPCC"));
    for device in devices {
        let device = Device::named(device).expect("a device of the catalogue");
        command.arg(format!("--offload-arch={}", device.arch()));
    }
    command.arg("-std=c++17");
    command
}

/// nvcc, set to C++17 and an H100.
pub fn nvcc() -> Command {
    let mut command = Command::new(set_by_xtask("WARPFIT_TEST_NVCC"));
    command.args(["-std=c++17", "-arch=sm_90"]);
    command
}

/// Runs `command`, and returns what it printed. Fails with its complaints if it fails.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{printed}{complaints}", output.status);
    printed
}
