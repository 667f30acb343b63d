//! What builds beside an nvcc that is newer than cudarc knows.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Cargo's complaints, if `cargo check` fails in `folder`. Only the checkout has cargo settings.
fn check(folder: &Path, arguments: &[&str]) -> Result<(), String> {
    let toolkit = tempfile::tempdir().unwrap();
    let nvcc = toolkit.path().join("nvcc");
    let banner = r"nvcc\nCopyright\nBuilt\nCuda compilation tools, release 99.0, V99.0.1\n";
    fs::write(&nvcc, format!("#!/bin/sh\nprintf '{banner}'\n")).unwrap();
    fs::set_permissions(&nvcc, fs::Permissions::from_mode(0o755)).unwrap();
    let output = Command::new(env!("CARGO"))
        .current_dir(folder)
        .args(["check", "--offline", "--target-dir"])
        .arg(concat!(env!("CARGO_TARGET_TMPDIR"), "/newer-nvcc"))
        .args(arguments)
        .env("PATH", format!("{}:{}", toolkit.path().display(), env::var("PATH").unwrap()))
        // A change of this makes cudarc look for its version again.
        .env("CUDA_HOME", toolkit.path())
        .env_remove("CUDARC_CUDA_VERSION")
        .output()
        .unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    if output.status.success() { Ok(()) } else { Err(complaints.into()) }
}

/// The same for a program that depends on warpfit with `features`, and on `more`.
fn check_program(features: &str, more: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let manifest = format!(
        "package = {{ name = 'program', edition = '2024' }}
        bin = [{{ name = 'program', path = 'main.rs' }}]
        [dependencies]
        warpfit = {{ path = '{CHECKOUT}/crates/warpfit', features = [{features}] }}
        {more}"
    );
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.path().join("main.rs"), "fn main() { _ = warpfit::cuda::context(0); }")
        .unwrap();
    fs::copy(format!("{CHECKOUT}/Cargo.lock"), folder.path().join("Cargo.lock")).unwrap();
    check(folder.path(), &[])
}

#[test]
#[ignore = "builds the CUDA backend again"]
fn an_nvcc_that_cudarc_does_not_know_breaks_no_build_that_names_a_version() {
    check(CHECKOUT.as_ref(), &["--package=warpfit-cuda"]).unwrap();
    let (elsewhere, command) =
        (env::temp_dir(), format!("{CHECKOUT}/crates/warpfit-cli/Cargo.toml"));
    check(&elsewhere, &["--manifest-path", &command]).unwrap();
    check_program("'any-toolkit'", "").unwrap();
    let own = "cudarc = { version = '0.19', default-features = false, features = ['cuda-12000'] }";
    check_program("", own).unwrap();
    // Once this builds, cudarc has stopped refusing, and the docs can drop their warning.
    let refusal = check_program("", "").unwrap_err();
    assert!(refusal.contains("Unsupported cuda toolkit version: `99.0`"), "{refusal}");
}
