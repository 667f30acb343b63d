//! Compiles through hiprtc.

use std::sync::LazyLock;

use warpfit_backend::library::Library;
use warpfit_backend::rtc::{Output, Rtc, Target};
use warpfit_backend::{cuda_on_amd, twin};
use warpfit_core::{Arch, Vendor};
use warpfit_hip_kernels::cuda;

use crate::sys::locate;
use crate::{Binary, Error, Result, Source, comgr};

fn hiprtc() -> Result<Rtc> {
    static HIPRTC: LazyLock<Result<Library, String>> =
        LazyLock::new(|| locate::open(&locate::HIPRTC));
    let library = HIPRTC.clone().map_err(Error::Unavailable)?;
    // SAFETY: the library is hiprtc.
    Ok(unsafe { Rtc::new(library, "hiprtc") })
}

/// The names that hiprtc's own header gives up to CUDA's.
fn hidden_names() -> Vec<String> {
    let vectors =
        cuda::HIDDEN_VECTORS.split(' ').flat_map(|stem| (1..=4).map(move |n| format!("{stem}{n}")));
    cuda::HIDDEN_NAMES.split(' ').map(String::from).chain(vectors).collect()
}

/// Compiles `source` to a code object for a `gfx` target. It needs no GPU.
///
/// # Errors
/// hiprtc is not installed, or it refuses the source or the target.
pub fn compile(source: &Source, arch: Arch) -> Result<Binary> {
    if arch.vendor() != Vendor::Amd {
        return Err(Error::invalid(format!("hiprtc cannot compile for {arch}")));
    }
    let hiprtc = hiprtc()?;
    // hiprtc 6.3 ends the process for a target that it does not know, and for a generic one in
    // its default version of the code object format.
    static TARGETS: LazyLock<Option<Vec<Arch>>> = LazyLock::new(comgr::known_targets);
    if TARGETS.as_ref().is_some_and(|targets| !targets.contains(&arch)) {
        return Err(Error::Unavailable(format!(
            "this version of hiprtc cannot compile for {arch}"
        )));
    }
    let name = arch.to_string();
    let mut options = vec![format!("--offload-arch={name}"), "-std=c++17".to_owned()];
    options.extend(name.ends_with("-generic").then(|| "-mcode-object-version=6".to_owned()));
    let headers = warpfit_hip_kernels::HEADERS;
    let target = Target { name: &name, options: &options, headers, output: Output::CodeObject };
    let compile = |source: &Source| hiprtc.compile(source, target);
    if !cuda_on_amd::is_wanted(source) {
        return twin::through_hiprtc(source, compile, &crate::twin::Reader);
    }
    let toolchain = cuda_on_amd::Toolchain {
        target: &name,
        headers: &Vec::from_iter(headers.iter().copied().chain(cuda::headers())),
        hidden: &hidden_names(),
        preprocess: &|unit| comgr::preprocess(unit, &name),
        compile: &compile,
    };
    cuda_on_amd::compile(source, &toolchain, &crate::twin::Reader)
}
