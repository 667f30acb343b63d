//! `cuda_on_amd.h` in ordinary builds, from the tarball.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use warpfit_tests::programs::{build_tool, hipcc, nvcc, package, package_flags, succeed};
use warpfit_tests::standin;

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("data/halves").join(name)
}

fn as_cuda(name: &str, devices: &[&str]) -> Command {
    let mut compiler = hipcc(devices);
    compiler.args(["-O1", "-Wall", "-Wextra", "-Werror", "-include", "cuda_on_amd.h", "-I"]);
    compiler.arg(package("include/warpfit/amd/toolkit")).arg("-xhip").arg(data(name));
    compiler
}

#[test]
#[ignore = "needs the tarball and the HIP stand-in"]
fn the_launcher_counts_warps_of_32_lanes() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let program = folder.path().join("program");
    succeed(as_cuda("launch.cu", &["mi300x"]).args(package_flags()).arg("-o").arg(&program));
    assert_launches_three_warps_of_32(&program);
}

#[test]
#[ignore = "needs the tarball and the HIP stand-in"]
fn the_cmake_target_builds_cuda_source() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (rocm, build) = (folder.path().join("rocm"), folder.path().join("build"));
    // CMake refuses a compiler called hipcc, and wants ROCm's package for the runtime, which ours links itself.
    let (compiler, runtime) = (rocm.join("clang++"), rocm.join("lib/cmake/hip-lang"));
    fs::create_dir_all(&runtime).expect("the folder is made");
    fs::write(runtime.join("hip-lang-config.cmake"), "").expect("the file is written");
    std::os::unix::fs::symlink(hipcc(&[]).get_program(), &compiler).expect("the link is made");

    let cmake = || Command::new(build_tool("cmake"));
    succeed(cmake().arg("-S").arg(data("")).arg("-B").arg(&build).args([
        "-GNinja".to_owned(),
        format!("-DCMAKE_MAKE_PROGRAM={}", build_tool("ninja").display()),
        format!("-DCMAKE_PREFIX_PATH={}", package("").display()),
        format!("-DCMAKE_HIP_COMPILER={}", compiler.display()),
        format!("-DCMAKE_HIP_COMPILER_ROCM_ROOT={}", rocm.display()),
        "-DCMAKE_HIP_PLATFORM=amd".to_owned(),
        "-DCMAKE_HIP_ARCHITECTURES=gfx942".to_owned(),
    ]));
    succeed(cmake().arg("--build").arg(&build));
    assert_launches_three_warps_of_32(&build.join("launch"));
}

fn assert_launches_three_warps_of_32(program: &Path) {
    let (output, packets) = standin::run(&mut standin::command(program, "mi300x"));
    assert!(output.status.success(), "{output:?}");
    assert_eq!(Vec::from_iter(packets.iter().map(|packet| packet.block)), [[96, 1, 1]]);
}

#[test]
#[ignore = "needs the tarball and both compilers"]
fn what_nvcc_takes_compiles_under_the_same_names() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let templates = |mut compiler: Command| {
        let object = folder.path().join("library.o");
        succeed(compiler.arg("-c").arg("-o").arg(&object));
        let binary = warpfit::Binary::from(fs::read(object).expect("the object is there"));
        let mut names = binary.kernels();
        names.retain(|name| name.contains("soft_sign"));
        names.sort();
        names
    };
    let mut native = nvcc();
    native.arg(data("library.cu"));
    let expected = templates(native);
    assert_eq!(expected.len(), 2);
    assert_eq!(templates(as_cuda("library.cu", &["mi300x", "rx7900xtx"])), expected);
}

#[test]
#[ignore = "needs the tarball and both compilers"]
fn the_narrow_types_compute_what_nvidias_do() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let program = folder.path().join("numbers");
    let digests = |compiler: &mut Command| {
        succeed(compiler.arg("-o").arg(&program));
        succeed(&mut standin::command(&program, "mi300x"))
    };
    let theirs = digests(nvcc().arg("-O1").arg(data("numbers.cu")));
    let ours = digests(&mut as_cuda("numbers.cu", &["mi300x"]));
    assert!(theirs.lines().count() > 40 && ours.lines().count() == theirs.lines().count());
    let differing = Vec::from_iter(ours.lines().filter(|line| !theirs.contains(line)));
    assert!(differing.is_empty(), "{differing:#?}");
}
