//! AMD code objects and the HIP bundles that hold them.

pub(crate) mod bundle;
mod flags;
pub(crate) mod metadata;
mod notes;

#[doc(hidden)]
pub use notes::{Note, read_notes};

use crate::unpack::Unpacker;
use crate::{Error, Result};

/// A kernel as a code object's metadata describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name as stored, which is what `hipModuleGetFunction` takes.
    pub name: String,
    /// The target id, with any features: `gfx942:sramecc+:xnack-`.
    pub target: String,
    /// Lanes in a wavefront: 32 or 64.
    pub lanes: u32,
    /// Lanes in a warp as the source sees it, if that was CUDA's and a wavefront acts as two.
    pub logical_lanes: Option<u32>,
    /// The most threads in a block.
    pub max_threads: u32,
    /// The only block that the kernel may be launched with, if it has one.
    pub required_block: Option<[u32; 3]>,
    /// Static LDS (shared memory) in bytes.
    pub static_lds: u32,
    /// Scratch (private memory) in bytes for each thread.
    pub scratch: u32,
    /// Vector registers for each thread, accumulation registers included.
    pub vgprs: u32,
    /// Scalar registers for each wavefront.
    pub sgprs: u32,
    /// The size of the kernel argument segment, with the arguments that the runtime adds.
    pub kernarg_size: u32,
    /// The arguments that the caller passes, in order.
    pub arguments: Vec<Argument>,
}

impl Kernel {
    /// The target without its features: `gfx942`.
    pub fn processor(&self) -> &str {
        self.target.split(':').next().unwrap_or_default()
    }

    /// The size of the arguments that the caller passes, without those that the runtime adds.
    pub fn param_bytes(&self) -> u64 {
        let end = |argument: &Argument| u64::from(argument.offset) + u64::from(argument.size);
        self.arguments.iter().map(end).max().unwrap_or(0)
    }
}

/// Where an explicit argument lies in the kernel argument segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    /// Its first byte.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
}

/// Lists the kernels of a code object or a HIP bundle (plain or compressed), once for each target.
///
/// Bundle entries that are not machine code yet (LLVM bitcode, SPIR-V) state no facts and are left out.
///
/// # Errors
///
/// If `image` is in neither format, is damaged, or unpacks beyond the [`limits`](crate::limits).
pub fn read_kernels(image: &[u8]) -> Result<Vec<Kernel>> {
    if metadata::is_code_object(image) {
        metadata::read_code_object(image, None)
    } else if bundle::is_bundle(image) {
        Ok(bundle::read_bundles(image, &Unpacker::for_file(image))?.kernels)
    } else {
        Err(Error::Unrecognised("neither an AMD code object nor a HIP bundle".into()))
    }
}

/// The symbols of a code object's variables that a kernel or the host can write.
///
/// # Errors
///
/// If `image` is not a code object, or is damaged.
pub fn writable_variables(image: &[u8]) -> Result<Vec<String>> {
    metadata::writable_variables(image)
}
