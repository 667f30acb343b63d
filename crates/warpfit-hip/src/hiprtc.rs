//! Compiles through hiprtc.

use std::ffi::c_char;
use std::sync::LazyLock;

use warpfit_backend::library::{Library, copy_text};
use warpfit_backend::rtc::{Output, Rtc, Target};
use warpfit_backend::twin;
use warpfit_core::{Arch, Vendor};

use crate::sys::locate;
use crate::{Binary, Error, Result, Source};

fn hiprtc() -> Result<Rtc> {
    static HIPRTC: LazyLock<Result<Library, String>> =
        LazyLock::new(|| locate::open(&locate::HIPRTC));
    let library = HIPRTC.clone().map_err(Error::Unavailable)?;
    // SAFETY: the library is hiprtc.
    Ok(unsafe { Rtc::new(library, "hiprtc") })
}

/// The targets of hiprtc's back end, if that can be asked.
fn known_targets() -> Option<Vec<Arch>> {
    type Count = unsafe extern "C" fn(*mut usize) -> u32;
    type Name = unsafe extern "C" fn(usize, *mut *const c_char) -> u32;
    let comgr = locate::open(&locate::COMGR).ok()?;
    // SAFETY: the signatures are those of comgr 2 and 3. Each call writes one value, and a name is
    // a static C string.
    unsafe {
        let (mut count, name_at) = (0, comgr.function::<Name>("amd_comgr_get_isa_name").ok()?);
        comgr.function::<Count>("amd_comgr_get_isa_count").ok()?(&mut count);
        let target = |index| {
            let mut name = std::ptr::null();
            name_at(index, &mut name);
            copy_text(name)?.split_once("--")?.1.parse().ok()
        };
        Some((0..count).filter_map(target).collect()).filter(|targets: &Vec<_>| !targets.is_empty())
    }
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
    static TARGETS: LazyLock<Option<Vec<Arch>>> = LazyLock::new(known_targets);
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
    twin::through_hiprtc(source, |source| hiprtc.compile(source, target), &crate::twin::Reader)
}
