//! Run-time compilation of CUDA source, through hiprtc and [`Source::cuda_on_amd`].

use std::ffi::CString;
use std::fmt;
use std::path::{Path, PathBuf};

use warpfit_core::Arch;

use crate::{Error, HipContext, HipModule, Source};

/// What the kernels see in `warpSize` and `__CUDA_ARCH__`.
pub(super) const WARP_SIZE: i32 = 32;
pub(super) const CAPABILITY: (i32, i32) = (8, 9);

/// Errors are found against this target on a machine with no AMD GPU.
const DEFAULT_TARGET: &str = "gfx942";
const DEFAULT_NAME: &str = "default_program";

/// Code to load: CUDA source, or an AMD code object. Real PTX is refused when it is loaded.
#[derive(Clone)]
pub struct Ptx(Code);

#[derive(Clone)]
enum Code {
    /// The source is kept for a GPU of another kind.
    Compiled {
        code: Vec<u8>,
        arch: Arch,
        source: Box<Source>,
    },
    Bytes(Vec<u8>),
    File(PathBuf),
}

impl Ptx {
    /// A file that holds source or a code object, which is read when it is loaded.
    pub fn from_file<P: Into<PathBuf>>(path: P) -> Self {
        Self(Code::File(path.into()))
    }

    /// CUDA source, which is compiled when it is loaded.
    pub fn from_src<S: Into<String>>(src: S) -> Self {
        Self::from_binary(src.into().into_bytes())
    }

    /// A code object or a HIP bundle: from [`as_bytes`](Self::as_bytes), hipcc, or
    /// [`compile`](crate::compile), which takes any [`Source`].
    pub fn from_binary(data: Vec<u8>) -> Self {
        Self(Code::Bytes(data))
    }

    /// The code, unless it is still in a file.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match &self.0 {
            Code::Compiled { code, .. } | Code::Bytes(code) => Some(code),
            Code::File(_) => None,
        }
    }

    pub(super) fn load(&self, context: &HipContext) -> crate::Result<HipModule> {
        match &self.0 {
            Code::Compiled { code, arch, .. } if arch.runs_on(arch_of(context)) => {
                crate::load(context, code)
            }
            Code::Compiled { source, .. } => compile_and_load(context, source),
            Code::Bytes(bytes) => load_bytes(context, DEFAULT_NAME, bytes, &[]),
            Code::File(path) => {
                let name = path.display().to_string();
                let unreadable = |error| Error::io(format!("cannot read {name}: {error}"));
                let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
                let include = format!("-I{}", folder.unwrap_or(Path::new(".")).display());
                load_bytes(context, &name, &std::fs::read(path).map_err(unreadable)?, &[include])
            }
        }
    }
}

impl fmt::Debug for Ptx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Code::Compiled { code, .. } | Code::Bytes(code) => {
                write!(f, "Ptx({} bytes)", code.len())
            }
            Code::File(path) => write!(f, "Ptx({})", path.display()),
        }
    }
}

impl<S: Into<String>> From<S> for Ptx {
    fn from(src: S) -> Self {
        Self::from_src(src)
    }
}

fn arch_of(context: &HipContext) -> Arch {
    context.planner().device().arch()
}

fn cuda_source(name: &str, text: &str, options: &[String]) -> Source {
    options
        .iter()
        .fold(Source::new(name, text).cuda_on_amd(), |source, option| source.option(option))
}

fn compile_and_load(context: &HipContext, source: &Source) -> crate::Result<HipModule> {
    crate::load(context, crate::compile(source, arch_of(context))?.code())
}

fn load_bytes(
    context: &HipContext,
    name: &str,
    bytes: &[u8],
    options: &[String],
) -> crate::Result<HipModule> {
    let text = str::from_utf8(bytes).map(|text| text.trim_end_matches('\0'));
    match text.ok().filter(|text| !text.contains('\0')) {
        Some(text) if is_ptx(text) => Err(Error::invalid(
            "PTX runs only on NVIDIA GPUs: load the CUDA source that it was compiled from",
        )),
        Some(text) => compile_and_load(context, &cuda_source(name, text, options)),
        None => crate::load(context, bytes),
    }
}

fn is_ptx(text: &str) -> bool {
    let has =
        |directive| text.lines().any(|line| line.split_whitespace().next() == Some(directive));
    has(".version") && has(".target")
}

/// NVRTC's options. Those that only trade exactness for speed, or that tune NVIDIA's code, have no
/// effect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CompileOptions {
    /// No effect.
    pub ftz: Option<bool>,
    /// No effect.
    pub prec_sqrt: Option<bool>,
    /// No effect.
    pub prec_div: Option<bool>,
    /// Whether a product and a sum may be fused.
    pub fmad: Option<bool>,
    /// More options, as NVRTC or hiprtc spells them.
    pub options: Vec<String>,
    /// No effect: clang's fast math, unlike NVRTC's, assumes that nothing is infinite.
    pub use_fast_math: Option<bool>,
    /// No effect.
    pub maxrregcount: Option<usize>,
    /// Folders of headers.
    pub include_paths: Vec<String>,
    /// A `gfx` target. With any other, it is the first GPU's.
    pub arch: Option<&'static str>,
    /// The name in the compiler's messages.
    pub name: Option<String>,
}

impl CompileOptions {
    fn spelled_out(&self) -> Vec<String> {
        let fmad = self.fmad.map(|fmad| format!("--fmad={fmad}"));
        let folders = self.include_paths.iter().map(|folder| format!("-I{folder}"));
        fmad.into_iter().chain(folders).chain(self.options.iter().cloned()).collect()
    }
}

/// Why a source did not compile.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompileError {
    /// The compiler refused it, or is missing.
    #[non_exhaustive]
    CompileError {
        /// The options that it was given.
        options: Vec<String>,
        /// The compiler's messages.
        log: CString,
    },
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::CompileError { log, .. } = self;
        f.write_str(&log.to_string_lossy())
    }
}

/// The same as `Display`, because `unwrap` and `main` show errors this way.
impl fmt::Debug for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for CompileError {}

/// Compiles CUDA source for the first AMD GPU. It is compiled again if another kind loads it.
pub fn compile_ptx<S: AsRef<str>>(src: S) -> Result<Ptx, CompileError> {
    compile_ptx_with_opts(src, CompileOptions::default())
}

/// As [`compile_ptx`], with options.
pub fn compile_ptx_with_opts<S: AsRef<str>>(
    src: S,
    opts: CompileOptions,
) -> Result<Ptx, CompileError> {
    let options = opts.spelled_out();
    let source = cuda_source(opts.name.as_deref().unwrap_or(DEFAULT_NAME), src.as_ref(), &options);
    let compile = || -> crate::Result<Ptx> {
        let arch = match opts.arch.filter(|arch| arch.starts_with("gfx")) {
            Some(arch) => arch.parse()?,
            None => crate::context(0).map_or(DEFAULT_TARGET.parse(), |gpu| Ok(arch_of(&gpu)))?,
        };
        let code = crate::compile(&source, arch)?.code().to_vec();
        Ok(Ptx(Code::Compiled { code, arch, source: Box::new(source) }))
    };
    compile().map_err(|error| {
        let log = CString::new(error.to_string().replace('\0', "")).unwrap_or_default();
        CompileError::CompileError { options, log }
    })
}
