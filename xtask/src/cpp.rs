//! Tests the C and C++ interfaces as users get them: from the tarball, away from the checkout.

use std::process::Command;

use anyhow::Result;

use crate::process::run;
use crate::{dist, hip, tools};

pub fn test(selection: hip::Test) -> Result<()> {
    let unpacked = tempfile::tempdir()?;
    let mut tar = Command::new("tar");
    run(tar
        .current_dir(&unpacked)
        .args(["--strip-components=1", "-xzf"])
        .arg(dist::tarball(true)?))?;
    run(selection
        .command(&["cpp_"])?
        .env("WARPFIT_TEST_PACKAGE", unpacked.path())
        .env("WARPFIT_TEST_CMAKE", tools::CMAKE.install()?.join("bin")))
}
