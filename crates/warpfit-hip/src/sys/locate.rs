//! Where ROCm's libraries are.

use std::path::{Path, PathBuf};
use std::{env, fs};

use warpfit_backend::library::{Library, candidates};

/// One of ROCm's libraries.
pub struct Part {
    /// Its name in messages.
    what: &'static str,
    file: &'static str,
    /// The suffixes of its file in ROCm 7 and ROCm 6.
    versions: [&'static str; 2],
}

pub const RUNTIME: Part =
    Part { what: "the HIP runtime", file: "libamdhip64.so", versions: [".7", ".6"] };
pub const HIPRTC: Part = Part { what: "hiprtc", file: "libhiprtc.so", versions: [".7", ".6"] };
pub const COMGR: Part = Part { what: "comgr", file: "libamd_comgr.so", versions: [".3", ".2"] };

pub fn open(part: &Part) -> Result<Library, String> {
    let names =
        [part.versions[0], part.versions[1], ""].map(|version| format!("{}{version}", part.file));
    let names = names.each_ref().map(String::as_str);
    let under = ["lib", "lib64"];
    // Handles from another binding mean nothing to a second copy of the runtime, and the parts of
    // two releases do not mix.
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let in_use =
        [RUNTIME, HIPRTC].map(|other| Some(mapped(&maps, other.file)?.parent()?.to_owned()));
    let chosen = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(env::var_os);
    let paths = [
        Vec::from_iter(mapped(&maps, part.file)),
        candidates(in_use.into_iter().flatten(), &[""], &names),
        candidates(chosen.map(PathBuf::from), &under, &names),
        names.map(PathBuf::from).into(),
        candidates(installed(Path::new("/opt")), &under, &names),
    ];
    // SAFETY: these are the names of the vendor's own libraries, in the folders of its installation.
    unsafe { Library::open(part.what, &paths.concat()) }
        .map_err(|cause| format!("{cause}; install ROCm 6 or 7, or set ROCM_PATH"))
}

/// The path of a version of `file` among a process's memory maps.
fn mapped(maps: &str, file: &str) -> Option<PathBuf> {
    let mut paths = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    let is_file = |path: &&Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(file.as_bytes()))
    };
    paths.find(is_file).map(Path::to_owned)
}

/// `rocm` in `folder`, then each `rocm-VERSION`, newest first.
fn installed(folder: &Path) -> Vec<PathBuf> {
    let versioned = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let version: Vec<u32> =
            name.strip_prefix("rocm-")?.split('.').flat_map(str::parse).collect();
        Some((version, entry.path()))
    };
    let mut found: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().filter_map(versioned).collect();
    found.sort();
    [folder.join("rocm")].into_iter().chain(found.into_iter().rev().map(|(_, path)| path)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_copy_that_is_already_loaded() {
        let maps = "7f00-7f10 rw-p 00000000 00:00 0\n\
                    7f10-7f20 r--p 00000000 08:01 11    /libamdhip64.so/libc.so.6\n\
                    7f20-7f30 r--p 00000000 08:01 12    /my env/lib/libamdhip64.so.6.3.42134\n";
        let expected = Path::new("/my env/lib/libamdhip64.so.6.3.42134");
        assert_eq!(mapped(maps, "libamdhip64.so").as_deref(), Some(expected));
        assert_eq!(mapped(maps, "libhiprtc.so"), None);
    }

    #[test]
    fn the_default_installation_comes_first_and_then_the_newest() {
        let opt = tempfile::tempdir().unwrap();
        for name in ["rocm-7.2.0", "cuda", "rocm-7.14.0", "rocm-6.3.3"] {
            fs::create_dir(opt.path().join(name)).unwrap();
        }
        let expected = ["rocm", "rocm-7.14.0", "rocm-7.2.0", "rocm-6.3.3"];
        assert_eq!(installed(opt.path()), expected.map(|name| opt.path().join(name)));
    }
}
