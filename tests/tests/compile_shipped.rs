//! Every kernel that warpfit ships compiles for both vendors, with no GPU.

use std::path::Path;

use warpfit::{Source, compile};
use warpfit_kernels::workloads::{BiasGradient, CrossEntropy, GemmVariant, SparseAdagrad};

const TARGETS: [&str; 5] = ["gfx90a", "gfx942", "gfx1100", "sm_80", "sm_90"];

/// One build of each. compile_workloads.rs has the other variants and targets.
fn shipped() -> Vec<Source> {
    let gemm = GemmVariant::all().min_by_key(|variant| variant.smem()).expect("there is a variant");
    vec![
        warpfit_kernels::selftest::source(),
        warpfit_kernels::selftest::cuda_source(),
        BiasGradient::source(),
        CrossEntropy::source(),
        SparseAdagrad::source(),
        gemm.source(64),
        Source::new("rig.cu", include_str!("../../crates/warpfit-cli/src/bench/rig.cu")),
    ]
}

/// The names of the kernel files under `folder`, but for those of tests, benchmarks and examples.
fn kernel_files(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).expect("the folder is readable").flatten();
    entries
        .flat_map(|entry| match entry.file_name().to_string_lossy().as_ref() {
            "tests" | "benches" | "benchmarks" | "examples" | "target" => Vec::new(),
            name if name.starts_with('.') => Vec::new(),
            name if name.ends_with(".cu") || name.ends_with(".hip") => vec![name.to_owned()],
            _ if entry.path().is_dir() => kernel_files(&entry.path()),
            _ => Vec::new(),
        })
        .collect()
}

fn compile_for(source: &Source, target: &str) -> Result<(), String> {
    let binary =
        compile(source, target.parse().expect("a target")).map_err(|error| error.to_string())?;
    assert!(
        binary.code().starts_with(b"\x7fELF"),
        "{} for {target} is not machine code",
        source.name()
    );
    Ok(())
}

#[test]
#[ignore = "needs NVRTC and hiprtc"]
fn every_shipped_kernel_compiles() {
    for source in shipped() {
        for target in TARGETS {
            compile_for(&source, target).unwrap_or_else(|error| panic!("{error}"));
        }
    }
}

#[test]
fn no_shipped_kernel_is_left_out() {
    let mut files = kernel_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates"));
    let mut listed: Vec<_> = shipped().iter().map(|source| source.name().to_owned()).collect();
    listed.push("grouped_gemm_hopper.cu".into()); // for one target, in compile_workloads.rs
    files.sort();
    listed.sort();
    assert_eq!(files, listed, "add the new kernel to `shipped`");
}

#[test]
#[ignore = "needs NVRTC and hiprtc"]
fn the_header_has_each_targets_lanes() {
    let text = "#include \"warpfit.h\"\nstatic_assert(warpfit::LANES == EXPECTED);\n__global__ void k() {}";
    let expecting = |lanes| Source::new("lanes.cu", text).define("EXPECTED", lanes);
    for (target, lanes) in TARGETS.into_iter().zip([64, 64, 32, 32, 32]) {
        assert_eq!(compile_for(&expecting(lanes), target), Ok(()));
    }
    assert_eq!(compile_for(&expecting(64).option("-mwavefrontsize64"), "gfx1100"), Ok(()));
    assert!(compile_for(&expecting(32), "gfx942").is_err());
}
