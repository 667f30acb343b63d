//! Compiles the library that is preloaded, for the crate to embed: `cargo install` installs none.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    println!("cargo::rerun-if-changed=src/wire");
    println!("cargo::rustc-check-cfg=cfg(supported)");
    let target = |part| env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    let is_supported = (target("OS"), target("ENV")) == ("linux".into(), "gnu".into())
        && matches!(&*target("ARCH"), "x86_64" | "aarch64");
    if !is_supported {
        return;
    }
    println!("cargo::rustc-cfg=supported");
    // With its own unwinder it brings no libgcc_s into a program that expects a newer one.
    if compile(&["-lstatic:-bundle=gcc_eh"]).is_err()
        && let Err(complaints) = compile(&[])
    {
        panic!("cannot compile the library that `warpfit watch` preloads:\n{complaints}");
    }
}

/// It is on every launch's path, so it is optimised in any profile.
fn compile(more: &[&str]) -> Result<(), String> {
    let variable = |name| env::var_os(name).unwrap_or_default();
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["preload/lib.rs", "--crate-name=warpfit_preload", "--crate-type=cdylib"])
        .args(["--edition=2024", "--cfg=supported", "-Copt-level=3", "-Ccodegen-units=1"])
        .args(["-Clto", "-Cstrip=symbols", "-Clink-arg=-Wl,-Bsymbolic"])
        .args([OsString::from("--target"), variable("TARGET")])
        .arg("-o")
        .arg(Path::new(&variable("OUT_DIR")).join("preload.so"))
        .args(more);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let output = rustc.output().map_err(|error| error.to_string())?;
    let complaints = String::from_utf8_lossy(&output.stderr).into_owned();
    output.status.success().then_some(()).ok_or(complaints)
}
