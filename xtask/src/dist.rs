//! Makes the tarball: what `cmake --install` gives for crates/warpfit-c, with the command.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{entries, output, run, workspace};
use crate::{python, tools};

/// That of CentOS 7 and manylinux2014, and the oldest that Rust supports.
const OLDEST_GLIBC_MINOR: u32 = 17;

/// The options of `cargo xtask dist`.
#[derive(clap::Args)]
pub struct Options {
    /// Build quickly, to try it out: unoptimised, and for this machine's glibc
    #[arg(long)]
    debug: bool,
    /// Also make the Python wheel
    #[arg(long, conflicts_with = "debug")]
    wheel: bool,
}

impl Options {
    pub fn run(&self) -> Result<()> {
        println!("{}", tarball(self.debug)?.display());
        if self.wheel {
            let folder = workspace().join("target/dist");
            python::build_wheel(&folder, &old_glibc_environment()?)?;
            let is_wheel = |path: &&PathBuf| path.extension().is_some_and(|end| end == "whl");
            entries(&folder)?.iter().filter(is_wheel).for_each(|it| println!("{}", it.display()));
        }
        Ok(())
    }
}

/// Returns the path of the tarball, which holds one folder.
pub fn tarball(debug: bool) -> Result<PathBuf> {
    let name = format!("warpfit-{}-x86_64-linux", env!("CARGO_PKG_VERSION"));
    let folder = workspace().join(if debug { "target/dist-debug" } else { "target/dist" });
    let (build, installed) = (folder.join("build"), folder.join(&name));
    let (kind, target_dir, environment) = match debug {
        true => ("Debug", workspace().join("target"), Vec::new()),
        false => ("Release", old_glibc_target_dir(), old_glibc_environment()?),
    };
    for stale in [&build, &installed].into_iter().filter(|folder| folder.exists()) {
        fs::remove_dir_all(stale)?;
    }

    eprintln!("== {name}");
    let tools = tools::CMAKE.install()?.join("bin");
    let cmake = || {
        let mut command = Command::new(tools.join("cmake"));
        command.current_dir(workspace()).envs(environment.clone());
        command
    };
    output(cmake().args(["-S", "crates/warpfit-c", "-GNinja", "-B"]).arg(&build).args([
        format!("-DCMAKE_MAKE_PROGRAM={}", tools.join("ninja").display()),
        format!("-DCMAKE_BUILD_TYPE={kind}"),
        format!("-DWARPFIT_TARGET_DIR={}", target_dir.display()),
        "-DWARPFIT_COMMAND=ON".to_owned(),
    ]))?;
    run(cmake().arg("--build").arg(&build).args(["--", "--quiet"]))?;
    output(cmake().arg("--install").arg(&build).arg("--prefix").arg(&installed))?;
    if !debug {
        for file in ["bin/warpfit", "lib/libwarpfit_shared.so"] {
            check_glibc(&installed.join(file))?;
        }
    }

    let archive = folder.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.current_dir(&folder).args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner"]);
    run(tar.arg("-czf").arg(&archive).arg(&name))?;
    Ok(archive)
}

fn old_glibc_target_dir() -> PathBuf {
    workspace().join("target/dist/cargo")
}

fn old_glibc_environment() -> Result<Vec<(&'static str, OsString)>> {
    let gcc = tools::OLD_GLIBC.install()?.join("bin/x86_64-conda-linux-gnu-gcc");
    // This file adds the compiler's own folder to the library path of all that it links.
    let specs = PathBuf::from(output(Command::new(&gcc).arg("-print-file-name=specs"))?.trim());
    if specs.is_absolute() {
        fs::remove_file(specs)?;
    }
    Ok(vec![
        ("CC", gcc.clone().into()),
        ("CXX", gcc.with_file_name("x86_64-conda-linux-gnu-g++").into()),
        ("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", gcc.into()),
        ("CARGO_TARGET_DIR", old_glibc_target_dir().into()),
    ])
}

/// It reads the bytes, and so also sees a library that the file carries inside it.
fn check_glibc(file: &Path) -> Result<()> {
    let text = String::from_utf8_lossy(&fs::read(file)?).into_owned();
    let minor = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok();
    let newest = text.split("GLIBC_2.").skip(1).filter_map(minor).max().unwrap_or(0);
    ensure!(
        (1..=OLDEST_GLIBC_MINOR).contains(&newest),
        "{} needs glibc 2.{newest}, and should run on 2.{OLDEST_GLIBC_MINOR}",
        file.display()
    );
    Ok(())
}
