//! C++ programs, built by both vendors' compilers.

use std::fs;

use warpfit_tests::programs::{hipcc, succeed};
use warpfit_tests::standin;

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_launch_with_chevrons_reaches_the_queue() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let source = "#include <hip/hip_runtime.h>
        __global__ void fill(float* out) { out[threadIdx.x] = 1; }
        int main() { fill<<<3, 64>>>(nullptr); return hipDeviceSynchronize(); }";
    fs::write(folder.path().join("main.hip"), source).expect("the source is written");
    succeed(hipcc(&["mi300x"]).current_dir(&folder).args(["main.hip", "-o", "main"]));

    let (output, packets) =
        standin::run(&mut standin::command(folder.path().join("main"), "mi300x"));
    assert!(output.status.success(), "{output:?}");
    assert_eq!(packets.iter().map(|packet| packet.threads).collect::<Vec<_>>(), [[192, 1, 1]]);
}
