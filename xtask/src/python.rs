//! Lints all Python in the repository, and tests the Python package with real Triton and no GPU.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{cargo, entries, output, run, workspace};
use crate::tools::{PYTORCH, cache};

pub const PACKAGE: &str = "crates/warpfit-py";

/// Pinned, so that a new release's new lints do not fail an old commit.
const LINTERS: &[&str] = &["ruff==0.17.8", "mypy==2.5.0", "hypothesis", "pytest"];

/// The oldest Triton that the package supports, and the newest that there is.
const TRITONS: [(&str, &str); 2] = [("triton-3.5", "triton==3.5.1"), ("triton-newest", "triton")];

/// The Triton whose copy of HIP's headers the test programs are built with.
const WITH_HEADERS: (&str, &str) = ("triton-3.6", "triton==3.6.0");

/// The options of `cargo xtask python`.
#[derive(clap::Args, Default)]
pub struct Checks {
    /// Only run ruff and mypy.
    #[arg(long)]
    lint_only: bool,
    /// Arguments for pytest.
    #[arg(last = true)]
    pytest: Vec<String>,
}

impl Checks {
    pub fn run(&self) -> Result<()> {
        let linters = Environment::cached("linters", LINTERS)?;
        run(linters.module("ruff").arg("check"))?;
        run(linters.module("ruff").args(["format", "--check"]))?;
        run(&mut linters.module("mypy"))?;
        if self.lint_only {
            return Ok(());
        }
        let clippy = "clippy --package warpfit-py --features extension -- -D warnings";
        run(cargo().args(clippy.split(' ')))?;

        let clean = install_package()?;
        for triton in TRITONS {
            let tools = Environment::for_tests(triton)?;
            let site = tools.evaluate("sysconfig", "sysconfig.get_path('purelib')")?;
            eprintln!("testing with Triton {}", tools.evaluate("triton", "triton.__version__")?);
            run(clean
                .module("pytest")
                .current_dir(workspace().join(PACKAGE))
                .env("PYTHONPATH", site)
                .env("TRITON_CACHE_DIR", tools.folder.join("compiled"))
                .arg("--quiet")
                .args(&self.pytest))?;
        }
        self.test_with_pytorch(&clean)
    }

    /// PyTorch needs its own Python, which takes the package from the `clean` environment.
    fn test_with_pytorch(&self, clean: &Environment) -> Result<()> {
        let torch = Environment { folder: PYTORCH.install()? };
        run(torch.pip_install().args([WITH_HEADERS.1, "pytest", "pytest-xdist", "hypothesis"]))?;
        eprintln!("testing with PyTorch {}", torch.evaluate("torch", "torch.__version__")?);
        run(torch
            .module("pytest")
            .current_dir(workspace().join(PACKAGE))
            .env("PYTHONPATH", clean.evaluate("sysconfig", "sysconfig.get_path('purelib')")?)
            .env("TRITON_CACHE_DIR", torch.folder.join("compiled"))
            .args(["--quiet", "-m", "torch"])
            .args(&self.pytest))
    }
}

/// The folder of a `python` that has Triton and Hypothesis, and no warpfit.
pub fn folder_of_interpreter() -> Result<PathBuf> {
    Ok(Environment::for_tests(TRITONS[0])?.folder.join("bin"))
}

/// The folder whose `include` has HIP's headers. conda-forge has none, and Triton's wheel does.
pub fn folder_of_hip_headers() -> Result<PathBuf> {
    let find = || {
        let versions =
            entries(&cache().ok()?.join(format!("python-{}/lib", WITH_HEADERS.0))).ok()?;
        let mut folders = versions.iter().map(|lib| lib.join("site-packages/triton/backends/amd"));
        folders.find(|folder| folder.join("include/hip/hip_runtime.h").is_file())
    };
    if find().is_none() {
        Environment::for_tests(WITH_HEADERS)?;
    }
    find().context("Triton's wheel has no HIP headers")
}

/// Writes the wheel into `folder`, for the glibc that `environment` builds for.
pub fn build_wheel(folder: &Path, environment: &[(&str, OsString)]) -> Result<()> {
    run(Environment::cached("linters", LINTERS)?
        .module("pip")
        .args(["wheel", "--quiet", "--no-deps", "--disable-pip-version-check", "--wheel-dir"])
        .arg(folder)
        .arg(workspace().join(PACKAGE))
        .envs(environment.iter().cloned())
        .env("MATURIN_PEP517_ARGS", "--compatibility manylinux2014"))
}

/// Installs the package into a new environment, and plans with nothing else installed.
fn install_package() -> Result<Environment> {
    let clean = Environment::create(workspace().join("target/python"))?;
    // The tests need no optimised build, which takes several times as long.
    run(clean
        .pip_install()
        .arg(workspace().join(PACKAGE))
        .env("MATURIN_PEP517_ARGS", "--profile dev"))?;
    clean.evaluate("warpfit", "warpfit.plan('mi300x', items=1).raise_if_refused()")?;
    Ok(clean)
}

/// A virtual environment.
struct Environment {
    folder: PathBuf,
}

impl Environment {
    /// An empty one, in place of whatever is in `folder`.
    fn create(folder: PathBuf) -> Result<Self> {
        let python = std::env::var_os("PYTHON").unwrap_or_else(|| "python3".into());
        run(Command::new(python).args(["-m", "venv", "--clear"]).arg(&folder))
            .context("this needs Python 3.10 or newer with venv, as python3 or in $PYTHON")?;
        Ok(Self { folder })
    }

    /// One in the cache folder, with the newest `packages` that their requirements allow.
    fn cached(name: &str, packages: &[&str]) -> Result<Self> {
        let mut environment = Self { folder: cache()?.join(format!("python-{name}")) };
        let has_pip = environment.module("pip").arg("--version").output();
        if !has_pip.is_ok_and(|pip| pip.status.success()) {
            eprintln!("installing {} into {}", packages.join(" "), environment.folder.display());
            environment = Self::create(environment.folder)?;
        }
        run(environment.pip_install().arg("--upgrade").args(packages))?;
        Ok(environment)
    }

    fn for_tests((name, triton): (&str, &str)) -> Result<Self> {
        Self::cached(name, &[triton, "pytest", "hypothesis"])
    }

    fn python(&self) -> Command {
        let program = Path::new(if cfg!(windows) { "Scripts/python" } else { "bin/python" });
        let mut command = Command::new(self.folder.join(program));
        command.current_dir(workspace()).env_remove("PYTHONPATH");
        command.env_remove("WARPFIT_ALSO").env_remove("WARPFIT_RECORD");
        command
    }

    fn module(&self, name: &str) -> Command {
        let mut command = self.python();
        command.args(["-m", name]);
        command
    }

    fn pip_install(&self) -> Command {
        let mut command = self.module("pip");
        command.args(["install", "--quiet", "--no-compile", "--disable-pip-version-check"]);
        command
    }

    fn evaluate(&self, module: &str, expression: &str) -> Result<String> {
        let code = format!("import {module}; print({expression})");
        Ok(output(self.python().args(["-c", &code]))?.trim().to_owned())
    }
}
