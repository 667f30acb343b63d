//! Testing against AMD's runtime and both vendors' compilers, with no GPU.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::process::{cargo, entries, output, run, workspace};
use crate::{debian, hipcc, standin, tools};

/// The ignored tests of a file in tests/tests run here if its name starts with one of these.
const PREFIXES: [&str; 2] = ["hip_", "compile_"];

/// Those of them that never load HIP, and so run once.
const CUDA_ONLY: [&str; 5] =
    ["compile_cudarc", "compile_images", "compile_oracles", "compile_reading", "compile_toolkits"];

#[derive(clap::Args, Default)]
pub struct Test {
    /// Files of tests/tests to run, without .rs [default: all that belong to this task]
    files: Vec<String>,
    /// Test on HIP 7.2.4 too, from Debian's packages
    #[arg(long, group = "other")]
    also_hip7: bool,
    /// Test on the HIP in this folder too: an installation, or unpacked Debian packages
    #[arg(long, group = "other", value_name = "FOLDER")]
    also_rocm: Option<PathBuf>,
    /// Leave out the pinned HIP
    #[arg(long, requires = "other")]
    skip_pinned: bool,
    /// Arguments for the test binaries, such as a test's name or --nocapture
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Test {
    /// Everything, on both releases. Debian's suite moves on, which must not fail an old commit.
    pub fn on_each_release() -> Self {
        let also_rocm = debian::hip().inspect_err(|why| eprintln!("== HIP 7 is left out: {why:#}"));
        Self { also_rocm: also_rocm.ok(), ..Self::default() }
    }

    pub fn run(mut self) -> Result<()> {
        let other = if self.also_hip7 { Some(debian::hip()?) } else { self.also_rocm.take() };
        if self.files.is_empty() && !self.skip_pinned {
            // This feature holds our declarations against hip-sys, and must link no HIP library.
            run(cargo().args(["test", "--package=warpfit-hip", "--features=hip-sys", "--lib"]))?;
            run(&mut watch_tests("hip::")?)?;
        }
        if !self.skip_pinned {
            run(&mut self.command(&PREFIXES)?)?;
        }
        let Some(rocm) = other else { return Ok(()) };
        let release = other_release(&rocm)?;
        if self.files.is_empty() {
            run(watch_tests("the_same_errors")?.envs(release.clone()))?;
            self.files = test_files(&PREFIXES)?;
            self.files.retain(|file| !CUDA_ONLY.contains(&file.as_str()));
        }
        run(self.command(&PREFIXES)?.envs(release))
    }

    /// Runs the ignored tests of the chosen files, or else of all that start with one of `prefixes`.
    pub fn command(&self, prefixes: &[&str]) -> Result<Command> {
        let files = if self.files.is_empty() { test_files(prefixes)? } else { self.files.clone() };
        let mut command = cargo();
        command
            .args(["test", "--package=warpfit-tests", "--no-fail-fast"])
            .args(files.iter().map(|file| format!("--test={file}")))
            .args(["--", "--ignored"])
            .args(&self.arguments)
            .envs(environment()?);
        Ok(command)
    }
}

fn watch_tests(filter: &str) -> Result<Command> {
    let mut command = cargo();
    command.args(["test", "--package=warpfit-cli", "--test=watch", "--", "--ignored", filter]);
    command.envs(environment()?);
    Ok(command)
}

/// What takes the place of the pinned HIP in the [`environment`].
fn other_release(rocm: &Path) -> Result<Vec<(&'static str, PathBuf)>> {
    let rocm = rocm.canonicalize().with_context(|| format!("cannot open {}", rocm.display()))?;
    eprintln!("testing on the HIP in {}", rocm.display());
    let root = standin::build(&rocm)?;
    let mut variables = vec![("WARPFIT_TEST_HIPCC", hipcc::write(&root)?)];
    let roots =
        ["ROCM_PATH", "HSA_STANDIN_ROOT", "HSA_STANDIN_PACKAGED_ROCM", "HSA_STANDIN_UNPINNED"];
    variables.extend(roots.map(|name| (name, root.clone())));
    let loader = root.join(standin::LOADER);
    let runners = ["CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER", "WARPFIT_TEST_LOADER"];
    variables.extend(
        runners.map(|name| (name, loader.clone())).into_iter().filter(|_| loader.is_file()),
    );
    Ok(variables)
}

fn test_files(prefixes: &[&str]) -> Result<Vec<String>> {
    let files: Vec<String> = entries(&workspace().join("tests/tests"))?
        .iter()
        .filter_map(|path| path.file_name()?.to_str()?.strip_suffix(".rs"))
        .filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
        .map(String::from)
        .collect();
    ensure!(!files.is_empty(), "no file in tests/tests starts with one of {prefixes:?}");
    Ok(files)
}

/// Variables that are lists of folders, to which ours is added at the front.
const SEARCH_PATHS: [&str; 2] = ["LD_LIBRARY_PATH", "PATH"];

/// Installs what is missing, and returns each path with the variable that selects it.
fn folders() -> Result<[(&'static str, PathBuf); 7]> {
    let rocm = tools::HIP.install()?;
    let cuda = tools::CUDA.install()?;
    let root = standin::build(&rocm)?;
    Ok([
        ("WARPFIT_TEST_HIPCC", hipcc::write(&root)?),
        ("WARPFIT_TEST_NVCC", tools::NVCC.install()?.join("bin/nvcc")),
        ("ROCM_PATH", root.clone()),
        ("HSA_STANDIN_ROOT", root),
        ("HSA_STANDIN_PACKAGED_ROCM", rocm),
        ("LD_LIBRARY_PATH", cuda.join("targets/x86_64-linux/lib")),
        ("PATH", cuda.join("bin")),
    ])
}

/// The environment for a program that uses the stand-in or the compilers.
pub fn environment() -> Result<Vec<(&'static str, OsString)>> {
    let variable = |(name, folder)| {
        let rest =
            env::var_os(name).filter(|rest| SEARCH_PATHS.contains(&name) && !rest.is_empty());
        let paths = std::iter::once(folder).chain(rest.iter().flat_map(env::split_paths));
        Ok((name, env::join_paths(paths)?))
    };
    folders()?.into_iter().map(variable).collect()
}

pub fn print_exports() -> Result<()> {
    for (name, folder) in folders()? {
        let folder = folder.to_str().with_context(|| format!("{name} is not UTF-8"))?;
        // The shell adds the rest, since cargo has put folders of its own into our copy.
        let rest = SEARCH_PATHS.contains(&name).then(|| format!("\"${{{name}:+:${name}}}\""));
        println!("export {name}='{}'{}", folder.replace('\'', r"'\''"), rest.unwrap_or_default());
    }
    Ok(())
}

/// Rewrites each recording, `MODE-DEVICE.csv`, with the probe's output.
pub fn record() -> Result<()> {
    let probe = standin::build(&tools::HIP.install()?)?.join(standin::PROBE);
    for file in entries(&standin::source().join("recorded"))? {
        let (mode, device) = file
            .file_stem()
            .and_then(|stem| stem.to_str()?.split_once('-'))
            .with_context(|| format!("{} is not named MODE-DEVICE.csv", file.display()))?;
        let table = output(Command::new(&probe).arg(mode).env("HSA_STANDIN_DEVICE", device))?;
        fs::write(&file, table).with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}
