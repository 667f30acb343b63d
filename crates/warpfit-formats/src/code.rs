//! From a file or an image to what the code of one of its kernels shows.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{fmt, fs};

use warpfit_core::Arch;
use warpfit_core::reading::Reading;
use warpfit_ptx::Code;

use crate::{binary, limits};

/// Why a kernel has no reading, and how to get one.
pub const NO_PTX: &str = "there is no PTX to read; nvcc keeps it with `-lineinfo`, or with \
                          `-gencode arch=compute_90,code=compute_90`";

/// nvcc folds `warpSize` to 32 for later architectures, which hides what lanes the source allows.
const BEST_FOR_ANY_GPU: (u16, u16) = (9, 0);

/// The PTX of a file or an image. It is unpacked and parsed once, when a kernel is first asked for.
///
/// ```
/// use warpfit_formats::code::Program;
///
/// let program = Program::new(".version 8.0 .target sm_80 .entry idle(.param .u32 n) { ret; }");
/// assert_eq!(program.read("idle", None)?.parameters, [4]);
/// assert!(program.read("other", None).unwrap_err().contains("no PTX"));
/// # Ok::<(), String>(())
/// ```
#[derive(Default)]
pub struct Program {
    /// Emptied when it is parsed.
    image: Mutex<Vec<u8>>,
    sources: SourceFiles,
    parsed: OnceLock<Parsed>,
}

#[derive(Default)]
struct Parsed {
    modules: Vec<Code>,
    /// The modules that hold each kernel.
    holders: HashMap<String, Vec<usize>>,
    /// The first reason that some PTX is missing.
    damage: Option<String>,
}

impl Program {
    /// `image` is PTX text, or anything that [`binary::read`] knows.
    pub fn new(image: impl Into<Vec<u8>>) -> Self {
        Self { image: Mutex::new(image.into()), ..Self::default() }
    }

    /// Source files that are not where the PTX says are looked for in the folder of `file`.
    #[must_use]
    pub fn beside(mut self, file: &Path) -> Self {
        self.sources.folder = file.parent().map(Path::to_owned);
        self
    }

    /// The text of a source file that was compiled from memory under `name`.
    #[must_use]
    pub fn with_source(mut self, name: &str, text: &str) -> Self {
        self.sources.in_memory.push((name.to_owned(), text.into()));
        self
    }

    /// The module that holds `kernel`. Of several it is the newest that runs on `gpu`, or else
    /// the one that shows most.
    ///
    /// # Errors
    /// A sentence for the user: [`NO_PTX`], or the damage.
    pub fn code(&self, kernel: &str, gpu: Option<Arch>) -> Result<&Code, String> {
        let parsed = self.parsed.get_or_init(|| self.parse());
        let holders = parsed.holders.get(kernel).into_iter().flatten();
        let best = holders.rev().map(|&at| &parsed.modules[at]).max_by_key(|code| rank(code, gpu));
        best.ok_or_else(|| parsed.damage.clone().unwrap_or_else(|| NO_PTX.to_owned()))
    }

    /// Reads `kernel` anew, from its [`code`](Self::code).
    ///
    /// # Errors
    /// As there.
    pub fn read(&self, kernel: &str, gpu: Option<Arch>) -> Result<Reading, String> {
        self.code(kernel, gpu)?.read(kernel).ok_or_else(|| NO_PTX.to_owned())
    }

    fn parse(&self) -> Parsed {
        let image = std::mem::take(&mut *self.image.lock().unwrap_or_else(PoisonError::into_inner));
        let mut parsed = Parsed::default();
        let texts = if binary::is_binary(&image) {
            binary::ptx_texts(&image)
        } else {
            let text = image.split(|&byte| byte == 0).next().filter(|text| !text.is_empty());
            Ok(text.map(|text| String::from_utf8_lossy(text).into_owned()).into_iter().collect())
        };
        let texts = texts.unwrap_or_else(|error| {
            parsed.damage = Some(format!("the PTX cannot be read: {error}"));
            Vec::new()
        });
        let sources = Arc::new(self.sources.clone());
        for text in texts {
            match Code::parse(text) {
                Ok(code) => {
                    for kernel in code.kernels() {
                        let holders = parsed.holders.entry(kernel.to_owned()).or_default();
                        holders.push(parsed.modules.len());
                    }
                    let sources = sources.clone();
                    parsed.modules.push(code.with_sources(move |name| sources.open(name)));
                }
                Err(error) => {
                    parsed.damage.get_or_insert(format!("the PTX cannot be read: {error}"));
                }
            }
        }
        parsed
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.parsed.get().map(|own| &own.modules)).finish()
    }
}

fn rank(code: &Code, gpu: Option<Arch>) -> impl Ord + use<> {
    let arch = code.target().replace("sm_", "compute_").parse::<Arch>().ok();
    let runs = arch.zip(gpu).is_some_and(|(arch, gpu)| arch.runs_on(gpu));
    let version = arch.map(Arch::version);
    (runs, runs || version <= Some(BEST_FOR_ANY_GPU), version)
}

#[derive(Clone, Default)]
struct SourceFiles {
    in_memory: Vec<(String, Arc<str>)>,
    folder: Option<PathBuf>,
}

impl SourceFiles {
    fn open(&self, name: &str) -> Option<String> {
        // A compiler puts its working folder before the name of a file that it never opened.
        let given = self.in_memory.iter().find(|(own, _)| Path::new(name).ends_with(own));
        if let Some((_, text)) = given {
            return Some(text.to_string());
        }
        read_source(Path::new(name)).or_else(|| {
            let folder = self.folder.as_ref()?;
            let file_name = name.rsplit(['/', '\\']).next()?;
            read_source(&folder.join(name)).or_else(|| read_source(&folder.join(file_name)))
        })
    }
}

/// The text of a source file. PTX or a record may name anything, such as a pipe that never ends.
pub fn read_source(path: &Path) -> Option<String> {
    let size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    let file = (1..=limits::MAX_SOURCE_BYTES).contains(&size).then(|| fs::File::open(path))?;
    let mut bytes = Vec::new();
    file.ok()?.take(size).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
