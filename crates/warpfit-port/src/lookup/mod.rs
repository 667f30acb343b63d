//! `check` and `plan` with a kernel's facts and reading from a compiled file: the keys `from` and `kernel`.

mod compiled;
mod triton;

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use warpfit_core::batch::{Answer, Query};
use warpfit_core::reading::Reading;
use warpfit_core::{Arch, Contract, Device, Kernel, LaunchPlanner, Rule};
use warpfit_formats::binary::Binary;
use warpfit_formats::code::Program;
use warpfit_formats::input::Input;

pub use self::compiled::read_compiled;
use crate::names::{Name, Pattern};

/// Opens a file, and so decides what `-` means and whether progress is shown.
pub type Reader = fn(&Path) -> warpfit_formats::Result<Input<'static>>;

/// What is asked of a launch.
#[derive(Clone, Copy)]
pub enum Verb {
    /// To judge it as written.
    Check,
    /// To repair it.
    Plan,
}

/// Where a kernel's code is.
#[derive(Clone, Default)]
pub struct FromFile {
    /// A compiled file, or a Triton cache.
    pub from: Option<PathBuf>,
    /// Which kernel, if it has several.
    pub kernel: Option<Pattern>,
}

/// What a file tells of one kernel.
#[derive(Default)]
struct Found {
    kernel: Kernel,
    /// What Triton's metadata says of the launch.
    launch: Query,
    /// Why the kernel has no reading.
    unread: Option<String>,
}

/// Reads each file and each kernel once, however many lines use them.
pub struct Binaries {
    read: Reader,
    files: HashMap<PathBuf, Opened>,
    caches: HashMap<PathBuf, Vec<triton::CacheEntry>>,
}

struct Opened {
    binary: Binary,
    program: Program,
    readings: HashMap<(String, Arch), Result<Arc<Reading>, String>>,
}

impl FromFile {
    /// Takes the two keys out of a batch line, with these for those that it lacks.
    ///
    /// # Errors
    /// One is not a string.
    pub fn take_from(&self, line: &mut Value) -> Result<Self> {
        let mut take = |key: &str| match line.as_object_mut().and_then(|line| line.remove(key)) {
            Some(Value::String(text)) => Ok(Some(text)),
            None | Some(Value::Null) => Ok(None),
            Some(_) => bail!("`{key}`: expected a string"),
        };
        Ok(Self {
            from: take("from")?.map(PathBuf::from).or_else(|| self.from.clone()),
            kernel: take("kernel")?.as_deref().map(Pattern::new).or_else(|| self.kernel.clone()),
        })
    }

    /// Nothing is known, if no file is named.
    fn find(&self, device: &Device, binaries: &mut Binaries) -> Result<Found> {
        let Some(path) = &self.from else {
            return match &self.kernel {
                Some(name) => {
                    bail!("the kernel `{name}` is named, but not the file that it is `from`")
                }
                None => Ok(Found::default()),
            };
        };
        let in_path = || path.display().to_string();
        if path.is_dir() {
            let entries = cached(&mut binaries.caches, path, binaries.read, triton::entries)?;
            let name = self
                .select(entries.iter().map(|entry| entry.name.as_str()))
                .with_context(in_path)?;
            let entry = triton::choose(entries, name, device).with_context(in_path)?;
            let (name, launch, files) = (name.to_owned(), entry.launch(), entry.files()?);
            let [binary, code] = files.map(|file| binaries.find(&file, &name, device));
            let (binary, code) = (binary?, code?);
            return Ok(Found {
                kernel: code.kernel.with_facts(*binary.kernel.facts()),
                launch,
                ..code
            });
        }
        let file = cached(&mut binaries.files, path, binaries.read, Opened::new)?;
        let names = file.binary.kernels.iter().map(|kernel| kernel.name.as_str());
        let name = self.select(names).with_context(in_path)?.to_owned();
        binaries.find(path, &name, device)
    }

    fn select<'n>(&self, names: impl Iterator<Item = &'n str>) -> Result<&'n str> {
        let all: BTreeSet<_> = names.collect();
        let is_wanted = |name: &&str| {
            self.kernel.as_ref().is_none_or(|pattern| pattern.matches(name, &Name::new(name)))
        };
        let wanted: BTreeSet<_> = all.iter().copied().filter(is_wanted).collect();
        match (wanted.first(), &self.kernel) {
            (Some(name), _) if wanted.len() == 1 => Ok(name),
            (Some(_), _) => bail!(
                "{} kernels could be meant, so name one with --kernel: {}",
                wanted.len(),
                some_names(&wanted)
            ),
            (None, Some(name)) if !all.is_empty() => {
                bail!("no kernel matches `{name}`; it has {}", some_names(&all))
            }
            (None, _) => bail!("it has no kernel whose facts can be read"),
        }
    }
}

impl Binaries {
    /// None is open yet.
    pub fn new(read: Reader) -> Self {
        Self { read, files: HashMap::new(), caches: HashMap::new() }
    }

    /// Answers `query`, with what the file says where its keys say nothing.
    ///
    /// # Errors
    /// The query has no meaning, or the file cannot be read or has no such kernel.
    pub fn answer(
        &mut self,
        verb: Verb,
        query: Query,
        from_file: &FromFile,
        planner: &LaunchPlanner,
    ) -> Result<Answer> {
        let Found { kernel, launch, unread } = from_file.find(planner.device(), self)?;
        let query = query.over(&launch);
        let mut answer = match verb {
            Verb::Check => query.check_with(planner, &kernel)?,
            Verb::Plan => query.plan_with(planner, &kernel)?,
        };
        if answer.unchecked.contains(&Rule::IndexWidth) {
            let unused = query.args.filter(|_| kernel.reading().is_none());
            let unused =
                unused.map(|_| "the arguments need the kernel's code: name it with --from");
            answer.gap = answer.gap.or(unread).or(unused.map(String::from));
        }
        Ok(answer)
    }

    fn find(&mut self, path: &Path, name: &str, device: &Device) -> Result<Found> {
        let Opened { binary, program, readings } =
            cached(&mut self.files, path, self.read, Opened::new)?;
        let gpu = device.arch();
        let builds = binary.kernels.iter().filter(|build| build.name == name);
        let build = builds.max_by_key(|build| build.preference(gpu));
        let build = build.with_context(|| format!("{} has no kernel `{name}`", path.display()))?;
        let kernel = Kernel::new("kernel", build.facts_on(gpu), Contract::new());
        let read = || compiled::reading(program, build, Some(gpu)).map(Arc::new);
        Ok(match readings.entry((name.to_owned(), gpu)).or_insert_with(read) {
            Ok(reading) => {
                Found { kernel: kernel.with_reading(reading.clone()), ..Found::default() }
            }
            Err(why) => Found { kernel, unread: Some(why.clone()), ..Found::default() },
        })
    }
}

impl Opened {
    fn new(path: &Path, read: Reader) -> Result<Self> {
        let (binary, program) = read_compiled(path, read)?;
        Ok(Self { binary, program, readings: HashMap::new() })
    }
}

fn cached<'c, T>(
    cache: &'c mut HashMap<PathBuf, T>,
    path: &Path,
    read: Reader,
    open: impl FnOnce(&Path, Reader) -> Result<T>,
) -> Result<&'c mut T> {
    Ok(match cache.entry(path.to_owned()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => place.insert(open(path, read)?),
    })
}

fn some_names(names: &BTreeSet<&str>) -> String {
    const SHOWN: usize = 8;
    let shown = names.iter().take(SHOWN).map(|name| Name::new(name).short);
    let rest = (names.len() > SHOWN).then(|| "and more, which `warpfit inspect` lists".to_owned());
    shown.chain(rest).collect::<Vec<_>>().join(", ")
}
