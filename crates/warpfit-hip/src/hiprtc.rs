//! Compiles through hiprtc.

use std::sync::LazyLock;

use warpfit_backend::library::Library;
use warpfit_backend::rtc::{Rtc, Target};
use warpfit_core::{Arch, Vendor};

use crate::sys::locate;
use crate::{Binary, Error, Result, Source};

fn hiprtc() -> Result<Rtc> {
    static HIPRTC: LazyLock<Result<Library, String>> =
        LazyLock::new(|| locate::open("hiprtc", "libhiprtc.so"));
    let library = HIPRTC.clone().map_err(Error::Unavailable)?;
    // SAFETY: the library is hiprtc.
    Ok(unsafe { Rtc::new(library, "hiprtc") })
}

/// Compiles `source` to a code object for a `gfx` target. It needs no GPU.
///
/// # Errors
/// hiprtc is not installed, or it refuses the source or the target.
pub fn compile(source: &Source, arch: Arch) -> Result<Binary> {
    if arch.vendor() != Vendor::Amd {
        return Err(Error::invalid(format!("hiprtc cannot compile for {arch}")));
    }
    let name = arch.to_string();
    let options = [format!("--offload-arch={name}"), "-std=c++17".to_owned()];
    let headers = warpfit_hip_kernels::HEADERS;
    hiprtc()?.compile(source, Target { name: &name, options: &options, headers, output: "Code" })
}
