//! Compiles through NVRTC. cudarc's own binding gives only PTX, which a driver older than the
//! compiler refuses, and it panics without the library.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use cudarc::driver::{CudaContext, CudaModule};
use cudarc::nvrtc::Ptx;
use warpfit_backend::library::{Library, candidates};
use warpfit_backend::rtc::{Output, Rtc, Target};
use warpfit_backend::{Binary, Error, Result, Source, twin};
use warpfit_core::{Arch, Vendor};
use warpfit_cuda_kernels::{STANDARD, STANDARD_NAMES};

use crate::driver::{Driver, During};

const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"]
};

/// NVRTC 13 needs a driver of 13, and has nothing before sm_75.
fn needs_older(arch: Arch, driver_version: Option<u64>) -> bool {
    arch.version() < (7, 5) || driver_version.is_some_and(|own| own < 13_000)
}

/// Where to look, best first. An NVRTC that cannot serve is the last resort, wherever it is.
fn paths(needs_older: bool) -> Vec<PathBuf> {
    let under = ["lib64", "lib", "bin", "bin/x64"];
    let chosen =
        ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let usual = ["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from);
    let by_loader = NAMES.iter().map(PathBuf::from).collect();
    let mut paths =
        [candidates(chosen, &under, NAMES), by_loader, candidates(usual, &under, NAMES)].concat();
    paths.sort_by_key(|path| needs_older && !NAMES[1..3].iter().any(|old| path.ends_with(old)));
    paths
}

fn nvrtc(arch: Arch) -> Result<Rtc> {
    static OPENED: [OnceLock<Result<Library, String>>; 2] = [const { OnceLock::new() }; 2];
    let needs_older = needs_older(arch, Driver::installed_version());
    let library = OPENED[usize::from(needs_older)].get_or_init(|| {
        // SAFETY: these are the names of the vendor's own library, in the folders of its toolkit.
        unsafe { Library::open("NVRTC", &paths(needs_older)) }
            .map_err(|cause| format!("{cause}; install it, and set CUDA_PATH or the library path"))
    });
    // SAFETY: the library is NVRTC.
    library.clone().map(|library| unsafe { Rtc::new(library, "nvrtc") }).map_err(Error::Unavailable)
}

/// Compiles `source` to a cubin for an `sm_` target, or to PTX for a `compute_` one. It needs no GPU.
/// The toolkit's headers are found if it is installed. A source with [twins](Source::twin) always gives PTX.
///
/// # Errors
/// NVRTC is not installed, or it refuses the source or the target.
pub fn compile(source: &Source, arch: Arch) -> Result<Binary> {
    if arch.vendor() != Vendor::Nvidia {
        return Err(Error::invalid(format!("NVRTC cannot compile for {arch}")));
    }
    if twin::is_wanted(source) {
        let name = arch.to_string().replace("sm_", "compute_");
        return twin::through_nvrtc(source, |source| compile_for(source, &name));
    }
    compile_for(source, &arch.to_string())
}

fn compile_for(source: &Source, name: &str) -> Result<Binary> {
    // Line information changes no instruction, and makes a cubin keep its PTX.
    let options = [format!("--gpu-architecture={name}"), "--std=c++17".into(), "-lineinfo".into()];
    let output = if name.starts_with("compute") { Output::Ptx } else { Output::Cubin };
    let (nvrtc, mut headers) = (nvrtc(name.parse()?)?, warpfit_cuda_kernels::HEADERS.to_vec());
    // After the source's own options, so that its own folders come first.
    let folders = crate::toolkit::include_folders();
    let with_folders = folders
        .iter()
        .fold(source.clone(), |source, folder| source.option(&format!("-I{}", folder.display())));
    loop {
        let target = Target { name, options: &options, headers: &headers, output };
        let error = match nvrtc.compile(&with_folders, target) {
            Ok(binary) => return Ok(binary),
            Err(error) => error,
        };
        // A stand-in is given only for a header that is not found, since it would hide one that is.
        let Error::Compile { log, .. } = &error else { return Err(error) };
        let is_missing = |name: &&str| {
            log.contains(&format!("open source file \"{name}\""))
                && headers.iter().all(|(own, _)| own != name)
        };
        match STANDARD_NAMES.split(' ').find(is_missing) {
            Some(name) if !folders.is_empty() => {
                headers.push((name, "#include <warpfit_standard.h>\n"))
            }
            _ => return Err(error),
        }
        if headers.iter().all(|(name, _)| *name != "warpfit_standard.h") {
            headers.push(("warpfit_standard.h", STANDARD));
        }
    }
}

/// Loads a cubin, a fatbin or PTX as a cudarc module. Where the code holds PTX, the launches of
/// its kernels are judged by what that shows.
///
/// # Errors
/// The code is cut short, damaged or of another kind, or the driver refuses it.
pub fn load(context: &Arc<CudaContext>, code: &[u8]) -> Result<Arc<CudaModule>> {
    // The driver takes no length, so it would read past the end of code that is cut short.
    warpfit_formats::binary::check_loadable(code)
        .map_err(|error| Error::invalid(format!("cannot load the code: {error}")))?;
    // PTX must end in NUL, and even the shortest text is first read as a binary's header.
    let padded = Ptx::from_binary([code, &[0; 64]].concat());
    let module = context.load_module(padded).during("cuModuleLoadData")?;
    crate::loaded::keep(&module, code);
    Ok(module)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nvrtc_12_comes_first_for_volta_and_for_an_older_driver() {
        for (major, minor, driver, first) in [
            (7, 0, Some(13_000), 1),
            (9, 0, Some(12_080), 1),
            (7, 5, Some(13_050), 0),
            (9, 0, None, 0),
        ] {
            let paths = paths(needs_older(Arch::sm(major, minor), driver));
            assert!(paths[0].ends_with(NAMES[first]), "sm_{major}{minor} on {driver:?}");
            assert!(paths.iter().any(|path| path.ends_with(NAMES[0])));
        }
    }
}
