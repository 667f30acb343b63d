//! A `hipcc` whose programs run on the stand-in. conda-forge has none, so a script calls clang.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::run;
use crate::{python, tools};

/// What clang needs in order to read HIP source, with the system's C and C++ libraries.
pub fn flags() -> Result<Vec<String>> {
    let linker = tools::HIP_LINKER.install()?;
    Ok(vec![
        "--no-default-config".into(),
        "--hip-version=6.3.3".into(),
        // The newest that this runtime loads.
        "-mcode-object-version=5".into(),
        format!("--rocm-path={}", python::folder_of_hip_headers()?.display()),
        format!("--rocm-device-lib-path={}", linker.join("lib/amdgcn/bitcode").display()),
        format!("-B{}", linker.join("bin").display()),
    ])
}

/// Returns the script, which links programs to the runtime in `standin`.
pub fn write(standin: &Path) -> Result<PathBuf> {
    let clang = tools::CLANG.install()?.join("bin/clang++").display().to_string();
    let lib = standin.join("lib").display().to_string();
    // By its path, or else the folder's other libraries would be linked too.
    let runtime = format!("-Wl,{lib}/libamdhip64.so,-rpath,{lib},--disable-new-dtags");
    let quote = |word: &String| format!("'{}'", word.replace('\'', r"'\''"));
    let flags: Vec<_> = flags()?.iter().map(quote).collect();
    let script = format!(
        "#!/bin/sh\nexec {} {} -Qunused-arguments -no-hip-rt \"$@\" {} -Wl,--allow-shlib-undefined\n",
        quote(&clang),
        flags.join(" "),
        quote(&runtime)
    );

    let mut hasher = DefaultHasher::new();
    script.hash(&mut hasher);
    let path = tools::cache()?.join(format!("hipcc-{:016x}", hasher.finish()));
    if !path.is_file() {
        let mut file = tempfile::NamedTempFile::new_in(tools::cache()?)?;
        file.write_all(script.as_bytes())?;
        let file = file.into_temp_path();
        run(Command::new("chmod").arg("755").arg(&file))?;
        file.persist(&path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(path)
}
