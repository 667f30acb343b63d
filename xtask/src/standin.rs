//! Builds tests/hsa-standin, which lets AMD's HIP runtime run with no GPU.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::process::{entries, output, run, workspace};
use crate::tools;

/// The probe's path in a built stand-in.
pub const PROBE: &str = "bin/probe";

/// Where the stand-in's source and recordings are.
pub fn source() -> PathBuf {
    workspace().join("tests/hsa-standin")
}

/// Returns a folder to use as `ROCM_PATH`, after building it over `rocm` if the source changed.
pub fn build(rocm: &Path) -> Result<PathBuf> {
    let cache = tools::cache()?;
    let root = cache.join(format!("standin-{:016x}", fingerprint(rocm)?));
    if root.is_dir() {
        return Ok(root);
    }
    eprintln!("building the HSA stand-in into {}", root.display());
    let staging = tempfile::tempdir_in(&cache)?;
    let lib = staging.path().join("lib");
    fs::create_dir(&lib)?;
    fs::create_dir(staging.path().join("bin"))?;
    link_runtime(rocm, &lib)?;
    run(compiler("runtime")?
        .args(["-fPIC", "-shared", "-pthread", "-idirafter"])
        .arg(rocm.join("include"))
        .arg("-Wl,-soname,libhsa-runtime64.so.1,-z,nodelete,--version-script=exports.map")
        .arg("-o")
        .arg(lib.join("libhsa-runtime64.so.1")))?;
    run(compiler("probe")?
        .arg("-L")
        .arg(&lib)
        .args(["-lamdhip64", "-lhiprtc", "-Wl,-rpath,$ORIGIN/../lib,--disable-new-dtags", "-o"])
        .arg(staging.path().join(PROBE)))?;
    match fs::rename(staging.path(), &root) {
        // Another run may have built the same folder meanwhile.
        Err(error) if !root.is_dir() => Err(error).context("cannot put the stand-in in place"),
        _ => Ok(root),
    }
}

fn fingerprint(rocm: &Path) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    (rocm, include_str!("standin.rs")).hash(&mut hasher);
    for part in ["runtime", "probe"] {
        for file in entries(&source().join(part))? {
            fs::read(file)?.hash(&mut hasher);
        }
    }
    Ok(hasher.finish())
}

/// The C compiler, given every C file of `part`.
fn compiler(part: &str) -> Result<Command> {
    let folder = source().join(part);
    let mut files = entries(&folder)?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "c"));
    let mut command = Command::new(env::var_os("CC").unwrap_or_else(|| "cc".into()));
    command
        .current_dir(folder)
        .args(["-std=gnu11", "-O2", "-g", "-Wall", "-Wextra", "-Wno-unused-parameter"])
        .args(files);
    Ok(command)
}

/// HIP looks for its dependencies beside itself first. So `lib` gets links to it and to all that
/// it needs but ROCr, whose place the stand-in takes, and `rocm` stays as packaged.
fn link_runtime(rocm: &Path, lib: &Path) -> Result<()> {
    let packaged = rocm.join("lib");
    let needed = output(
        Command::new("ldd")
            .env_remove("LD_LIBRARY_PATH")
            .args(["libhiprtc.so", "libamd_comgr.so"].map(|name| packaged.join(name))),
    )?;
    for library in entries(&packaged)? {
        let Some(name) = library.file_name().and_then(|name| name.to_str()) else { continue };
        let is_hip = ["libamdhip64.so", "libhiprtc", "libamd_comgr.so"]
            .iter()
            .any(|prefix| name.starts_with(prefix));
        if is_hip || needed.contains(&format!("\t{name} => {}", packaged.display())) {
            symlink(&library, &lib.join(name)).with_context(|| format!("cannot link {name}"))?;
        }
    }
    Ok(())
}

#[cfg(unix)]
fn symlink(original: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}

#[cfg(not(unix))]
fn symlink(_: &Path, _: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}
