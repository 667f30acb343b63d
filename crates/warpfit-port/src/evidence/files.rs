//! Evidence from files and folders.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use walkdir::WalkDir;
use warpfit_core::Device;
use warpfit_formats::input::Input;
use warpfit_formats::trace::{self, Trace};
use warpfit_formats::{Error, Result};

use super::{Evidence, Image, Origin, Problem, Seen, Source, TritonEntry};

impl Evidence {
    /// Reads these files, and all in these folders. The caller opens each with `read`, and so
    /// decides what `-` means and whether progress is shown.
    pub fn from_files(
        paths: &[PathBuf],
        mut read: impl FnMut(&Path) -> Result<Input<'static>>,
    ) -> Self {
        let mut evidence = Self::default();
        let mut visited = HashSet::new();
        let mut is_new =
            |path: &Path| visited.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        for path in paths {
            if !path.is_dir() {
                if is_new(path)
                    && let Err(error) = read(path).and_then(|input| evidence.add(path, input))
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
                    Ok(entry) if entry.file_type().is_file() => {
                        evidence.add_found(entry.path(), read(entry.path()))
                    }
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
        evidence
    }

    fn add_found(&mut self, path: &Path, input: Result<Input>) {
        match input.and_then(|input| self.add(path, input)) {
            Ok(()) => {}
            Err(Error::Unrecognised(cause)) if is_damaged_metadata(path) => {
                self.unreadable.push(problem(path, &format!("damaged Triton metadata: {cause}")))
            }
            Err(Error::Unrecognised(_)) => self.unrelated_files += 1,
            Err(error @ Error::Unsupported(_)) => self.passed_over.push(problem(path, &error)),
            Err(error) => self.unreadable.push(problem(path, &error)),
        }
    }

    fn add(&mut self, path: &Path, input: Input) -> Result<()> {
        let source = self.sources.len();
        let mut found = Source {
            path: path.display().to_string(),
            format: "",
            recorded_on: None,
            gpu: Origin::default(),
            image: Image::default(),
        };
        match input {
            Input::Binary(binary) => {
                found.format = "compiled code";
                found.image = Image::new(path, binary.image);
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
                    what: TritonEntry { metadata, binary: None, code: None, spare: spare(path) },
                    launches: 0,
                });
            }
            Input::Trace(trace) => {
                (found.format, found.gpu) = (trace.format, origin(&trace.recorded_on));
                found.recorded_on =
                    trace.recorded_on.name.clone().or(trace.recorded_on.arch.clone());
                self.notes.extend(trace.notes.iter().map(|note| problem(path, note)));
                self.add_trace(trace, source);
            }
            Input::Records(lines) => return self.add_records(&found.path, lines),
        }
        self.sources.push(found);
        Ok(())
    }

    fn add_trace(&mut self, trace: Trace, source: usize) {
        for traced in trace.kernels {
            let kernel = self.kernel(&traced.name);
            kernel.count(traced.launches, traced.launches_with_geometry);
            kernel.is_triton |= traced.is_triton;
            let is_plain = !traced.name.contains(['(', '<', ':']) && !traced.name.starts_with("_Z");
            kernel.may_be_triton |= traced.through_driver && is_plain;
            let launches = traced.launches - traced.launches_with_geometry;
            kernel.shapeless.extend((launches > 0).then_some(Seen { source, what: (), launches }));
            kernel.traced.extend(traced.shapes.into_iter().map(|(what, launches)| Seen {
                source,
                what,
                launches,
            }));
        }
    }
}

/// A cache does not say which entries an autotuner passes over, so a dry run names them in a file.
fn spare(metadata: &Path) -> Option<String> {
    let path = Some(metadata.with_file_name("warpfit-spare.txt")).filter(|path| path.is_file())?;
    std::fs::read_to_string(path).ok().filter(|name| !name.is_empty())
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
