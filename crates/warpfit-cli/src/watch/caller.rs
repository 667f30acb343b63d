//! What the library that made a launch says of the kernel.

use warpfit_formats::binary;
use warpfit_port::{Name, Owner};
use warpfit_watch::wire::Frame;

use super::image::Image;
use super::symbols::Symbols;

const RUNTIMES: &str = "libcuda libcudart libamdhip64";

const VENDORS: &str = "
    libcublas libcublasLt libcudnn libcufft libcurand libcusolver libcusolverMg libcusparse
    libcusparseLt libcutensor libcudss libcufile libnccl libnvshmem libnvinfer libnvjpeg libnppc
    librocblas libhipblas libhipblaslt libMIOpen librccl librocfft libhipfft librocrand libhiprand
    librocsolver libhipsolver librocsparse libhipsparse libhipsparselt libaotriton";

const FRAMEWORKS: &str = "
    libtorch_cuda libtorch_cuda_linalg libtorch_hip libc10 xla_cuda_plugin xla_rocm_plugin libjax_common
    libtensorflow libonnxruntime_providers";

const TRITONS: &str = "__triton_launcher cuda_utils hip_utils";

/// An entry point of each vendor library that is often linked statically.
const LINKED_IN: [&str; 5] =
    ["cublasCreate_v2", "cublasLtCreate", "cudnnCreate", "cufftCreate", "ncclAllReduce"];

/// Whether the name of the frame's file starts with `name` and one of `ends`.
fn is_named(frame: &Frame, name: &str, ends: &[u8]) -> bool {
    let file = frame.object.0.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    file.strip_prefix(name.as_bytes()).and_then(<[u8]>::first).is_some_and(|end| ends.contains(end))
}

/// Whether the frame's file is one of `list`, or a part of one such as `libcudnn_graph.so.9`.
fn is_in(frame: &Frame, list: &str) -> bool {
    let ends: &[u8] = if list == RUNTIMES { b".-" } else { b".-_" };
    list.split_whitespace().any(|name| is_named(frame, name, ends))
}

/// Whether the frame is in code that no user would change.
pub fn is_vendors(frame: &Frame) -> bool {
    is_in(frame, RUNTIMES) || is_in(frame, VENDORS)
}

pub fn is_driver(frame: &Frame) -> bool {
    is_named(frame, "libcuda", b".")
}

pub fn is_shared_runtime(frame: &Frame) -> bool {
    is_named(frame, "libcudart", b".-")
}

pub fn caller(frames: &[Frame]) -> Option<&Frame> {
    frames.iter().find(|frame| !is_in(frame, RUNTIMES))
}

pub fn owner(frames: &[Frame], name: &Name, symbols: &mut Symbols) -> Owner {
    let (guess, Some(caller)) = (Owner::guess(name), caller(frames)) else {
        return Owner::guess(name);
    };
    if is_in(caller, VENDORS) {
        Owner::Library
    } else if is_in(caller, FRAMEWORKS) {
        guess.max(Owner::Framework)
    } else if guess == Owner::Library && !symbols.defines_any(caller, &LINKED_IN) {
        Owner::Yours
    } else {
        guess
    }
}

/// Triton has launchers of its own. Under any other, its kernels still show a block that is fixed
/// along x, and a source in Python.
pub fn is_triton(frames: &[Frame], image: Option<&Image>, build: Option<&binary::Kernel>) -> bool {
    let is_from = |list| caller(frames).is_some_and(|caller| is_in(caller, list));
    let has_warps = build.is_some_and(|build| matches!(build.required_block, Some([_, 1, 1])));
    let is_pythons = is_from("libtorch_python") || image.is_some_and(|image| image.is_from_python);
    is_from(TRITONS) || has_warps && is_pythons
}
