//! The kernels in `data/twins`.

use warpfit::Source;

/// The text of a file in `data/twins`. It is built in, since GPU tests run from a bare folder.
macro_rules! data {
    ($name:literal) => {
        ($name, include_str!(concat!("../data/twins/", $name)))
    };
}

/// A file's name and text.
pub type File = (&'static str, &'static str);

/// Kernels whose results must not depend on the slices.
pub const EXACT: File = data!("exact.cu");
/// The same, from `nvcc -ptx -arch=compute_80` of CUDA 13.0.
pub const EXACT_PTX: File = data!("exact.ptx");
/// Two more by Triton 3.6, each with its kernel's name.
pub const TRITON_PTX: [(File, &str); 2] =
    [(data!("triton-softmax.ptx"), "softmax"), (data!("triton-scan.ptx"), "scan")];
/// One that reads its cluster's index.
pub const CLUSTERS: File = data!("clusters.cu");
/// Kernels that are wrong if their compiler assumes the hardware's index ranges.
pub const RANGES: File = data!("ranges.cu");
/// The benchmark's kernels.
pub const THROUGHPUT: File = data!("throughput.cu");
/// Kernels that must have no twin.
pub const REFUSED: File = data!("refused.cu");
/// Kernels that keep 16 bits of their index, and others that only look so.
pub const NARROWING: File = data!("narrowing.cu");

/// The `extern "C"` kernels of [`EXACT`] that every compiler builds.
pub const PORTABLE: [&str; 11] = [
    "plain",
    "early_return",
    "barriers",
    "dynamic_shared",
    "helpers",
    "recursion",
    "function_pointer",
    "grid_stride",
    "last_block",
    "compare_and_swap",
    "work_queue",
];
/// Its template, as C++ names it.
pub const TEMPLATE: &str = "scaled<u32, 5>";
/// The kernels of [`RANGES`].
pub const RANGE_KERNELS: [&str; 4] = ["guard", "divide", "shift", "long_x"];

/// `file` as a source that asks for a twin of each of `kernels`.
pub fn with_twins<'a>((name, text): File, kernels: impl IntoIterator<Item = &'a str>) -> Source {
    kernels.into_iter().fold(Source::new(name, text), Source::twin)
}

/// The kernels of [`EXACT_PTX`], as it names them.
pub fn nvcc_kernels() -> impl Iterator<Item = &'static str> {
    PORTABLE.into_iter().chain(["_Z6scaledIjLi5EEvPT_PKS0_", "inline_assembly", "groups"])
}

/// The kernels of [`EXACT`] that NVRTC builds, which has no headers for cooperative groups.
pub fn nvrtc_kernels() -> impl Iterator<Item = &'static str> {
    PORTABLE.into_iter().chain([TEMPLATE, "inline_assembly"])
}
