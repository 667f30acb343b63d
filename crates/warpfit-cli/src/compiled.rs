//! Reads the compiled file that a command names.

use std::path::Path;

use anyhow::{Context, Result, bail};
use warpfit_formats::binary::Binary;
use warpfit_formats::input::Input;

use crate::progress::read_input;

/// Reads a file that must hold compiled kernels.
pub fn read(path: &Path) -> Result<Binary> {
    let shown = path.display();
    if path.is_dir() {
        bail!(
            "{shown} is a folder: name a compiled file in it, or give the folder to `warpfit port`"
        );
    }
    let what = match read_input(path).with_context(|| format!("cannot read {shown}"))? {
        Input::Binary(binary) => return Ok(binary),
        Input::Triton(_) => {
            "Triton's metadata: name the .cubin or .hsaco beside it, or give their folder"
        }
        Input::Trace(_) => "a trace, not compiled code: give it",
        Input::Records(_) => "a file of launch records, not compiled code: give it",
    };
    bail!("{shown} is {what} to `warpfit port`")
}
