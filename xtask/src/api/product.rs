//! Builds the command and the Python package when first needed, and runs them apart from the machine.

use std::cell::OnceCell;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Lines, items};
use crate::process::{cargo, output, workspace};
use crate::python;

pub struct Product {
    scratch: TempDir,
    warpfit: OnceCell<PathBuf>,
    python: OnceCell<PathBuf>,
}

impl Product {
    pub fn new() -> Result<Self> {
        Ok(Self {
            scratch: tempfile::tempdir()?,
            warpfit: OnceCell::new(),
            python: OnceCell::new(),
        })
    }

    /// `program` in a scratch folder, with no GPU and none of the user's variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.scratch.path()).stdin(Stdio::null()).env_clear();
        // HIP obeys CUDA's variable unless it has its own, and the stand-in ignores ROCr's.
        command.env("HIP_VISIBLE_DEVICES", "0");
        command.env("CUDA_VISIBLE_DEVICES", "-1").env("ROCR_VISIBLE_DEVICES", "-1");
        command
            .env("HOME", self.scratch.path())
            .env("PYTHONPATH", self.scratch.path().join("site"));
        command
    }

    /// Writes a file where [`command`](Self::command) runs.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.scratch.path().join(name), text)?)
    }

    /// The path of the command.
    pub fn warpfit(&self) -> Result<&Path> {
        once(&self.warpfit, || build(&["--package=warpfit-cli"], "warpfit"))
    }

    /// The folder of a `python` that imports the package, under [`command`](Self::command).
    pub fn python(&self) -> Result<&Path> {
        once(&self.python, || {
            let source = workspace().join(python::PACKAGE).join("python");
            let site = self.scratch.path().join("site");
            for entry in WalkDir::new(&source) {
                let from = entry?.into_path();
                let to = site.join(from.strip_prefix(&source)?);
                if from.is_dir() { fs::create_dir(to) } else { fs::copy(from, to).map(drop) }?;
            }
            let native = format!("{DLL_PREFIX}warpfit_py{DLL_SUFFIX}");
            let native = build(&["--package=warpfit-py", "--features=extension"], &native)?;
            fs::copy(native, site.join("warpfit/_native.abi3.so"))?;
            python::folder_of_interpreter()
        })
    }

    pub fn python_names(&self) -> Result<Lines> {
        let mut python = self.command(self.python()?.join("python"));
        let names = output(python.arg(workspace().join("xtask/src/api/python_names.py")))?;
        Ok(names.lines().map(String::from).collect())
    }
}

fn once(cell: &OnceCell<PathBuf>, make: impl FnOnce() -> Result<PathBuf>) -> Result<&Path> {
    if let Some(made) = cell.get() {
        return Ok(made);
    }
    let made = make()?;
    Ok(cell.get_or_init(|| made))
}

/// Builds what `selection` names, and returns the path of its `file`.
fn build(selection: &[&str], file: &str) -> Result<PathBuf> {
    let build = "build --quiet --locked --message-format=json-render-diagnostics";
    let messages = output(cargo().args(build.split(' ')).args(selection))?;
    let messages: Vec<Value> = messages.lines().flat_map(serde_json::from_str).collect();
    let paths = messages.iter().flat_map(|message| items(&message["filenames"]));
    let built =
        paths.filter_map(Value::as_str).map(PathBuf::from).find(|path| path.ends_with(file));
    built.with_context(|| format!("cargo built no {file}"))
}
