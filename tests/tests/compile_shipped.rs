//! Every kernel that warpfit ships compiles for both vendors, with no GPU.

use std::path::Path;

use warpfit::{Source, compile};

const TARGETS: [&str; 5] = ["gfx90a", "gfx942", "gfx1100", "sm_80", "sm_90"];

fn shipped() -> Vec<Source> {
    vec![warpfit_kernels::selftest::source()]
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
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/warpfit-kernels/kernels");
    let shipped = shipped();
    for entry in std::fs::read_dir(folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let is_listed = shipped.iter().any(|source| source.name() == name);
        assert!(is_listed || !name.ends_with(".cu"), "add {name} to `shipped`");
    }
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
