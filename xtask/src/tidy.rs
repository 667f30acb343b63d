//! Runs clang-tidy, as `.clang-tidy` sets it up, on the project's host C and C++.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use walkdir::{DirEntry, WalkDir};

use crate::process::{entries, run, workspace};
use crate::tools;

/// Each extension, with its language. A header is checked where it is included.
const LANGUAGES: [(&str, &str); 3] =
    [("c", "-std=gnu11"), ("cc", "-std=c++17"), ("cpp", "-std=c++17")];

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
            let is_its = |(end, _): &&(&str, &str)| file.extension().is_some_and(|its| its == *end);
            let Some((_, language)) = LANGUAGES.iter().find(is_its) else { continue };
            checked += 1;
            let mut tidy = Command::new(clang.join("bin/clang-tidy"));
            tidy.arg("--quiet").arg("--config-file").arg(workspace().join(".clang-tidy"));
            tidy.arg(&file).args(["--", language]).args(WARNINGS).args(&includes);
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

/// Everything under `top` but build output, hidden folders, and the inputs of tests.
fn walk(top: &Path) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        let is_foreign = name.starts_with('.') || ["target", "data"].contains(&&*name);
        entry.depth() == 0 || !is_foreign
    })
}
