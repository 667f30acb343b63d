//! Reads the compiled file that a user names.

use std::path::Path;

use anyhow::{Context, Result, bail};
use warpfit_core::Arch;
use warpfit_core::reading::Reading;
use warpfit_formats::binary::{self, Binary, Form};
use warpfit_formats::code::Program;
use warpfit_formats::input::Input;

use super::Reader;

/// Reads a file that must hold compiled kernels.
///
/// # Errors
/// It cannot be read, or holds something else.
pub fn read_compiled(path: &Path, read: Reader) -> Result<(Binary, Program)> {
    let shown = path.display();
    if path.is_dir() {
        bail!(
            "{shown} is a folder: name a compiled file in it, or give the folder to `warpfit port`"
        );
    }
    let what = match read(path).with_context(|| format!("cannot read {shown}"))? {
        Input::Binary(mut binary) => {
            let program = Program::new(std::mem::take(&mut binary.image)).beside(path);
            return Ok((binary, program));
        }
        Input::Triton(_) => {
            "Triton's metadata: name the .cubin or .hsaco beside it, or give their folder"
        }
        Input::Trace(_) => "a trace, not compiled code: give it",
        Input::Records(_) => "a file of launch records, not compiled code: give it",
    };
    bail!("{shown} is {what} to `warpfit port`")
}

/// What the code of `build` shows, or why there is none to read.
pub fn reading(
    program: &Program,
    build: &binary::Kernel,
    gpu: Option<Arch>,
) -> Result<Reading, String> {
    if build.form == Form::CodeObject {
        return Err("AMD code is not read; the PTX of a CUDA build of the kernel can be".to_owned());
    }
    program.read(&build.name, gpu)
}
