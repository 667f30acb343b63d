//! Reading files and folders into what is known of each kernel.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::IgnoredAny;
use walkdir::WalkDir;
use warpfit::batch::Query;
use warpfit::{Arch, BlockRule, Device, Vendor};
use warpfit_formats::binary::{self, Form};
use warpfit_formats::input::Input;
use warpfit_formats::trace::{self, Shape, Trace};
use warpfit_formats::{Error, triton};

use crate::names::Name;
use crate::progress::read_input;

/// A file that was read.
#[derive(Serialize)]
pub struct Source {
    pub path: String,
    pub format: &'static str,
    /// The GPU that a trace was recorded on, in the file's words.
    pub recorded_on: Option<String>,
    #[serde(skip)]
    pub gpu: Origin,
}

/// The GPU that a launch was made or compiled for.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub arch: Option<Arch>,
    pub lanes: u64,
}

impl Origin {
    pub fn is(&self, target: &Device) -> bool {
        let own = target.arch();
        // `sm_90a` is `sm_90`, but `gfx908` is not `gfx90a`.
        let is_nvidia = |arch: Arch| arch.vendor() == Vendor::Nvidia;
        self.arch.is_some_and(|arch| {
            arch == own || (is_nvidia(arch) && is_nvidia(own) && arch.version() == own.version())
        })
    }
}

/// A file that gave no kernels, or not all of them, and why.
#[derive(Serialize)]
pub struct Problem {
    pub path: String,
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
}

#[derive(Default)]
pub struct KernelEvidence {
    pub launches: u64,
    pub launches_with_geometry: u64,
    pub is_triton: bool,
    pub traced: Vec<Seen<Shape>>,
    /// Traced launches with no grid or block.
    pub shapeless: Vec<Seen<()>>,
    pub recorded: Vec<Seen<Query>>,
    pub triton: Vec<Seen<TritonEntry>>,
    pub builds: Vec<Seen<binary::Kernel>>,
}

#[derive(Default)]
pub struct Evidence {
    pub sources: Vec<Source>,
    pub kernels: BTreeMap<String, KernelEvidence>,
    /// Files that were named, or that are damaged.
    pub unreadable: Vec<Problem>,
    /// Files in folders that are the wrong export, and code in binaries that states no facts.
    pub passed_over: Vec<Problem>,
    /// Files in folders that have nothing to do with GPU launches.
    pub unrelated_files: u64,
}

impl Evidence {
    pub fn gather(paths: &[PathBuf]) -> Self {
        let mut evidence = Self::default();
        let mut visited = HashSet::new();
        let mut is_new =
            |path: &Path| visited.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        for path in paths {
            if !path.is_dir() {
                if is_new(path)
                    && let Err(error) = evidence.read(path)
                {
                    evidence.unreadable.push(problem(path, &error));
                }
                continue;
            }
            let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
            for entry in
                walk.filter_entry(|entry| entry.file_name() != ".git" && is_new(entry.path()))
            {
                match entry {
                    Ok(entry) if entry.file_type().is_file() => evidence.read_found(entry.path()),
                    Ok(_) => {}
                    // A link that leads nowhere, or back up the tree, hides no file.
                    Err(error)
                        if error
                            .io_error()
                            .is_none_or(|io| io.kind() == std::io::ErrorKind::NotFound) => {}
                    Err(error) => {
                        evidence.unreadable.push(problem(error.path().unwrap_or(path), &error))
                    }
                }
            }
        }
        evidence.pair_triton_binaries();
        evidence.join_builds_to_launches();
        evidence
    }

    fn read_found(&mut self, path: &Path) {
        match self.read(path) {
            Ok(()) => {}
            Err(Error::Unrecognised(cause)) if is_damaged_metadata(path) => {
                self.unreadable.push(problem(path, &format!("damaged Triton metadata: {cause}")))
            }
            Err(Error::Unrecognised(_)) => self.unrelated_files += 1,
            Err(error @ Error::Unsupported(_)) => self.passed_over.push(problem(path, &error)),
            Err(error) => self.unreadable.push(problem(path, &error)),
        }
    }

    fn read(&mut self, path: &Path) -> warpfit_formats::Result<()> {
        let source = self.sources.len();
        let mut found = Source {
            path: path.display().to_string(),
            format: "",
            recorded_on: None,
            gpu: Origin::default(),
        };
        match read_input(path)? {
            Input::Binary(binary) => {
                found.format = "compiled code";
                self.passed_over.extend(
                    binary.unread.iter().map(|what| problem(path, &format!("it holds {what}"))),
                );
                for what in binary.kernels {
                    self.kernel(&what.name).builds.push(Seen { source, what, launches: 0 });
                }
            }
            Input::Triton(metadata) => {
                found.format = "Triton cache";
                let arch = metadata.arch.as_ref().and_then(|arch| arch.parse().ok());
                found.gpu = Origin { arch, lanes: metadata.lanes.into() };
                let stem = path.file_stem().unwrap_or_default().to_string_lossy();
                let kernel = self.kernel(metadata.name.as_deref().unwrap_or(&stem));
                kernel.is_triton = true;
                kernel.triton.push(Seen {
                    source,
                    what: TritonEntry { metadata, binary: None },
                    launches: 0,
                });
            }
            Input::Trace(trace) => {
                (found.format, found.gpu) = (trace.format, origin(&trace.recorded_on));
                found.recorded_on =
                    trace.recorded_on.name.clone().or(trace.recorded_on.arch.clone());
                self.add_trace(trace, source);
            }
            Input::Records(lines) => {
                found.format = "launch records";
                let records = read_records(lines)?;
                found.recorded_on = records.iter().find_map(|(query, _)| query.device.clone());
                for (what, launches) in records {
                    let kernel = self
                        .kernel(what.name.as_deref().or(what.site.as_deref()).unwrap_or("kernel"));
                    let first = what
                        .variants
                        .iter()
                        .flatten()
                        .next()
                        .map_or(what.clone(), |first| first.clone().over(&what));
                    kernel.count(
                        launches,
                        if first.grid.or(first.items).is_some() { launches } else { 0 },
                    );
                    kernel.is_triton |= first.num_warps.is_some()
                        && first.block_rule.is_none_or(|rule| rule == BlockRule::Recompile);
                    kernel.recorded.push(Seen { source, what, launches });
                }
            }
        }
        self.sources.push(found);
        Ok(())
    }

    fn add_trace(&mut self, trace: Trace, source: usize) {
        for traced in trace.kernels {
            let kernel = self.kernel(&traced.name);
            kernel.count(traced.launches, traced.launches_with_geometry);
            kernel.is_triton |= traced.is_triton;
            let launches = traced.launches - traced.launches_with_geometry;
            kernel.shapeless.extend((launches > 0).then_some(Seen { source, what: (), launches }));
            kernel.traced.extend(traced.shapes.into_iter().map(|(what, launches)| Seen {
                source,
                what,
                launches,
            }));
        }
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
                entry.what.binary = builds
                    .map(|build| build.what)
                    .filter(is_described)
                    .min_by_key(|build| build.form == Form::Ptx);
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

/// Too little may be left of a cache entry's JSON to know it by, but its binary lies beside it.
fn is_damaged_metadata(path: &Path) -> bool {
    let is_json = |file| serde_json::from_reader::<_, IgnoredAny>(BufReader::new(file)).is_ok();
    path.extension().is_some_and(|extension| extension == "json")
        && ["hsaco", "cubin"].iter().any(|binary| path.with_extension(binary).is_file())
        && !File::open(path).is_ok_and(is_json)
}

fn problem(path: &Path, message: &dyn std::fmt::Display) -> Problem {
    Problem { path: path.display().to_string(), message: message.to_string() }
}

fn origin(gpu: &trace::Gpu) -> Origin {
    let listed =
        gpu.name.as_deref().or(gpu.arch.as_deref()).and_then(|name| Device::named(name).ok());
    let usual_lanes = if gpu.vendor == Some(trace::Vendor::Amd) { 64 } else { 32 };
    Origin {
        arch: gpu
            .arch
            .as_ref()
            .and_then(|arch| arch.parse().ok())
            .or(listed.as_ref().map(Device::arch)),
        lanes: gpu
            .lanes
            .map(u64::from)
            .or(listed.map(|device| device.limits().lanes))
            .unwrap_or(usual_lanes),
    }
}

/// Each distinct record, with how often it occurs.
fn read_records(text: impl BufRead) -> warpfit_formats::Result<Vec<(Query, u64)>> {
    let (mut records, mut positions) = (Vec::new(), HashMap::new());
    for (index, line) in text.lines().enumerate() {
        let line = line?;
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            continue;
        }
        let position = match positions.get(&line) {
            Some(&position) => position,
            None => {
                let query =
                    Query::from_json(&line).and_then(|query| query.launches().map(|_| query));
                let invalid = |error| match records.is_empty() {
                    // Other JSON lines can have a `device` and a `grid` too.
                    true => Error::Unsupported(format!(
                        "line {} is not a launch record: {error}",
                        index + 1
                    )),
                    false => {
                        Error::corrupt("launch records", format!("line {}: {error}", index + 1))
                    }
                };
                let query = query.map_err(invalid)?;
                records.push((query, 0));
                *positions.entry(line).or_insert(records.len() - 1)
            }
        };
        records[position].1 += 1;
    }
    Ok(records)
}
