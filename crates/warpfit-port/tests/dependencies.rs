//! The pure libraries stay usable from any front end, on a machine with no GPU.

use std::collections::BTreeSet;
use std::process::Command;

const PURE: &[&str] = &["warpfit-core", "warpfit-formats", "warpfit-port", "warpfit-ptx"];

/// Parts of the names of crates that reach a driver.
const GPU: &[&str] = &["cuda", "hip", "nvrtc", "rocm", "libloading"];
const ARGUMENT_PARSERS: &[&str] =
    &["argh", "bpaf", "clap", "getopts", "gumdrop", "lexopt", "pico-args", "structopt"];

/// What `package` would compile that a pure library must not.
fn impurities(package: &str) -> BTreeSet<String> {
    let tree = "tree --all-features --edges normal,build --prefix none --package";
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(tree.split(' ')).arg(package).output().expect("cargo runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let is_impure = |name: &&str| match name.starts_with("warpfit") {
        true => !PURE.contains(name),
        false => GPU.iter().chain(ARGUMENT_PARSERS).any(|part| name.contains(part)),
    };
    let listing = String::from_utf8_lossy(&output.stdout);
    let names = listing.lines().filter_map(|line| line.split(' ').next());
    names.filter(is_impure).map(str::to_owned).collect()
}

#[test]
fn the_pure_libraries_need_no_gpu_crate_and_no_argument_parser() {
    // The others are among its dependencies.
    assert_eq!(impurities("warpfit-port"), BTreeSet::new());
}

#[test]
fn the_same_search_finds_them_under_the_command() {
    let found = impurities("warpfit-cli");
    for name in ["clap", "cudarc", "warpfit-backend"] {
        assert!(found.contains(name), "{name} is not among {found:?}");
    }
}
