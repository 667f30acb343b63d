//! An image that a watched program loaded.

use std::hash::{DefaultHasher, Hash, Hasher};

use warpfit::Arch;
use warpfit_formats::binary;
use warpfit_formats::code::Program;

/// A framework's fatbins hold megabytes for each architecture, and add little to the driver's word.
const MAX_UNPACKED_BYTES: usize = 256 << 10;

pub struct Image {
    pub hash: u64,
    pub program: Program,
    builds: Vec<binary::Kernel>,
    /// Whether its line information names a Python file.
    pub is_from_python: bool,
}

impl Image {
    pub fn new(bytes: Vec<u8>) -> Self {
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        let is_whole = bytes.len() <= MAX_UNPACKED_BYTES || bytes.starts_with(b"\x7fELF");
        let builds = match str::from_utf8(&bytes) {
            Ok(text) if !binary::is_binary(&bytes) => binary::read_ptx(text).ok(),
            _ => is_whole.then(|| binary::read(&bytes).ok()).flatten().map(|own| own.kernels),
        };
        let names_python = |end: &[u8]| matches!(end, b".py\0" | b".py\"");
        let is_from_python = builds.is_some() && bytes.windows(4).any(names_python);
        let builds = builds.unwrap_or_default();
        Self { hash: hasher.finish(), program: Program::new(bytes), builds, is_from_python }
    }

    /// The build of a kernel that the driver would have loaded.
    pub fn build(&self, name: &str, gpu: Arch) -> Option<&binary::Kernel> {
        self.builds
            .iter()
            .filter(|build| build.name == name)
            .max_by_key(|build| build.preference(gpu))
    }
}
