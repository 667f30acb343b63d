//! A program for cudarc, which `nvidia.rs` and `amd.rs` run on either vendor by one import.

use warpfit::cuda::cudarc;

mod program;

pub(crate) fn main() -> Result<(), Box<dyn std::error::Error>> {
    program::run()
}
