//! The PTX of a compiled file, which is unpacked only if one of its kernels is judged.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use warpfit_core::Arch;
use warpfit_core::reading::Reading;
use warpfit_formats::code::Program;

#[derive(Default)]
pub struct Image {
    path: PathBuf,
    program: OnceLock<Result<Program, String>>,
}

impl Image {
    /// A folder may hold gigabytes, so the `bytes` are kept only if the file cannot give them again.
    pub fn new(path: &Path, bytes: Vec<u8>) -> Self {
        let is_on_disk =
            path.metadata().is_ok_and(|file| file.is_file() && file.len() == bytes.len() as u64);
        let program = match is_on_disk {
            true => OnceLock::new(),
            false => Ok(Program::new(bytes).beside(path)).into(),
        };
        Self { path: path.to_owned(), program }
    }

    /// What the code of `kernel` shows, or why there is none to read.
    pub fn read(&self, kernel: &str, gpu: Arch) -> Result<Reading, String> {
        self.program()?.read(kernel, Some(gpu))
    }

    /// The file that the line information of a module with one kernel starts with.
    pub fn source_file(&self, kernel: &str) -> Option<&Path> {
        let code = self.program().ok()?.code(kernel, None).ok()?;
        code.source_files().first().map(|&file| Path::new(file))
    }

    fn program(&self) -> Result<&Program, String> {
        let program = self.program.get_or_init(|| match fs::read(&self.path) {
            Ok(bytes) => Ok(Program::new(bytes).beside(&self.path)),
            Err(error) => Err(format!("cannot read {} again: {error}", self.path.display())),
        });
        program.as_ref().map_err(String::clone)
    }
}
