//! Lists what CUDA source can count on when it is built for AMD: the headers, and the macros and
//! names that they add to HIP's. The signatures are CUDA's, so the tests against nvcc hold those.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::Lines;
use crate::process::workspace;
use crate::{hipcc, tools};

const FOLDER: &str = "hip-kernels/include/toolkit";

/// The macros of our own that users set or test.
const OURS: [&str; 2] = ["WARPFIT_CUDA_ARCH", "WARPFIT_CUDA_ON_AMD"];

pub fn list() -> Result<Lines> {
    let folder = workspace().join(FOLDER);
    let mut headers = Vec::new();
    for entry in WalkDir::new(&folder).into_iter().filter_entry(|own| own.file_name() != "detail") {
        let path = entry?.into_path();
        if path.is_file() {
            headers.push(path.strip_prefix(&folder)?.display().to_string());
        }
    }
    let include = |name: &str| format!("#include <{name}>\n");
    let whole: String = ["cuda_on_amd.h"]
        .into_iter()
        .chain(headers.iter().map(|own| &**own))
        .map(include)
        .collect();
    let standard = headers.iter().filter_map(|name| name.strip_prefix("cuda/std/"));
    let base: String = ["hip/hip_runtime.h", "assert.h", "limits.h", "stdint.h"]
        .into_iter()
        .chain(standard)
        .map(include)
        .collect();

    let clang = Clang { path: tools::CLANG.install()?.join("bin/clang"), scratch: TempDir::new()? };
    let added = |flags: &str| -> Result<Vec<String>> {
        let (known, all) = (clang.lines(&base, flags)?, clang.lines(&whole, flags)?);
        Ok(all.difference(&known).cloned().collect())
    };
    let is_public = |name: &&str| OURS.contains(name) || !name.to_lowercase().contains("warpfit");
    let (macros, names) = (added("-E -dM")?, added("-fsyntax-only -Xclang -ast-list")?);
    let macros = macros.iter().filter_map(|line| line.split([' ', '(']).nth(1)).filter(is_public);
    let is_path = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "_:".contains(c));
    let names = names.iter().map(|own| &**own).filter(is_public).filter(is_path).collect();

    let headers = headers.iter().map(|name| format!("#include <{name}>"));
    let macros = macros.map(|name| format!("#define {name}"));
    let all = headers.chain(macros).chain(clang.in_a_namespace(&whole, names)?);
    Ok(all.map(|item| format!("cuda_on_amd.h {item}")).collect())
}

struct Clang {
    path: PathBuf,
    scratch: TempDir,
}

impl Clang {
    fn run(&self, source: &str, flags: &str) -> Result<Output> {
        let file = self.scratch.path().join("unit.hip");
        fs::write(&file, source)?;
        let mut clang = Command::new(&self.path);
        clang.current_dir(workspace()).args(hipcc::flags()?).args(flags.split(' '));
        clang.args(["--offload-arch=gfx942", "--cuda-device-only", "-std=c++17", "-I", FOLDER]);
        Ok(clang.arg(file).output()?)
    }

    fn lines(&self, source: &str, flags: &str) -> Result<Lines> {
        let output = self.run(source, flags)?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?.lines().map(String::from).collect())
    }

    /// clang also lists parameters, locals and members. A `using` refuses each of those.
    fn in_a_namespace(&self, headers: &str, names: Vec<&str>) -> Result<Vec<String>> {
        let uses = names.iter().enumerate();
        let uses = uses.map(|(at, name)| format!("namespace use{at} {{ using ::{name}; }}\n"));
        let source = format!("{headers}#line 0 \"uses\"\n{}", String::from_iter(uses));
        let errors = self.run(&source, "-fsyntax-only -ferror-limit=0")?.stderr;
        let errors = String::from_utf8_lossy(&errors);
        let refused: HashSet<usize> = errors
            .lines()
            .filter(|line| line.contains(": error: "))
            .filter_map(|line| line.strip_prefix("uses:")?.split(':').next()?.parse().ok())
            .collect();
        let kept = names.into_iter().enumerate().filter(|(at, _)| !refused.contains(at));
        Ok(kept.map(|(_, name)| name.to_owned()).collect())
    }
}
