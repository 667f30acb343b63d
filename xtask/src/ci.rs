//! Everything that can be checked without a GPU, the quickest first.

use anyhow::Result;

use crate::process::{cargo, run};
use crate::{api, cpp, hip, package, python, tidy};

pub fn run_all() -> Result<()> {
    step("fmt --all --check")?;
    tidy::Files::default().check()?;
    step("clippy --workspace --all-targets --all-features --locked -- --deny warnings")?;
    step("clippy --package warpfit-core -- --deny warnings")?;
    step("clippy --package warpfit --no-default-features -- --deny warnings")?;
    eprintln!("== cargo doc");
    run(cargo()
        .args(["doc", "--workspace", "--all-features", "--no-deps"])
        .env("RUSTDOCFLAGS", "--deny warnings"))?;
    // The README's test command.
    step("test --workspace")?;
    api::Check::default().run()?;
    package::check()?;
    hip::Test::on_each_release().run()?;
    cpp::test(hip::Test::default())?;
    python::Checks::default().run()
}

fn step(arguments: &str) -> Result<()> {
    eprintln!("== cargo {arguments}");
    run(cargo().args(arguments.split(' ')))
}
