//! Where the toolkit's headers are. NVRTC looks in no folder by itself.

use std::path::{Path, PathBuf};

/// The folders for `#include <cuda_fp16.h>` and `<cuda/std/limits>`. Those of the NVRTC in use come
/// first, since the headers of another version may not suit it.
pub(crate) fn include_folders() -> Vec<PathBuf> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let mapped = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    let is_nvrtc = |path: &&Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libnvrtc."))
    };
    let beside = mapped.into_iter().find(is_nvrtc).and_then(|library| library.parent()?.parent());
    let chosen =
        ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let usual = ["/usr/local/cuda", "/opt/cuda", "/usr"].map(PathBuf::from);
    folders_under(beside.map(Path::to_owned).into_iter().chain(chosen).chain(usual))
}

/// Those of the first root that has the headers.
fn folders_under(roots: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let by_target =
        format!("targets/{}-linux/include", std::env::consts::ARCH.replace("aarch64", "sbsa"));
    // CUDA 12's wheels give each part a folder of its own.
    let layouts = ["include", &by_target, "../cuda_runtime/include"];
    let roots = roots.filter(|root| !root.as_os_str().is_empty());
    let mut folders = roots.flat_map(|root| layouts.map(|layout| root.join(layout)));
    let Some(main) = folders.find(|folder| folder.join("cuda_fp16.h").is_file()) else {
        return Vec::new();
    };
    let parts =
        ["cccl", "../../cuda_cccl/include", "../../cuda_nvcc/include"].map(|part| main.join(part));
    [main].into_iter().chain(parts).filter(|folder| folder.is_dir()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_headers_of_a_toolkit_and_of_wheels() {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().join(path);
        for folder in [
            "kit/include/cccl",
            "pip/cuda_nvrtc",
            "pip/cuda_runtime/include",
            "pip/cuda_cccl/include",
        ] {
            std::fs::create_dir_all(at(folder)).unwrap();
        }
        for header in ["kit/include/cuda_fp16.h", "pip/cuda_runtime/include/cuda_fp16.h"] {
            std::fs::write(at(header), "").unwrap();
        }
        let found = |roots: &[&str]| {
            let folders = folders_under(roots.iter().map(|root| at(root)));
            Vec::from_iter(folders.iter().map(|folder| folder.canonicalize().unwrap()))
        };
        let real = |paths: [&str; 2]| paths.map(|path| at(path).canonicalize().unwrap());
        assert_eq!(
            found(&["absent", "kit", "pip/cuda_nvrtc"]),
            real(["kit/include", "kit/include/cccl"])
        );
        assert_eq!(
            found(&["pip/cuda_nvrtc", "kit"]),
            real(["pip/cuda_runtime/include", "pip/cuda_cccl/include"])
        );
        assert!(found(&["absent"]).is_empty());
    }
}
