//! Compiles CUDA source for AMD: preprocesses it, then drives `warpfit-twin`'s repairs through hiprtc.

use std::collections::HashSet;

use warpfit_formats::amd;
use warpfit_twin::halves::{self, Program};

use crate::twin::{self, CodeObjects};
use crate::{Binary, Error, LeftOut, Result, Source};

/// Each round answers every error that the compiler can see, so real source needs a handful.
const MAX_ROUNDS: usize = 24;

/// Values of `__CUDA_ARCH__` under which kernels are looked for, with the nearest first.
const OTHER_ARCHS: [u32; 7] = [890, 900, 1000, 1200, 750, 610, 500];

/// Separates the source from the names of its instances, whose macros need expanding too.
const INSTANCE: &str = "\nwarpfit_instance ";

const MAIN: &str = "warpfit_main.cu";

/// What the HIP backend adds.
pub struct Toolchain<'a> {
    /// The architecture, for messages.
    pub target: &'a str,
    /// The stand-ins for the toolkit's headers and the standard ones.
    pub headers: &'a [(&'a str, &'a str)],
    /// The names that hiprtc's own header must give up to those.
    pub hidden: &'a [String],
    /// Takes a source to its preprocessed text, or fails with [`Error::Compile`].
    pub preprocess: &'a dyn Fn(&Unit) -> Result<String>,
    /// hiprtc.
    pub compile: &'a dyn Fn(&Source) -> Result<Binary>,
}

/// What to preprocess.
#[derive(Clone)]
pub struct Unit<'a> {
    /// The name and text of the file.
    pub main: (&'a str, String),
    /// Those of its headers.
    pub headers: Vec<(String, &'a str)>,
    /// clang's options.
    pub options: Vec<String>,
}

/// Whether `source` asks for this.
pub fn is_wanted(source: &Source) -> bool {
    source.is_cuda
}

/// A source's options in clang's words, by the step that takes them.
#[derive(Default)]
struct Options {
    preprocess: Vec<String>,
    compile: Vec<String>,
    defaults_to_device: bool,
}

impl Options {
    fn of(source: &Source) -> Self {
        let mut sorted = Self::default();
        let mut given = source.options.iter();
        while let Some(option) = given.next() {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            match name.trim_start_matches('-') {
                "I" | "D" | "U" | "include" | "isystem" if name == option => {
                    sorted.preprocess.extend([option].into_iter().chain(given.next()).cloned());
                }
                "include-path" => sorted.preprocess.push(format!("-I{value}")),
                "define-macro" => sorted.preprocess.push(format!("-D{value}")),
                "undefine-macro" => sorted.preprocess.push(format!("-U{value}")),
                "pre-include" | "include" => sorted.preprocess.push(format!("-include{value}")),
                "default-device" | "device-as-default-execution-space" => {
                    sorted.defaults_to_device = true
                }
                "fmad" if value == "false" => sorted.compile.push("-ffp-contract=off".into()),
                "std" if value == "c++20" => {
                    sorted.preprocess.push("-std=c++20".into());
                    sorted.compile.push("-std=c++20".into());
                }
                // These trade accuracy for speed, or say how to build for NVIDIA.
                "std"
                | "fmad"
                | "use_fast_math"
                | "ftz"
                | "prec-div"
                | "prec-sqrt"
                | "arch"
                | "gpu-architecture"
                | "maxrregcount"
                | "lineinfo"
                | "generate-line-info"
                | "restrict"
                | "expt-relaxed-constexpr"
                | "extra-device-vectorization" => {}
                _ if ["-I", "-D", "-U"].iter().any(|start| option.starts_with(start)) => {
                    sorted.preprocess.push(option.clone());
                }
                // The headers ask the width of the waves.
                "mwavefrontsize64" => {
                    sorted.preprocess.push(option.clone());
                    sorted.compile.push(option.clone());
                }
                _ => sorted.compile.push(option.clone()),
            }
        }
        for option in &mut sorted.preprocess {
            *option = option.replace("__CUDA_ARCH__=", "WARPFIT_CUDA_ARCH=");
        }
        sorted
    }
}

impl<'a> Unit<'a> {
    fn of(source: &'a Source, toolchain: &Toolchain<'a>, options: &Options) -> Self {
        let name = source.name.replace('\\', "/").replace(['"', '\n'], "_");
        let mut text =
            format!("#line 1 \"{name}\"\n{}\n", source.text.trim_start_matches('\u{feff}'));
        text.extend(source.instances.iter().flat_map(|instance| [INSTANCE, instance]));
        let own = source.headers.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        let all = own.chain(toolchain.headers.iter().chain(crate::rtc::PORTABLE_HEADERS).copied());
        let mut names = HashSet::new();
        let headers = all.filter(|(name, _)| names.insert(*name));
        // Only with Microsoft's extensions are the macros in a `#pragma unroll` expanded.
        let fixed = "-std=c++17 -nostdinc -nogpuinc -nogpulib -fms-extensions -w -D__HIPCC_RTC__ \
                     -include cuda_on_amd.h";
        Self {
            main: (MAIN, text + "\n"),
            headers: headers.map(|(name, text)| (name.to_owned(), text)).collect(),
            options: fixed.split(' ').map(String::from).chain(options.preprocess.clone()).collect(),
        }
    }

    /// Preprocesses it, without the libraries' headers that are not there.
    fn preprocess(&mut self, toolchain: &Toolchain) -> Result<String> {
        loop {
            let error = match (toolchain.preprocess)(self) {
                Ok(text) => return Ok(text),
                Err(error) => error,
            };
            let Error::Compile { log, .. } = &error else { return Err(error) };
            match halves::missing_library_header(log) {
                Some(name) if self.headers.iter().all(|(own, _)| own != name) => {
                    // Sources rely on what such headers include in their turn.
                    let is_nvidias = name.starts_with("cu") || name == "mma.h";
                    let text = if is_nvidias {
                        "#include <cuda_bf16.h>\n"
                    } else {
                        "#include <utility>\n"
                    };
                    self.headers.push((name.to_owned(), text));
                }
                _ => return Err(error),
            }
        }
    }
}

/// The program in `preprocessed`, and the expanded names of its instances.
fn program<'t>(
    preprocessed: &'t str,
    source: &Source,
    toolchain: &Toolchain,
) -> (Program<'t>, Vec<String>) {
    let mut parts = preprocessed.split(INSTANCE.trim_end());
    let text = parts.next().unwrap_or_default();
    // The headers were written into a temporary folder, whose path this one's line marker shows.
    let folder =
        text.split_once("/cuda_on_amd.h\"").and_then(|(before, _)| before.rsplit('"').next());
    let file = |path: &'t str| match folder
        .and_then(|folder| path.strip_prefix(folder)?.strip_prefix('/'))
    {
        Some(name) => {
            let is_own = source.headers.iter().any(|(own, _)| own == name);
            (name, !is_own && !name.starts_with("warpfit.h"))
        }
        None => (path, false),
    };
    let instances = parts.map(|part| part.lines().next().unwrap_or_default().trim().to_owned());
    (Program::new(text, file, toolchain.hidden), instances.collect())
}

/// The code object of a source with [`Source::cuda_on_amd`], and one for each of its twins.
pub fn compile(
    source: &Source,
    toolchain: &Toolchain,
    reader: &impl CodeObjects,
) -> Result<Binary> {
    let failure = |log: String| Error::compile(&source.name, toolchain.target, log);
    let renamed = |error| match error {
        Error::Compile { log, .. } => failure(log),
        error => error,
    };
    let options = Options::of(source);
    let mut unit = Unit::of(source, toolchain, &options);
    let supplied = unit.headers.len();
    let preprocessed = unit.preprocess(toolchain).map_err(renamed)?;
    let (mut program, instances) = program(&preprocessed, source, toolchain);

    let absent =
        Vec::from_iter(unit.headers[supplied..].iter().map(|(name, _)| name.as_str())).join(", ");
    let absent = (!absent.is_empty())
        .then(|| format!("{}: compiled without {absent}, which hiprtc lacks", source.name));
    if let Some(absent) = &absent {
        program.warn(absent);
    }
    if options.defaults_to_device {
        program.default_to_device();
    }
    program.mark(options.preprocess.iter().any(|option| option.contains(halves::TRUST_WAITS)));
    let reads_files = options
        .preprocess
        .iter()
        .any(|option| option.starts_with("-I") || option.starts_with("-i"));
    if reads_files
        || source
            .inputs()
            .any(|text| text.contains("__CUDA_ARCH__") || text.contains("#include \"/"))
    {
        for arch in OTHER_ARCHS {
            let mut other = unit.clone();
            other
                .options
                .extend(["-UWARPFIT_CUDA_ARCH".into(), format!("-DWARPFIT_CUDA_ARCH={arch}")]);
            // A source may refuse an architecture with `#error`.
            if let Ok(text) = other.preprocess(toolchain) {
                program.compare(&self::program(&text, source, toolchain).0, arch);
            }
        }
    }

    let fixed = ["-Wno-everything", "-ferror-limit=0", "-fno-caret-diagnostics"].map(String::from);
    let hiding = toolchain.hidden.iter().map(|name| format!("-D{name}=__hiprtc_{name}"));
    let mut prepared = Source::new(halves::FILE, "");
    prepared.options = fixed.into_iter().chain(hiding).chain(options.compile).collect();
    prepared.instances = instances;
    let mut rounds = 0..MAX_ROUNDS;
    let mut binary = loop {
        prepared.text = program.text();
        match (toolchain.compile)(&prepared) {
            Err(Error::Compile { log, .. }) => {
                let explained = program.explain(&log);
                if rounds.next().is_none() || !program.repair(&log) {
                    return Err(failure(
                        [explained].into_iter().chain(absent).collect::<Vec<_>>().join("\n"),
                    ));
                }
            }
            outcome => break outcome?,
        }
    };
    for ((name, _), given) in binary.symbols.iter_mut().zip(&source.instances) {
        name.clone_from(given);
    }

    let left_out = binary.left_out();
    if !left_out.is_empty() && binary.kernels().is_empty() {
        let causes = left_out.iter().map(LeftOut::to_string);
        return Err(failure(causes.chain(absent).collect::<Vec<_>>().join("\n")));
    }
    for kernel in left_out {
        log::warn!("{kernel}");
    }
    for warning in binary.warnings() {
        log::warn!("{warning}");
    }
    prepared.text = if source.twins.is_empty() { String::new() } else { program.text_with_lines() };
    for kernel in &source.twins {
        let position = source.instances.iter().position(|own| own == kernel);
        let expanded = position.and_then(|at| prepared.instances.get(at)).unwrap_or(kernel);
        twin::add_hiprtc_twin(
            &mut binary,
            &prepared,
            (kernel, expanded),
            toolchain.compile,
            reader,
        )?;
    }
    Ok(binary)
}

impl Binary {
    /// The symbols of the kernels that can be loaded from it.
    pub fn kernels(&self) -> Vec<String> {
        use warpfit_formats::binary::{read, read_ptx};
        let as_ptx = |_| read_ptx(&String::from_utf8_lossy(&self.code));
        let kernels = read(&self.code).map(|binary| binary.kernels).or_else(as_ptx);
        let mut seen: HashSet<_> = self.left_out().into_iter().map(|kernel| kernel.name).collect();
        let names = kernels.unwrap_or_default().into_iter().map(|kernel| kernel.name);
        names.filter(|name| seen.insert(name.clone())).collect()
    }

    /// The kernels that [`Source::cuda_on_amd`] could not give.
    pub fn left_out(&self) -> Vec<LeftOut> {
        let mut seen = HashSet::new();
        let stops = amd::read_notes(&self.code).into_iter().filter(|note| note.stops);
        stops
            .filter(|note| seen.insert(note.kernel.clone()))
            .map(|note| LeftOut { name: note.kernel, reason: note.text })
            .collect()
    }

    /// What may make a kernel of [`Source::cuda_on_amd`] wrong, with the file and the line.
    pub fn warnings(&self) -> Vec<String> {
        let mut notes = amd::read_notes(&self.code);
        let stopped: HashSet<_> =
            notes.iter().filter(|own| own.stops).map(|own| own.kernel.clone()).collect();
        notes.retain(|note| !stopped.contains(&note.kernel));
        let worded = |same: &[amd::Note]| match same {
            [only] if only.kernel.is_empty() => only.text.clone(),
            [only] => format!("{}, in `{}`", only.text, only.kernel),
            _ => format!("{}, in `{}` and {} more", same[0].text, same[0].kernel, same.len() - 1),
        };
        notes.chunk_by(|a, b| a.text == b.text).map(worded).collect()
    }
}
