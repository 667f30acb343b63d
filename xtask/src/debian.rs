//! Unpacks HIP 7 from Debian's experimental suite into the cache, since conda-forge has none.
//!
//! apt gets a state of its own, so this needs no root and changes nothing on the system.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{entries, output, run};
use crate::tools;

const VERSION: &str = "7.2.4";
const PACKAGES: [&str; 4] = ["libamdhip64-7", "libhiprtc7", "libhiprtc-builtins7", "libamd-comgr3"];
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Returns the folder that holds HIP and all that it depends on, down to the C library.
pub fn hip() -> Result<PathBuf> {
    let cache = tools::cache()?;
    let folder = cache.join(format!("hip-{VERSION}"));
    if folder.is_dir() {
        return Ok(folder);
    }
    eprintln!("installing HIP {VERSION} into {}", folder.display());
    let scratch = tempfile::tempdir_in(&cache)?;
    let settings = configure(scratch.path())?;
    let apt = |arguments: &str| {
        let mut command = Command::new("apt-get");
        command.arg("-c").arg(&settings).arg("-qq").args(arguments.split(' '));
        command
    };
    run(&mut apt("update --error-on=any"))?;
    run(apt("install --download-only --no-install-recommends --target-release=experimental")
        .args(PACKAGES.map(|package| format!("{package}={VERSION}*"))))
    .with_context(|| format!("Debian's experimental suite does not give HIP {VERSION}"))?;

    let unpacked = scratch.path().join("unpacked");
    for package in entries(&scratch.path().join("archives"))? {
        if package.extension().is_some_and(|extension| extension == "deb") {
            run(Command::new("dpkg-deb").arg("--extract").arg(package).arg(&unpacked))?;
        }
    }
    match fs::rename(unpacked, &folder) {
        // Another run may have unpacked the same folder meanwhile.
        Err(error) if !folder.is_dir() => Err(error).context("cannot put HIP in place"),
        _ => Ok(folder),
    }
}

/// Writes apt's settings for a system in `folder` on which nothing is installed.
fn configure(folder: &Path) -> Result<PathBuf> {
    let mirror = mirror()?;
    let source = |suite| format!("deb [arch=amd64 signed-by={KEYRING}] {mirror} {suite} main\n");
    fs::write(folder.join("sources.list"), source("sid") + &source("experimental"))?;
    fs::write(folder.join("status"), "")?;
    for empty in ["lists/partial", "archives/partial", "none"] {
        fs::create_dir_all(folder.join(empty))?;
    }
    let (settings, folder) = (folder.join("apt.conf"), folder.display());
    let text = format!(
        r#"Dir::Etc {{ SourceList "{folder}/sources.list"; SourceParts "{folder}/none"; }};
        Dir::Etc {{ Preferences "{folder}/preferences"; PreferencesParts "{folder}/none"; }};
        Dir::State "{folder}"; Dir::State::status "{folder}/status"; Dir::Cache "{folder}";
        Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false"; Acquire::Languages "none";
        #clear APT::Update::Post-Invoke; #clear APT::Update::Post-Invoke-Success;
        "#
    );
    fs::write(&settings, text)?;
    Ok(settings)
}

/// The mirror that this system takes Debian's packages from.
fn mirror() -> Result<String> {
    const NEEDS: &str = "HIP 7 is installed only on x86-64 Debian, after `apt-get update`";
    ensure!(cfg!(target_arch = "x86_64"), NEEDS);
    let query = ["indextargets", "--format=$(REPO_URI)", "Origin: Debian", "Label: Debian"];
    let mirrors = output(Command::new("apt-get").args(query)).context(NEEDS)?;
    mirrors.lines().next().map(String::from).context(NEEDS)
}
