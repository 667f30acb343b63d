//! The tests and benchmarks that need an NVIDIA GPU: run here, or packed for a machine with no Rust.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{cargo, entries, output, run, workspace};

#[derive(clap::Args)]
pub struct Selection {
    /// The test files or benchmarks to take [default: all]
    names: Vec<String>,
    /// Run nothing: put the binaries and a `run.sh` into this folder
    #[arg(long, value_name = "FOLDER")]
    pack: Option<PathBuf>,
}

/// A binary and its arguments.
type Step = (PathBuf, &'static [&'static str]);

pub fn test(selection: &Selection) -> Result<()> {
    let names = selection.or_all("tests/tests", "gpu_")?;
    let tests = build(cargo().args(["test", "--no-run"]), "test", &names)?;
    // One at a time: they share the GPU's memory, and some capture graphs.
    let arguments: &[_] = &["--ignored", "--test-threads=1", "--show-output"];
    selection.run_or_pack(&tests.into_iter().map(|test| (test, arguments)).collect::<Vec<_>>())
}

pub fn bench(selection: &Selection) -> Result<()> {
    let names = selection.or_all("tests/benches", "")?;
    let benches = build(cargo().args(["bench", "--no-run"]), "bench", &names)?;
    selection.run_or_pack(&benches.into_iter().map(|bench| (bench, &[][..])).collect::<Vec<_>>())
}

/// Builds these targets of the tests' crate, and returns their binaries.
fn build(cargo: &mut Command, kind: &str, names: &[String]) -> Result<Vec<PathBuf>> {
    cargo.args(["--package=warpfit-tests", "--message-format=json-render-diagnostics"]);
    let messages = output(cargo.args(names.iter().map(|name| format!("--{kind}={name}"))))?;
    let messages =
        messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let binaries = messages.filter(|message| message["target"]["kind"][0] == kind);
    let mut binaries: Vec<PathBuf> =
        binaries.filter_map(|message| message["executable"].as_str().map(Into::into)).collect();
    ensure!(!binaries.is_empty(), "cargo built no {kind}");
    binaries.sort();
    Ok(binaries)
}

impl Selection {
    fn or_all(&self, folder: &str, prefix: &str) -> Result<Vec<String>> {
        if !self.names.is_empty() {
            return Ok(self.names.clone());
        }
        let files = entries(&workspace().join(folder))?;
        let is_rust = |path: &&PathBuf| {
            path.join("main.rs").exists()
                || path.extension().is_some_and(|extension| extension == "rs")
        };
        let names = files.iter().filter(is_rust).filter_map(|path| path.file_stem()?.to_str());
        Ok(names.filter(|name| name.starts_with(prefix)).map(String::from).collect())
    }

    fn run_or_pack(&self, steps: &[Step]) -> Result<()> {
        if let Some(folder) = &self.pack {
            return pack(steps, folder)
                .with_context(|| format!("cannot pack into {}", folder.display()));
        }
        let fails = |(binary, arguments): &&Step| {
            run(Command::new(binary).args(*arguments))
                .inspect_err(|error| eprintln!("{error}"))
                .is_err()
        };
        let failed = steps.iter().filter(fails).count();
        ensure!(failed == 0, "{failed} of {} failed", steps.len());
        Ok(())
    }
}

fn pack(steps: &[Step], folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let mut script = "#!/bin/sh\ncd \"$(dirname \"$0\")\" || exit\nstatus=0\n".to_owned();
    for (binary, arguments) in steps {
        let hashed = binary.file_name().unwrap_or_default().to_string_lossy();
        let name = hashed.rsplit_once('-').map_or(&*hashed, |(name, _hash)| name);
        run(Command::new("strip").arg("-o").arg(folder.join(name)).arg(binary))?;
        script += &format!("./{name} {} || status=1\n", arguments.join(" "));
    }
    fs::write(folder.join("run.sh"), script + "exit $status\n")?;
    println!("Copy {} to the GPU machine, and there: sh run.sh", folder.display());
    Ok(())
}
