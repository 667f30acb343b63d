//! What is read from generated kernels, against their execution.
//!
//! `WARPFIT_KERNELS` sets how many, and `WARPFIT_SEED` the first. Each build leaves a folder with
//! the source and the PTX of every fault, and a list of what was true but not found.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::{Path, PathBuf};

use warpfit_execution::{Claim, Fault, Tally};
use warpfit_ptx::Code;
use warpfit_tests::generated::{BUILDS, Batch, seeds};

/// The least evidence for each 100 kernels, with optimisation and without. A reader that says
/// nothing makes no fault, and must not pass.
const FLOORS: [(Claim, [usize; 2]); 7] = [
    (Claim::Safe, [400, 300]),
    (Claim::SafeInARange, [300, 200]),
    (Claim::SafeSize, [20, 10]),
    (Claim::Wraps, [200, 100]),
    (Claim::Stride, [8, 4]),
    (Claim::Direct, [30, 20]),
    (Claim::Unused, [120, 100]),
];

/// Keeps the kernel alone in `folder`, and says all that is needed to repeat the fault.
fn report(fault: &Fault, build: &str, folder: &Path) -> String {
    let Fault { seed, claim, detail } = fault;
    let alone = Batch::new(*seed..seed + 1, build);
    let path = folder.join(format!("k{seed}.ptx"));
    fs::write(&path, &alone.ptx).unwrap();
    fs::write(path.with_extension("cu"), &alone.cuda).unwrap();
    format!("A false {claim:?}, seed {seed}, in {}\n{}{detail}\n", path.display(), alone.cuda)
}

fn check(level: usize) {
    let (build, seeds, mut tally) = (BUILDS[level], seeds(100), Tally::default());
    for batch in Batch::each(seeds.clone(), build) {
        let code = Code::parse(batch.ptx.clone()).unwrap();
        for subject in batch.subjects() {
            subject.check(&code.read(&subject.kernel.name).unwrap(), &mut tally);
        }
    }
    let folder =
        PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("reading{build}-{}", seeds.start));
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("misses.txt"), tally.misses()).unwrap();
    let mut faults: Vec<String> =
        tally.faults.iter().map(|it| report(it, build, &folder)).collect();
    faults.sort_by_key(String::len);
    println!(
        "{}With {build}, seeds {seeds:?}, in {}:\n{tally}",
        faults.join("\n"),
        folder.display()
    );
    assert!(faults.is_empty(), "execution refutes the reading");

    let hundreds = seeds.count() / 100;
    for (claim, floors) in FLOORS {
        assert!(tally.confirmed(claim) >= floors[level] * hundreds, "too few of {claim:?}");
    }
    assert!(tally.counted("false strides not believed") >= 12 * hundreds);
}

#[test]
#[ignore = "needs NVRTC"]
fn readings_of_optimised_kernels_hold() {
    check(0);
}

#[test]
#[ignore = "needs NVRTC"]
fn readings_of_unoptimised_kernels_hold() {
    check(1);
}
