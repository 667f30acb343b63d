//! What is known of each kernel, and where it was seen.

mod code;
mod files;
mod launched;
pub mod records;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Serialize;
use warpfit_core::{Arch, Crossing, Device};
use warpfit_formats::binary::{self, Form};
use warpfit_formats::trace::Shape;
use warpfit_formats::triton;

pub use self::code::Image;
pub use self::launched::Launched;
use crate::names::Name;
use crate::owner::Owner;

/// A file that was read.
#[derive(Serialize)]
pub struct Source {
    pub path: String,
    pub format: &'static str,
    /// The GPU that a trace was recorded on, in the file's words.
    pub recorded_on: Option<String>,
    #[serde(skip)]
    pub gpu: Origin,
    #[serde(skip)]
    pub image: Image,
}

/// The GPU that a launch was made or compiled for.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub arch: Option<Arch>,
    pub lanes: u64,
}

impl Origin {
    pub fn crossing<'a>(&self, target: &'a Device) -> Crossing<'a> {
        Crossing::new(self.arch, target)
    }
}

/// A file that gave no kernels, or not all of them, and why.
#[derive(Serialize)]
pub struct Problem {
    /// The file.
    pub path: String,
    /// The cause.
    pub message: String,
}

/// Something seen in the file with this index among the sources.
pub struct Seen<T> {
    pub source: usize,
    pub what: T,
    /// Zero for compiled code.
    pub launches: u64,
}

pub struct TritonEntry {
    pub metadata: triton::Metadata,
    pub binary: Option<binary::Kernel>,
    /// The build that is most likely to hold its PTX.
    pub code: Option<Seen<binary::Kernel>>,
    /// As [`Launched::spare`], if a dry run left word of that beside it.
    pub spare: Option<String>,
}

#[derive(Default)]
pub struct KernelEvidence {
    pub launches: u64,
    pub launches_with_geometry: u64,
    pub is_triton: bool,
    /// A trace shows a plain name that was launched through the driver.
    pub may_be_triton: bool,
    pub owner: Option<Owner>,
    pub traced: Vec<Seen<Shape>>,
    /// Traced launches with no grid or block.
    pub shapeless: Vec<Seen<()>>,
    pub launched: Vec<Seen<Launched>>,
    /// Launch records. As text they take a tenth of the memory, so they are read again when judged.
    pub recorded: Vec<Seen<Box<str>>>,
    pub triton: Vec<Seen<TritonEntry>>,
    pub builds: Vec<Seen<binary::Kernel>>,
}

/// Everything that was read or seen.
#[derive(Default)]
pub struct Evidence {
    pub(crate) sources: Vec<Source>,
    pub(crate) kernels: BTreeMap<String, KernelEvidence>,
    /// Files that were named, or that are damaged.
    pub(crate) unreadable: Vec<Problem>,
    /// Files in folders that are the wrong export, and code in binaries that states no facts.
    pub(crate) passed_over: Vec<Problem>,
    /// Files in folders that have nothing to do with GPU launches.
    pub(crate) unrelated_files: u64,
    /// What else a file that was read holds.
    pub(crate) notes: Vec<Problem>,
    /// What may have been misread.
    pub(crate) warnings: Vec<String>,
}

impl Evidence {
    /// Adds launches that the caller saw. The report lists them under `source`, and says on which
    /// `gpu` they were made.
    pub fn add_launches(
        &mut self,
        source: &str,
        gpu: Option<String>,
        launches: impl IntoIterator<Item = Launched>,
    ) {
        for what in launches {
            let (source, launches) = (self.sources.len(), what.count);
            self.count_launch(&what).launched.push(Seen { source, what, launches });
        }
        self.sources.push(Source {
            path: source.to_owned(),
            format: "launch records",
            recorded_on: gpu,
            gpu: Origin::default(),
            image: Image::default(),
        });
    }

    fn count_launch(&mut self, launch: &Launched) -> &mut KernelEvidence {
        let kernel = self.kernel(&launch.name);
        let (first, request) = &launch.variants[0];
        let has_geometry = request.grid.or(request.items).is_some();
        kernel.count(launch.count, if has_geometry { launch.count } else { 0 });
        kernel.is_triton |= first.contract().triton;
        kernel.owner = launch.owner.or(kernel.owner);
        kernel
    }

    /// The files that stand in the way, if nothing at all came of them. Otherwise a report can be
    /// made, and it names those that were not read.
    pub fn obstacles(&self) -> impl Iterator<Item = &Problem> {
        let has_nothing =
            self.sources.is_empty() || (self.kernels.is_empty() && !self.unreadable.is_empty());
        self.unreadable.iter().chain(&self.passed_over).filter(move |_| has_nothing)
    }

    /// Brings together what different sources say of one kernel.
    pub(crate) fn join(&mut self) {
        self.pair_triton_binaries();
        self.join_builds_to_launches();
    }

    fn kernel(&mut self, name: &str) -> &mut KernelEvidence {
        self.kernels.entry(name.to_owned()).or_default()
    }

    /// A cache entry is one folder: the metadata, and the binary and PTX that it describes.
    fn pair_triton_binaries(&mut self) {
        let folder = |source: usize| Path::new(&self.sources[source].path).parent();
        for kernel in self.kernels.values_mut().filter(|kernel| !kernel.triton.is_empty()) {
            let mut by_folder: HashMap<_, Vec<_>> = HashMap::new();
            for build in kernel.builds.drain(..) {
                by_folder.entry(folder(build.source)).or_default().push(build);
            }
            for entry in &mut kernel.triton {
                let builds = by_folder.remove(&folder(entry.source)).into_iter().flatten();
                let is_described = |build: &binary::Kernel| {
                    entry
                        .what
                        .metadata
                        .arch
                        .as_ref()
                        .is_none_or(|arch| build.arch.starts_with(arch))
                };
                let builds: Vec<_> = builds.filter(|build| is_described(&build.what)).collect();
                let is_ptx = |build: &Seen<binary::Kernel>| build.what.form == Form::Ptx;
                let binary = builds.iter().min_by_key(|build| is_ptx(build));
                entry.what.binary = binary.map(|build| build.what.clone());
                entry.what.code = builds.into_iter().max_by_key(is_ptx);
            }
            kernel.builds.extend(by_folder.into_values().flatten());
            kernel.builds.sort_by_key(|build| build.source);
        }
    }

    /// A binary stores the mangled name of a kernel that a profiler shows demangled.
    fn join_builds_to_launches(&mut self) {
        let (launched, built): (Vec<_>, Vec<_>) =
            self.kernels.keys().cloned().partition(|name| self.kernels[name].launches > 0);
        if launched.is_empty() || built.is_empty() {
            return;
        }
        let launched: HashMap<_, _> =
            launched.into_iter().map(|name| (Name::new(&name).identity(), name)).collect();
        for name in built.into_iter().filter(|name| name.starts_with("_Z")) {
            if let Some(traced) = launched.get(&Name::new(&name).identity()) {
                let builds =
                    self.kernels.remove(&name).map(|kernel| kernel.builds).unwrap_or_default();
                self.kernel(traced).builds.extend(builds);
            }
        }
    }
}

impl KernelEvidence {
    fn count(&mut self, launches: u64, with_geometry: u64) {
        self.launches = self.launches.saturating_add(launches);
        self.launches_with_geometry = self.launches_with_geometry.saturating_add(with_geometry);
    }
}
