//! Compiled kernels of both vendors, alone or inside executables and libraries.

mod cubin;
mod embedded;
mod facts;
mod fatbin;
mod host;
mod loadable;
mod ptx;

use crate::unpack::Unpacker;
use crate::{Error, Result, amd};

pub use loadable::check_loadable;
pub use ptx::{is_ptx, read_ptx};

/// What a compiled file holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binary {
    /// Each kernel once for each architecture and source file, in the file's order.
    pub kernels: Vec<Kernel>,
    /// Device code that states no facts, such as LTO IR, described for the user.
    pub unread: Vec<String>,
    /// The file, or its PTX as clean text, if it was read from a stream that may not open again.
    pub image: Vec<u8>,
}

/// The form that a kernel's code is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// NVIDIA machine code.
    Cubin,
    /// NVIDIA machine code together with PTX of the same architecture, for later GPUs.
    CubinAndPtx,
    /// PTX alone, which the driver compiles when it loads it.
    Ptx,
    /// AMD machine code.
    CodeObject,
}

/// A compiled kernel, with `None` for what its file does not state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Kernel {
    /// The name as stored, mangled or not.
    pub name: String,
    /// `sm_90a` or `gfx942`, without AMD's feature suffixes.
    pub arch: String,
    /// Machine code or PTX.
    pub form: Form,
    /// Lanes in a warp.
    pub lanes: u32,
    /// Lanes in a warp as the source sees it, where one of the hardware's acts as several.
    pub logical_lanes: Option<u32>,
    /// Registers (on AMD, vector registers) for each thread.
    pub registers: Option<u32>,
    /// AMD's scalar registers for each wavefront.
    pub scalar_registers: Option<u32>,
    /// Static shared memory in bytes, without what the driver reserves.
    pub static_smem: u64,
    /// Stack or scratch memory in bytes for each thread.
    pub stack_bytes: Option<u32>,
    /// Columns of tensor memory. Only PTX states them.
    pub tensor_memory: Option<u64>,
    /// The bound on threads in a block, from launch bounds or a required block.
    pub max_threads: Option<u64>,
    /// The only block that the kernel may be launched with.
    pub required_block: Option<[u32; 3]>,
    /// The cluster, in blocks, that the kernel was compiled for.
    pub cluster: Option<[u32; 3]>,
    /// The size of the parameters that the caller passes.
    pub param_bytes: u64,
}

impl Kernel {
    fn nvidia(name: &str, arch: &str, form: Form) -> Self {
        Self {
            name: name.to_owned(),
            arch: arch.to_owned(),
            form,
            lanes: 32,
            logical_lanes: None,
            registers: None,
            scalar_registers: None,
            static_smem: 0,
            stack_bytes: None,
            tensor_memory: None,
            max_threads: None,
            required_block: None,
            cluster: None,
            param_bytes: 0,
        }
    }

    fn bound_threads(&mut self, block: [u32; 3]) {
        let threads = block.iter().fold(1u64, |threads, &axis| threads.saturating_mul(axis.into()));
        self.max_threads = Some(self.max_threads.map_or(threads, |bound| bound.min(threads)));
    }

    fn require_block(&mut self, block: [u32; 3]) {
        self.required_block = Some(block);
        self.bound_threads(block);
    }
}

impl From<amd::Kernel> for Kernel {
    fn from(kernel: amd::Kernel) -> Self {
        Self {
            arch: kernel.processor().to_owned(),
            form: Form::CodeObject,
            lanes: kernel.lanes,
            logical_lanes: kernel.logical_lanes,
            registers: Some(kernel.vgprs),
            scalar_registers: Some(kernel.sgprs),
            static_smem: kernel.static_lds.into(),
            stack_bytes: Some(kernel.scratch),
            tensor_memory: None,
            max_threads: Some(kernel.max_threads.into()),
            required_block: kernel.required_block,
            cluster: None,
            param_bytes: kernel.param_bytes(),
            name: kernel.name,
        }
    }
}

/// One piece of device code, cut out of whatever held it.
enum Piece<'a> {
    Cubin(&'a [u8]),
    Fatbins(&'a [u8]),
    CodeObject(&'a [u8]),
    Bundles(&'a [u8]),
    Unread(&'static str),
}

/// Whether a file that starts with `head` (64 bytes are enough) is one that [`read`] may know.
pub fn is_binary(head: &[u8]) -> bool {
    host::bare_piece(head).is_some() || host::is_host_file(head)
}

/// Lists the kernels of a cubin, a fatbin, an AMD code object, a HIP bundle, or an executable,
/// object file or library (ELF, PE or `ar`) that embeds them. For PTX text, see [`read_ptx`].
///
/// # Errors
///
/// [`Error::Unrecognised`] if `image` holds no GPU code; otherwise if it is damaged or unpacks
/// beyond the [`limits`](crate::limits).
pub fn read(image: &[u8]) -> Result<Binary> {
    let unpacker = Unpacker::for_file(image);
    let mut binary = Binary::default();
    for piece in pieces(image)? {
        match piece {
            Piece::Cubin(cubin) => binary.kernels.extend(cubin::read_cubin(cubin, None)?),
            Piece::Fatbins(fatbins) => fatbin::read_fatbins(fatbins, &unpacker, &mut binary)?,
            Piece::CodeObject(object) => {
                binary.kernels.extend(
                    amd::metadata::read_code_object(object, None)?.into_iter().map(Kernel::from),
                );
            }
            Piece::Bundles(bundles) => {
                let bundled = amd::bundle::read_bundles(bundles, &unpacker)?;
                binary.kernels.extend(bundled.kernels.into_iter().map(Kernel::from));
                binary.unread.extend(
                    bundled.uncompiled.iter().map(|id| format!("{id}, which is not compiled yet")),
                );
            }
            Piece::Unread(what) => binary.unread.push(what.to_owned()),
        }
    }
    binary.unread.sort_unstable();
    binary.unread.dedup();
    Ok(binary)
}

/// The PTX texts inside a fatbin, or inside a file that embeds fatbins, in the file's order. A
/// cubin that was built with line information gives its own, unless PTX stands beside it.
///
/// The list is empty if the file has GPU code but no PTX. Each text names its own `.target`.
///
/// # Errors
///
/// As [`read`].
pub fn ptx_texts(image: &[u8]) -> Result<Vec<String>> {
    let unpacker = Unpacker::for_file(image);
    let mut texts = Vec::new();
    for piece in pieces(image)? {
        match piece {
            Piece::Cubin(cubin) => texts.extend(embedded::ptx_texts(cubin)?),
            Piece::Fatbins(fatbins) => texts.extend(fatbin::ptx_texts(fatbins, &unpacker)?),
            _ => {}
        }
    }
    Ok(texts)
}

fn pieces(image: &[u8]) -> Result<Vec<Piece<'_>>> {
    if !is_binary(image) {
        return Err(Error::Unrecognised(
            "not a cubin, fatbin, AMD code object, HIP bundle or executable".into(),
        ));
    }
    let mut pieces = Vec::new();
    host::collect_pieces(image, 0, &mut pieces)?;
    if pieces.is_empty() {
        return Err(Error::Unrecognised(
            "an executable or library with no CUDA or HIP code in it".into(),
        ));
    }
    Ok(pieces)
}
