//! The tarball, as its users' builds find it.

use std::fs;
use std::path::Path;
use std::process::Command;

use warpfit_tests::programs::{build_tool, c_source, nvcc, package, package_flags, succeed};

#[test]
#[ignore = "needs the tarball"]
fn the_examples_build_with_cmake_and_nvcc_and_no_rust() {
    let build = tempfile::tempdir().expect("a temporary folder");
    let cmake = || {
        let mut command = Command::new(build_tool("cmake"));
        command.env_clear().env("PATH", "/usr/bin:/bin");
        command
    };
    succeed(cmake().arg("-S").arg(c_source("examples")).arg("-B").arg(build.path()).args([
        "-GNinja".to_owned(),
        format!("-DCMAKE_MAKE_PROGRAM={}", build_tool("ninja").display()),
        format!("-DCMAKE_PREFIX_PATH={}", package("").display()),
        format!("-DCMAKE_CUDA_COMPILER={}", nvcc().get_program().display()),
        "-DCMAKE_CUDA_FLAGS=-Werror=all-warnings".to_owned(),
    ]));
    succeed(cmake().arg("--build").arg(build.path()));
    assert_eq!(succeed(&mut Command::new(build.path().join("plan"))), "16\n");
    assert!(build.path().join("four_launches").is_file());
}

#[test]
#[ignore = "needs the tarball"]
fn the_command_runs_with_an_empty_environment() {
    let run = |arguments: &str| {
        succeed(Command::new(package("bin/warpfit")).env_clear().args(arguments.split(' ')))
    };
    assert!(run("plan --device mi300x --grid 4096 --num-warps 32").contains("32 → 16"));
    assert!(run("watch --help").contains("--also"));
}

#[test]
#[ignore = "needs the tarball"]
fn the_library_exports_only_its_own_and_links_beside_another_rust_library() {
    let symbols =
        succeed(Command::new("nm").args(["-g", "--defined-only"]).arg(package("lib/libwarpfit.a")));
    let names: Vec<_> = symbols.lines().filter_map(|line| line.split(' ').nth(2)).collect();
    assert!(
        names.len() > 5
            && names.iter().all(|name| name.contains("warpfit") || name.starts_with("DW.ref.")),
        "{names:?}"
    );

    let folder = tempfile::tempdir().expect("a temporary folder");
    let other = "#[no_mangle] pub extern \"C\" fn other() -> i32 {
        std::panic::catch_unwind(|| panic!(\"{}\", String::from(\"its own\"))).is_err().into()
    }";
    let main = "#include <warpfit/planner.h>
        int other(void);
        int main(void) { return !(other() && warpfit_planner_named(\"h100\", 0)); }";
    for (name, text) in [("other.rs", other), ("main.c", main)] {
        fs::write(folder.path().join(name), text).expect("the source is written");
    }
    let there = |program: &str| {
        let mut command = Command::new(program);
        command.current_dir(&folder);
        command
    };
    succeed(there("rustc").args(["--crate-type=staticlib", "other.rs"]));
    succeed(there("cc").args(["main.c", "libother.a"]).args(package_flags()));
    succeed(&mut there("./a.out"));
    succeed(there("cc").arg("main.c").args(package_flags()).arg("libother.a"));
    succeed(&mut there("./a.out"));
    let shared = package("lib/libwarpfit_shared.so");
    succeed(
        there("cc").arg("main.c").arg("-I").arg(package("include")).arg(shared).arg("libother.a"),
    );
    succeed(there("./a.out").env("LD_LIBRARY_PATH", package("lib")));
}

#[test]
#[ignore = "needs the tarball"]
fn nvcc_and_a_host_compiler_take_the_header_with_no_warning() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let strict = "-Xcompiler=-Wall,-Wextra,-Werror";
    succeed(
        nvcc()
            .current_dir(&folder)
            .args(["-Werror=all-warnings", strict, "--default-stream=per-thread"])
            .arg(c_source("tests/launches.cu"))
            .args(package_flags()),
    );
    let toolkit = Path::new(nvcc().get_program()).with_file_name("../targets/x86_64-linux/include");
    succeed(
        Command::new("g++")
            .args("-std=c++17 -fsyntax-only -fno-exceptions -fno-rtti -Werror".split(' '))
            .args("-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wold-style-cast".split(' '))
            .arg("-isystem")
            .arg(toolkit)
            .arg("-I")
            .arg(package("include"))
            .arg(c_source("tests/host_only.cpp")),
    );
}

/// PyTorch's hipify rewrites chevrons and the runtime's names, in a header that a project has copied too.
#[test]
fn the_header_has_nothing_for_hipify_to_rewrite() {
    let details = fs::read_dir(c_source("include/warpfit/detail")).expect("the folder is there");
    let details = details.map(|entry| entry.expect("an entry").path());
    for path in details.chain([c_source("include/warpfit/launch.hpp")]) {
        let text = fs::read_to_string(&path).expect("the header is readable");
        let mut after_prefix = text.split("cuda").skip(1);
        assert!(!after_prefix.any(|rest| rest.starts_with(char::is_uppercase)), "{path:?}");
        assert!(!text.contains("<<<"), "{path:?}");
    }
}
