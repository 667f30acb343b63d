//! Checks the crates as users get them: packaged, and away from this checkout.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::{cargo, output, run, workspace};

/// What every package holds besides its code.
const PAPERS: [&str; 3] = ["LICENSE-APACHE", "LICENSE-MIT", "README.md"];

/// All that a project which depends on the core alone compiles, with the default features.
const CORE_ALONE: &[&str] = &[
    "warpfit-core",
    "foldhash",
    "log",
    "proc-macro2",
    "quote",
    "strsim",
    "syn",
    "thiserror",
    "thiserror-impl",
    "unicode-ident",
];

pub fn check() -> Result<()> {
    let metadata = "metadata --format-version 1 --all-features --locked";
    let metadata: Value = serde_json::from_str(&output(cargo().args(metadata.split(' ')))?)?;
    let packages = metadata["packages"].as_array().context("cargo lists no packages")?;
    check_rust_version(packages)?;
    check_core_alone()?;

    // Cargo takes a package of a version that it has seen for unchanged, so the folder is new.
    let scratch = tempfile::tempdir()?;
    let published: Vec<_> = packages
        .iter()
        .filter(|package| package["source"].is_null() && package["publish"].is_null())
        .map(|package| (text(package, "name"), text(package, "version")))
        .collect();
    eprintln!("== cargo package");
    run(cargo()
        .args(["package", "--allow-dirty", "--locked"])
        .args(published.iter().flat_map(|(name, _)| ["--package", name]))
        .env("CARGO_TARGET_DIR", scratch.path().join("target")))?;
    unpack(scratch.path(), &published)?;

    eprintln!("== the packages' own tests, and cargo install");
    let cargo_there = |arguments: &str| {
        run(cargo()
            .current_dir(scratch.path())
            .args(arguments.split(' '))
            .env("CARGO_TARGET_DIR", scratch.path().join("target")))
    };
    cargo_there("test --workspace --tests --quiet --no-fail-fast")?;
    cargo_there("install --path warpfit-cli --debug --locked --root installed")?;
    let plan = output(
        Command::new(scratch.path().join("installed/bin/warpfit"))
            .current_dir(scratch.path().join("installed"))
            .args("plan --device mi300x --grid 4096 --num-warps 32 --json".split(' ')),
    )?;
    ensure!(serde_json::from_str::<Value>(&plan)?["num_warps"] == 16, "a wrong plan: {plan}");
    Ok(())
}

fn text<'a>(package: &'a Value, key: &str) -> &'a str {
    package[key].as_str().unwrap_or_default()
}

/// Makes a workspace of the packages alone, in which they depend on each other.
fn unpack(folder: &Path, packages: &[(&str, &str)]) -> Result<()> {
    let mut manifest =
        "[workspace]\nresolver = \"3\"\nmembers = [\"warpfit*\"]\n[patch.crates-io]\n".to_owned();
    for (name, version) in packages {
        let archive = format!("target/package/{name}-{version}.crate");
        run(Command::new("tar").current_dir(folder).args(["-xzf", &archive]))?;
        fs::rename(folder.join(format!("{name}-{version}")), folder.join(name))?;
        for paper in PAPERS {
            ensure!(folder.join(name).join(paper).is_file(), "the package {name} has no {paper}");
        }
        writeln!(manifest, "{name} = {{ path = \"{name}\" }}")?;
    }
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(workspace().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    Ok(())
}

/// Clippy holds our own use of `std` to the stated version; this holds the dependencies to it.
fn check_rust_version(packages: &[Value]) -> Result<()> {
    let minor = |version: &str| version.split('.').nth(1).and_then(|part| part.parse::<u32>().ok());
    let ours = env!("CARGO_PKG_RUST_VERSION");
    for package in packages {
        let (name, theirs) = (text(package, "name"), text(package, "rust_version"));
        ensure!(minor(theirs) <= minor(ours), "{name} needs Rust {theirs}, and we state {ours}");
    }
    Ok(())
}

fn check_core_alone() -> Result<()> {
    let tree = "tree --package warpfit-core --edges normal,build --target all --prefix none";
    for line in output(cargo().args(tree.split(' ')))?.lines() {
        let name = line.split(' ').next().unwrap_or(line);
        ensure!(
            CORE_ALONE.contains(&name),
            "a project that depends on warpfit-core alone would compile {name}. \
             If that is no GPU, command-line or format crate, add it to CORE_ALONE in {}",
            file!()
        );
    }
    Ok(())
}
