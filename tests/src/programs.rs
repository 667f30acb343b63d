//! Builds whole programs that launch with `<<<>>>`, for tests that `cargo xtask hip-test` or `cpp-test` runs.

use std::path::{Path, PathBuf};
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

/// A path in the unpacked tarball, under `cargo xtask cpp-test`.
pub fn package(path: &str) -> PathBuf {
    set_by_xtask("WARPFIT_TEST_PACKAGE").join(path)
}

/// A path in crates/warpfit-c.
pub fn c_source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/warpfit-c").join(path)
}

/// The path of `cmake`, `ninja` or `pkg-config`, under `cargo xtask cpp-test`.
pub fn build_tool(name: &str) -> PathBuf {
    set_by_xtask("WARPFIT_TEST_CMAKE").join(name)
}

/// What pkg-config says to compile and link with the package.
pub fn package_flags() -> Vec<String> {
    let mut query = Command::new(build_tool("pkg-config"));
    query.env("PKG_CONFIG_PATH", package("lib/pkgconfig")).args(["--cflags", "--libs", "warpfit"]);
    succeed(&mut query).split_whitespace().map(String::from).collect()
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
