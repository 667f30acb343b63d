//! Runs clang-tidy, as `.clang-tidy` sets it up, on the project's host C and C++.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use walkdir::{DirEntry, WalkDir};

use crate::process::{entries, run, workspace};
use crate::{hipcc, tools};

/// The warnings of the stand-in's own build.
const WARNINGS: [&str; 3] = ["-Wall", "-Wextra", "-Wno-unused-parameter"];

/// The options of `cargo xtask tidy`.
#[derive(clap::Args, Default)]
pub struct Files {
    /// Files or folders to check [default: the whole checkout]
    paths: Vec<PathBuf>,
}

impl Files {
    pub fn check(mut self) -> Result<()> {
        eprintln!("== clang-tidy");
        if self.paths.is_empty() {
            self.paths.push(workspace().to_owned());
        }
        let (clang, rocm) = (tools::CLANG.install()?, tools::HIP.install()?);
        let includes: Vec<_> = entries(&workspace().join("crates"))?
            .iter()
            .map(|folder| format!("-I{}", folder.join("include").display()))
            .collect();
        let (mut checked, mut failed) = (0, Vec::new());
        for entry in self.paths.iter().flat_map(|path| walk(path)) {
            let file = entry?.into_path();
            let Some(language) = language(&file)? else { continue };
            checked += 1;
            let mut tidy = Command::new(clang.join("bin/clang-tidy"));
            tidy.arg("--quiet").arg("--config-file").arg(workspace().join(".clang-tidy"));
            tidy.arg(&file).arg("--").args(language).args(WARNINGS).args(&includes);
            // Or else it counts the system headers' warnings aloud.
            tidy.arg("-fno-caret-diagnostics");
            if run(tidy.arg("-idirafter").arg(rocm.join("include"))).is_err() {
                failed.push(file.display().to_string());
            }
        }
        ensure!(checked > 0, "there is no C or C++ file to check");
        ensure!(failed.is_empty(), "clang-tidy fails on {}", failed.join(", "));
        eprintln!("files checked: {checked}");
        Ok(())
    }
}

/// The flags to read `file` with, if it is one to check. A header is checked where it is included.
///
/// A `.cu` file that launches is read as HIP, and a `.cpp` file as CUDA, so that both halves of the
/// launcher are seen. The other `.cu` files are kernels alone.
fn language(file: &Path) -> Result<Option<Vec<String>>> {
    let launches = || fs::read_to_string(file).map(|text| text.contains("<warpfit/launch.hpp>"));
    // The analyser's default of 225,000 steps for each function takes minutes on C++.
    let cpp = "-std=c++17 -Xclang -analyzer-config -Xclang max-nodes=30000";
    let mut flags: Vec<_> = cpp.split(' ').map(String::from).collect();
    match file.extension().and_then(|end| end.to_str()) {
        Some("c") => flags = vec!["-std=gnu11".to_owned()],
        Some("cu") if launches()? => {
            flags.extend(["-xhip", "--cuda-host-only", "-Qunused-arguments"].map(String::from));
            flags.extend(hipcc::flags()?);
        }
        Some("cc" | "cpp") if launches()? => {
            let headers = tools::NVCC.install()?.join("targets/x86_64-linux/include");
            flags.push(format!("-isystem{}", headers.display()));
        }
        Some("cc" | "cpp") => {}
        _ => return Ok(None),
    }
    Ok(Some(flags))
}

/// Everything under `top` but build output, hidden folders, and the inputs of tests.
fn walk(top: &Path) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        let is_foreign = name.starts_with('.') || ["target", "data"].contains(&&*name);
        entry.depth() == 0 || !is_foreign
    })
}
