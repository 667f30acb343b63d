//! Installs the vendors' runtimes and compilers, and clang, from conda-forge into a cache folder.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::process::output;

/// Packages that are installed together.
pub struct Toolset {
    folder: &'static str,
    packages: &'static [&'static str],
}

/// AMD's HIP runtime and hiprtc.
pub const HIP: Toolset = Toolset {
    folder: "hip-6.3.3",
    packages: &[
        "hip-runtime-amd=6.3.3",
        "rocr-runtime=6.3.3",
        "rocm-comgr=6.3.3",
        "libllvm19=19.1.7",
    ],
};

/// NVRTC and ptxas.
pub const CUDA: Toolset = Toolset {
    folder: "cuda-13.0",
    packages: &["cuda-version=13.0", "cuda-nvrtc", "cuda-nvcc-tools"],
};

/// nvcc with its headers and runtime, for whole programs. It uses the system's g++.
pub const NVCC: Toolset =
    Toolset { folder: "nvcc-13.0", packages: &["cuda-version=13.0", "cuda-nvcc-impl"] };

/// What [`CLANG`] lacks to build for AMD's GPUs.
pub const HIP_LINKER: Toolset =
    Toolset { folder: "hip-linker-21.1.8", packages: &["lld=21.1.8", "rocm-device-libs=6.4.3"] };

/// clang and clang-tidy. Pinned, so that a new release's new checks do not fail an old commit.
pub const CLANG: Toolset = Toolset {
    folder: "clang-21.1.8",
    packages: &["clang-tools=21.1.8", "clangxx=21.1.8", "libclang13=21.1.8"],
};

/// What builds and finds the C package.
pub const CMAKE: Toolset =
    Toolset { folder: "cmake", packages: &["cmake>=3.28", "ninja", "pkg-config"] };

/// A C and C++ compiler whose programs run on glibc 2.17 and later.
pub const OLD_GLIBC: Toolset = Toolset {
    folder: "gcc-glibc-2.17",
    packages: &["gxx_impl_linux-64=13", "sysroot_linux-64=2.17"],
};

/// A Python with PyTorch's build for the CPU.
pub const PYTORCH: Toolset = Toolset {
    folder: "pytorch-2.13",
    packages: &["python=3.12", "pytorch=2.13.0=cpu_generic*", "pip"],
};

impl Toolset {
    /// Returns the prefix that holds the packages, after installing them if they are not there.
    pub fn install(&self) -> Result<PathBuf> {
        let prefix = cache()?.join(self.folder);
        // Written last, so that an interrupted installation is taken up again.
        let stamp = prefix.join(".warpfit-installed");
        let wanted = self.packages.join(" ");
        if fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
            return Ok(prefix);
        }
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "{wanted} can be installed only on x86-64 Linux"
        );
        output(Command::new("micromamba").arg("--version")).with_context(|| {
            format!(
                "installing {wanted} needs micromamba on PATH: see \
                 https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
            )
        })?;

        eprintln!("installing {wanted} into {}", prefix.display());
        let action = if prefix.join("conda-meta").is_dir() { "install" } else { "create" };
        let report = output(
            Command::new("micromamba")
                .args([action, "--yes", "--quiet", "--override-channels", "--channel=conda-forge"])
                .arg("--prefix")
                .arg(&prefix)
                .args(self.packages),
        )?;
        eprint!("{report}");
        fs::write(&stamp, wanted).with_context(|| format!("cannot write {}", stamp.display()))?;
        Ok(prefix)
    }
}

/// `$WARPFIT_TOOLS`, or else `warpfit` in the user's cache folder.
pub fn cache() -> Result<PathBuf> {
    let folder = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let cache = folder("WARPFIT_TOOLS")
        .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("warpfit")))
        .or_else(|| Some(env::home_dir()?.join(".cache/warpfit")))
        .context("there is no home folder: set WARPFIT_TOOLS to a folder for the tools")?;
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    Ok(cache.canonicalize()?)
}
