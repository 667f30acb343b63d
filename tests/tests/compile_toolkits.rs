//! The build does not depend on which CUDA toolkit is installed.

#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs};

#[test]
#[ignore = "builds the CUDA backend again"]
fn an_nvcc_that_cudarc_does_not_know_breaks_no_build() {
    let toolkit = tempfile::tempdir().unwrap();
    let nvcc = toolkit.path().join("nvcc");
    let banner = r"nvcc\nCopyright\nBuilt\nCuda compilation tools, release 99.0, V99.0.1\n";
    fs::write(&nvcc, format!("#!/bin/sh\nprintf '{banner}'\n")).unwrap();
    fs::set_permissions(&nvcc, fs::Permissions::from_mode(0o755)).unwrap();
    let output = Command::new(env!("CARGO"))
        .args(["check", "--package=warpfit-cuda", "--target-dir"])
        .arg(concat!(env!("CARGO_TARGET_TMPDIR"), "/newer-nvcc"))
        .env("PATH", format!("{}:{}", toolkit.path().display(), env::var("PATH").unwrap()))
        // A change of this makes cudarc look for its version again.
        .env("CUDA_HOME", toolkit.path())
        .env_remove("CUDARC_CUDA_VERSION")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
