//! What a kernel's PTX shows, alone or joined with the launches that were seen.

use std::cmp::Reverse;
use std::sync::Arc;

use warpfit_core::reading::{AxisUse, Reading};
use warpfit_core::{
    Axis, Block, Contract, Crossing, Facts, Kernel, Report, Request, Rule, Verdict, Warning,
};
use warpfit_formats::binary::{self, Form};
use warpfit_formats::trace::Shape;

use super::{Broken, Hearing};
use crate::evidence::Seen;
use crate::owner::Owner;

/// The reading of one build.
pub(super) struct Read {
    reading: Arc<Reading>,
    facts: Facts,
    /// For a Triton cache entry, the warps that it was compiled for.
    warps: Option<u64>,
}

impl Hearing<'_> {
    /// Reads the best build in the binaries, and each Triton entry that a launch may have used.
    pub(super) fn read_code(&mut self) {
        let (evidence, gpu) = (self.evidence, self.target.arch());
        let mut builds: Vec<_> = evidence.builds.iter().collect();
        let runs = |build: &&Seen<binary::Kernel>| build.what.target_on(gpu).is_some();
        if self.result.owner == Owner::Library && !builds.iter().any(runs) {
            return;
        }
        builds.sort_by_key(|build| Reverse(build.what.preference(gpu)));
        let best = builds.into_iter().find_map(|build| self.read(build, None));
        self.readings.extend(best);
        for entry in &evidence.triton {
            let warps = Some(entry.what.metadata.num_warps.into());
            if self.readings.is_empty() || evidence.launches_with_geometry > 0 {
                let read = entry.what.code.as_ref().and_then(|build| self.read(build, warps));
                self.readings.extend(read);
            }
        }
    }

    fn read(&mut self, build: &Seen<binary::Kernel>, warps: Option<u64>) -> Option<Read> {
        if build.what.form == Form::CodeObject {
            return None;
        }
        let image = &self.judge.sources[build.source].image;
        let reading = image.read(&build.what.name, self.target.arch());
        let reading = Arc::new(reading.map_err(|why| self.result.unread = Some(why)).ok()?);
        Some(Read { reading, facts: build.what.source_facts(), warps })
    }

    /// `kernel` with the reading of the build that made this launch. Where that may be one of
    /// several, an index is said to wrap only if it does in all.
    fn with_code(
        &mut self,
        crossing: Crossing,
        kernel: &Kernel,
        request: &Request,
    ) -> Option<Kernel> {
        let warps = match request.block {
            Block::Warps(warps) => Some(warps.into()),
            Block::Threads(block) => Some(block.product() / 32),
            _ => None,
        };
        let has_warps = |read: &Read| read.warps.map(u128::from) == warps;
        let is_told_apart = self.readings.iter().any(has_warps);
        let arguments = kernel.arguments().map_or(0, Vec::len);
        let builds = self.readings.iter().filter(|read| {
            (!is_told_apart || has_warps(read)) && arguments <= read.reading.parameters.len()
        });
        let mut joined: Vec<_> =
            builds.map(|read| kernel.with_reading(read.reading.clone())).collect();
        if joined.is_empty() && !self.readings.is_empty() {
            self.note("a launch has more arguments than the compiled code has parameters, so its indices are not judged");
        }
        if joined.len() < 2 {
            return joined.pop();
        }
        let wraps = |kernel: &&Kernel| {
            Broken::all(&crossing.check(kernel, request))
                .any(|broken| broken.violation.rule() == Rule::IndexWidth)
        };
        let (wrapping, others): (Vec<_>, Vec<_>) = joined.iter().partition(wraps);
        if !wrapping.is_empty() && !others.is_empty() {
            self.doubt("an index wraps in some of its builds, and the launch does not say which it used: give only that one");
        }
        others.into_iter().chain(wrapping).next().cloned()
    }

    /// The first variant is the kernel that the record names, and a sliced twin has its indices.
    pub(super) fn add_readings(&mut self, crossing: Crossing, variants: &mut [(Kernel, Request)]) {
        for (position, (kernel, request)) in variants.iter_mut().enumerate() {
            if kernel.reading().is_none() && (position == 0 || kernel.contract().rewritten) {
                *kernel = self.with_code(crossing, kernel, request).unwrap_or(kernel.clone());
            }
        }
    }

    pub(super) fn traced_code(&mut self, seen: &Seen<Shape>, kernel: &Kernel, request: &Request) {
        let (crossing, request) = (self.crossing_of(seen), self.with_allowed(request));
        let Some(kernel) = self.with_code(crossing, kernel, &request) else { return };
        let report = crossing.check(&kernel, &request);
        self.heed(&kernel, &report);
        for Broken { violation, is_forecast } in Broken::all(&report) {
            if violation.rule() == Rule::IndexWidth {
                self.record(self.finding(violation, seen), is_forecast);
            }
        }
    }

    /// Without a launch, the lanes are judged by the block that the binary allows.
    pub(super) fn code_alone(&mut self) {
        let Some(read) =
            self.readings.first().filter(|_| self.is_judged && self.result.reading.is_none())
        else {
            self.result.unread.take_if(|_| !self.is_judged || self.result.reading.is_some());
            return;
        };
        let kernel = self.kernel(read.facts, Contract::new()).with_reading(read.reading.clone());
        let report = self.judge.planner.check(&kernel, &Request::new().allow(Rule::IndexWidth));
        self.heed(&kernel, &report);
        self.result.unread = None;
    }

    /// Keeps what the kernel's code gave cause for: only those warnings have a cure.
    pub(super) fn heed(&mut self, kernel: &Kernel, report: &Report) {
        let Some(reading) = kernel.reading() else { return };
        self.result.reading.get_or_insert_with(|| (&**reading).into());
        // A framework has its own code for 64 lanes.
        let is_yours = self.result.owner == Owner::Yours;
        let matters = |own: &Warning| own.help().is_some() && (is_yours || own.rule != Rule::Lanes);
        for warning in report.warnings().into_iter().filter(matters) {
            // Each size gives a wrap other figures, and one for each line is enough.
            let is_known = self.result.warnings.iter().any(|known| {
                (known.rule, known.place()) == (warning.rule, warning.place())
                    && (known.rule == Rule::IndexWidth || known.message == warning.message)
            });
            if !is_known {
                self.result.warnings.push(warning);
            }
        }
        if let Some(gap) = report
            .gap()
            .filter(|_| kernel.arguments().is_some() && report.verdict() == Verdict::Fits)
        {
            self.note(format!("index-width is unchecked: {gap}"));
        }
        let strides = |axis| reading.axes[axis as usize].usage == AxisUse::Stride;
        let axes = report
            .violations()
            .iter()
            .filter(|own| own.rule().limits_grid())
            .map(|own| own.axis().unwrap_or(Axis::X));
        for axis in axes.filter(|&axis| strides(axis)) {
            self.note(format!("its code strides on {axis}, so a smaller grid does the same work, unless a buffer or an argument depends on the grid"));
        }
    }
}
