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

/// The script in a built stand-in that runs a program, if its HIP needs a C library of its own.
pub const LOADER: &str = "bin/run";

const SYSTEM_LOADER: &str = "ld-linux-x86-64.so.2";

/// Returns a folder to use as `ROCM_PATH`, after building it over `rocm` if the source changed.
/// `rocm` is an installation, or a folder that Debian's packages were unpacked into.
pub fn build(rocm: &Path) -> Result<PathBuf> {
    let (cache, headers) = (tools::cache()?, tools::HIP.install()?.join("include"));
    let root = cache.join(format!("standin-{:016x}", fingerprint(rocm)?));
    if root.is_dir() {
        return Ok(root);
    }
    eprintln!("building the HSA stand-in into {}", root.display());
    let staging = tempfile::tempdir_in(&cache)?;
    let lib = staging.path().join("lib");
    fs::create_dir(&lib)?;
    fs::create_dir(staging.path().join("bin"))?;
    let folders = ["usr/lib/x86_64-linux-gnu", "lib"].map(|folder| rocm.join(folder));
    let packaged = folders.iter().find(|folder| folder.is_dir());
    let packaged = packaged.with_context(|| format!("{} holds no libraries", rocm.display()))?;
    link_runtime(packaged, &lib)?;
    if packaged.join(SYSTEM_LOADER).is_file() {
        write_loader(packaged, &root, &staging.path().join(LOADER))?;
    }
    run(compiler("runtime")?
        .args(["-fPIC", "-shared", "-pthread", "-idirafter"])
        .arg(headers)
        .arg("-Wl,-soname,libhsa-runtime64.so.1,-z,nodelete,--version-script=exports.map")
        .arg("-o")
        .arg(lib.join("libhsa-runtime64.so.1")))?;
    run(compiler("probe")?
        .arg("-L")
        .arg(&lib)
        .args(["-lamdhip64", "-lhiprtc", "-Wl,--allow-shlib-undefined"])
        .args(["-Wl,-rpath,$ORIGIN/../lib,--disable-new-dtags", "-o"])
        .arg(staging.path().join(PROBE)))?;
    match fs::rename(staging.path(), &root) {
        // Another run may have built the same folder meanwhile.
        Err(error) if !root.is_dir() => Err(error).context("cannot put the stand-in in place"),
        _ => Ok(root),
    }
}

fn write_loader(packaged: &Path, root: &Path, script: &Path) -> Result<()> {
    let [packaged, root] =
        [packaged, root].map(|path| path.display().to_string().replace('\'', r"'\''"));
    let libraries = format!("'{root}/lib:{packaged}'\"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\"");
    let command = format!("exec '{packaged}/{SYSTEM_LOADER}' --library-path {libraries} \"$@\"");
    fs::write(script, format!("#!/bin/sh\n{command}\n"))?;
    run(Command::new("chmod").arg("755").arg(script))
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
fn link_runtime(packaged: &Path, lib: &Path) -> Result<()> {
    let libraries = entries(packaged)?;
    let named = |library: &&PathBuf, prefix: &str| {
        library.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
    };
    let mut needed = String::new();
    for part in ["libamdhip64.so", "libhiprtc.so", "libamd_comgr.so"] {
        let library = libraries.iter().find(|library| named(library, part));
        let library = library.with_context(|| format!("{} has no {part}", packaged.display()))?;
        // Only a package for development has the name that a linker looks for.
        symlink(library, &lib.join(part))?;
        if part != "libamdhip64.so" && !packaged.join(SYSTEM_LOADER).is_file() {
            needed += &output(Command::new("ldd").env_remove("LD_LIBRARY_PATH").arg(library))?;
        }
    }
    for library in &libraries {
        let Some(name) = library.file_name().and_then(|name| name.to_str()) else { continue };
        let is_hip = ["libamdhip64.so", "libhiprtc", "libamd_comgr.so"]
            .iter()
            .any(|prefix| name.starts_with(prefix));
        let is_needed = needed.contains(&format!("\t{name} => {}", packaged.display()));
        if (is_hip || is_needed) && !lib.join(name).exists() {
            symlink(library, &lib.join(name)).with_context(|| format!("cannot link {name}"))?;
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
