//! Generated kernels, compiled by NVRTC.

use std::ops::Range;

use warpfit::Source;
use warpfit_execution::{Kernel, Program, Subject, kernel, module};

/// NVRTC's option for a build with optimisation, and for one without. Both keep the lines.
pub const BUILDS: [&str; 2] = ["-lineinfo", "-G"];

/// `WARPFIT_KERNELS` seeds from `WARPFIT_SEED` on, or `count` from 0.
pub fn seeds(count: u64) -> Range<u64> {
    let number = |name: &str, default| {
        let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is no number"));
        std::env::var(name).map_or(default, parse)
    };
    let first = number("WARPFIT_SEED", 0);
    first..first + number("WARPFIT_KERNELS", count)
}

/// Some kernels in one module.
pub struct Batch {
    kernels: Vec<Kernel>,
    program: Program,
    /// The source.
    pub cuda: String,
    /// What NVRTC made of it.
    pub ptx: String,
}

impl Batch {
    /// Compiles the kernels of these seeds, with one of [`BUILDS`].
    pub fn new(seeds: Range<u64>, build: &str) -> Self {
        let kernels: Vec<Kernel> = seeds.map(kernel).collect();
        let cuda = module(&kernels);
        let source = Source::new("generated.cu", &cuda).option(build);
        let binary = warpfit::compile(&source, "compute_80".parse().expect("it is a target"))
            .unwrap_or_else(|error| panic!("{error}"));
        let ptx = String::from_utf8_lossy(binary.code()).trim_end_matches('\0').to_owned();
        Self { program: Program::parse(&ptx), kernels, cuda, ptx }
    }

    /// As [`new`](Self::new), in modules of a size that compiles quickly.
    pub fn each(seeds: Range<u64>, build: &str) -> impl Iterator<Item = Self> {
        let end = seeds.end;
        seeds.step_by(50).map(move |first| Self::new(first..end.min(first + 50), build))
    }

    /// Each kernel with its code.
    pub fn subjects(&self) -> impl Iterator<Item = Subject<'_>> {
        self.kernels.iter().map(|kernel| Subject { kernel, program: &self.program })
    }
}
