//! The whole report, and the sentences that its text and HTML forms share.

use std::collections::BTreeSet;

use serde::Serialize;
use warpfit_core::{Device, Grouped};

use crate::assessment::{Assessment, Finding, Verdict};
use crate::dry::Unreached;
use crate::evidence::{Evidence, KernelEvidence, Problem, Source};
use crate::names::printable;
use crate::options::{Assessed, Options};
use crate::owner::Owner;

/// What becomes of each kernel on the target. It serialises as the JSON report.
#[derive(Default, Serialize)]
pub struct Report {
    pub(crate) device: String,
    /// Every device that a watched program was judged on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) devices: Vec<String>,
    pub(crate) answer: String,
    pub(crate) launches: u64,
    pub(crate) launches_with_geometry: u64,
    /// What needs action comes first.
    pub(crate) kernels: Vec<Assessment>,
    pub(crate) ignored: Vec<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) not_checked: Vec<String>,
    /// What a dry run did not launch.
    #[serde(flatten)]
    pub(crate) unreached: Option<Unreached>,
    pub(crate) sources: Vec<Source>,
    pub(crate) passed_over: Vec<Problem>,
    pub(crate) unreadable: Vec<Problem>,
    pub(crate) unrelated_files: u64,
    pub(crate) notes: Vec<Problem>,
    pub(crate) smem_limit: u64,
    #[serde(skip)]
    pub(crate) lacks_code: bool,
}

/// `1 kernel`, `1,024 kernels`.
pub fn counted(count: impl TryInto<u64>, one: &str, many: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{} {}", Grouped(count), if count == 1 { one } else { many })
}

impl Report {
    /// Judges every kernel of the evidence on `target`.
    pub fn new(target: &Device, mut evidence: Evidence, options: &Options) -> Self {
        evidence.join();
        evidence.rule_out_triton(&options.not_triton);
        let Assessed { mut kernels, ignored, unmatched } = options.assess(target, &evidence);
        let unmatched = unmatched.iter().map(|pattern| format!("no kernel matches `{pattern}`"));
        kernels.sort_by_cached_key(Assessment::rank);
        let misread = std::mem::take(&mut evidence.warnings);
        let total = |count: fn(&KernelEvidence) -> u64| {
            evidence.kernels.values().map(count).fold(0, u64::saturating_add)
        };
        let missing_code = missing_code(target, &evidence);
        let mut report = Self {
            lacks_code: missing_code.is_some(),
            device: target.name().to_owned(),
            devices: Vec::new(),
            answer: String::new(),
            launches: total(|kernel| kernel.launches),
            launches_with_geometry: total(|kernel| kernel.launches_with_geometry),
            warnings: missing_code.into_iter().chain(unmatched).chain(misread).collect(),
            not_checked: blind_spots(target, &evidence, &kernels),
            unreached: None,
            kernels,
            ignored,
            sources: evidence.sources,
            passed_over: evidence.passed_over,
            unreadable: evidence.unreadable,
            unrelated_files: evidence.unrelated_files,
            notes: evidence.notes,
            smem_limit: target.limits().max_smem_per_block,
        };
        report.answer = report.answer();
        report
    }

    /// The files that were named or are damaged, and could not be read.
    pub fn unreadable(&self) -> &[Problem] {
        &self.unreadable
    }

    pub(crate) fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Assessment> + Clone {
        self.kernels.iter().filter(move |kernel| kernel.verdict == verdict)
    }

    /// The kernels whose code calls for a change.
    pub(crate) fn alarming(&self) -> impl Iterator<Item = &Assessment> + Clone {
        self.kernels.iter().filter(|kernel| kernel.alarms().next().is_some())
    }

    pub(crate) fn count(&self, verdict: Verdict) -> usize {
        self.with(verdict).count()
    }

    /// The verdict on everything: `Fails`, `Fits`, or `Unknown` if nothing could be judged.
    pub fn outcome(&self) -> Verdict {
        if self.count(Verdict::Fails) > 0 {
            Verdict::Fails
        } else if self.lacks_code && self.count(Verdict::Fits) == 0 {
            Verdict::Unknown
        } else if self.count(Verdict::Unknown) < self.kernels.len()
            || (self.kernels.is_empty() && !self.ignored.is_empty())
        {
            Verdict::Fits
        } else {
            Verdict::Unknown
        }
    }

    fn answer(&self) -> String {
        let (device, all) =
            (printable(&self.device), counted(self.kernels.len(), "kernel", "kernels"));
        let [fails, unknown] =
            [Verdict::Fails, Verdict::Unknown].map(|verdict| self.count(verdict));
        let answer = match self.outcome() {
            Verdict::Fails => format!(
                "{} of {all} {} on {device}",
                Grouped(fails as u64),
                if fails == 1 { "fails" } else { "fail" }
            ),
            Verdict::Unknown if self.kernels.is_empty() => {
                format!("Nothing could be judged for {device}: the input holds no kernel")
            }
            Verdict::Unknown if self.lacks_code => {
                format!("This code must be rebuilt for {device}, and its launches are not known")
            }
            Verdict::Unknown => format!("Nothing could be decided for {device}: {all} unknown"),
            _ if unknown > 0 => format!(
                "No failure found on {device}, but {} of {all} could not be decided",
                Grouped(unknown as u64)
            ),
            _ => format!("No kernel breaks a launch limit of {device}"),
        };
        let likely = self.kernels.iter().filter(|kernel| kernel.is_likely_triton);
        let forecasts = likely.clone().flat_map(|kernel| Assessment::distinct(&kernel.forecasts));
        let rules = BTreeSet::from_iter(forecasts.map(|own| own.violation.rule().to_string()));
        let answer = match rules.is_empty() {
            true => answer,
            false => format!(
                "{answer}; {} likely Triton's, and then forecast to break {}",
                counted(likely.count(), "kernel is", "kernels are"),
                Vec::from_iter(rules).join(", ")
            ),
        };
        let answer = match self.alarming().count() {
            0 => answer,
            kernels => format!(
                "{answer}; the code of {} has warnings",
                counted(kernels, "kernel", "kernels")
            ),
        };
        match self.unreadable.len() {
            0 => answer,
            files => format!("{answer}; {} could not be read", counted(files, "file", "files")),
        }
    }

    /// What the verdicts rest on.
    pub(crate) fn coverage(&self) -> Vec<String> {
        let formats: BTreeSet<_> = self.sources.iter().map(|source| source.format).collect();
        let gpus: BTreeSet<_> =
            self.sources.iter().filter_map(|source| source.recorded_on.as_deref()).collect();
        let list =
            |items: BTreeSet<&str>| printable(&items.into_iter().collect::<Vec<_>>().join(", "));
        let recorded_on =
            if gpus.is_empty() { String::new() } else { format!(", recorded on {}", list(gpus)) };
        let files = counted(self.sources.len(), "file", "files");
        let mut lines = vec![match self.unreached {
            Some(_) => {
                "a dry run: each launch was compiled for the target, and none ran".to_owned()
            }
            None => format!("{files} ({}){recorded_on}", list(formats)),
        }];
        if self.launches > 0 {
            let launches = counted(self.launches, "launch", "launches");
            lines.push(format!(
                "{} of {launches} with a grid and a block",
                Grouped(self.launches_with_geometry)
            ));
        }
        let read = self.kernels.iter().filter(|kernel| kernel.reading.is_some()).count();
        lines.extend(
            (read > 0).then(|| format!("{} read from PTX", counted(read, "kernel", "kernels"))),
        );
        if !self.ignored.is_empty() {
            lines.push(format!(
                "{} on the ignore list",
                counted(self.ignored.len(), "kernel", "kernels")
            ));
        }
        if self.unrelated_files > 0 {
            lines.push(format!(
                "{} passed over",
                counted(self.unrelated_files, "file of another kind", "files of other kinds")
            ));
        }
        let notes = self.notes.iter();
        lines.extend(notes.map(|own| printable(&format!("note: {}: {}", own.path, own.message))));
        let gaps = self.passed_over.iter().chain(&self.unreadable);
        lines.extend(
            gaps.map(|Problem { path, message }| {
                printable(&format!("not read: {path}: {message}"))
            }),
        );
        lines
    }

    /// Why the replaced kernels are no cause for alarm.
    pub(crate) fn about_replaced(&self) -> String {
        let large = self
            .with(Verdict::Replaced)
            .filter(|kernel| kernel.smem > Some(self.smem_limit))
            .count();
        let aside = if large == 0 {
            String::new()
        } else {
            format!(" ({large} with more shared memory than the target has)")
        };
        format!(
            "vendor libraries bring other kernels for the target, so these are not judged{aside}"
        )
    }
}

/// Whether the binaries have code for this GPU at all.
fn missing_code(target: &Device, evidence: &Evidence) -> Option<String> {
    let mut builds =
        evidence.kernels.values().flat_map(|kernel| &kernel.builds).map(|build| &build.what);
    let archs: BTreeSet<_> = builds.clone().map(|build| build.arch.as_str()).collect();
    (!archs.is_empty() && builds.all(|build| build.target_on(target.arch()).is_none())).then(|| {
        let archs = printable(&archs.into_iter().collect::<Vec<_>>().join(", "));
        format!("the compiled code is for {archs} only, and none of it runs on {0}: it must be rebuilt for {0}", target.arch())
    })
}

fn blind_spots(target: &Device, evidence: &Evidence, kernels: &[Assessment]) -> Vec<String> {
    let any = |test: fn(&Assessment) -> bool| kernels.iter().any(test);
    let is_elsewhere = evidence
        .sources
        .iter()
        .any(|source| source.gpu.lanes != 0 && !source.gpu.crossing(target).is_native());
    let lanes = target.limits().lanes;
    let but = if any(|kernel| kernel.reading.is_some()) {
        ", beyond the signs that PTX shows"
    } else {
        ""
    };
    let unread: Vec<_> = kernels.iter().filter_map(|kernel| kernel.unread.as_deref()).collect();
    let spots = [
        (true, format!("code that assumes another warp size than {lanes} lanes (shuffles, masks), or uses one vendor's instructions{but}")),
        (!unread.is_empty(), format!("the code of {}: {}", counted(unread.len(), "kernel", "kernels"), printable(unread.first().unwrap_or(&"")))),
        (is_elsewhere, format!("registers and compiler-chosen shared memory after a recompile for {}", target.arch())),
        (is_elsewhere && any(|kernel| kernel.owner == Owner::Framework), "the launch shapes that a framework picks on the target".to_owned()),
        (
            is_elsewhere && any(|kernel| kernel.owner == Owner::Yours && !kernel.triton && !kernel.name.contains(['(', '<']) && kernel.launches > 0),
            "whether a kernel with a plain name is Triton's, whose block grows with the warp size: add its cache, or use --triton".to_owned(),
        ),
        (any(|kernel| kernel.verdict == Verdict::Replaced), "whether a replaced kernel is really yours, such as your own CUTLASS kernel: see --all and --owner".to_owned()),
        (any(|kernel| kernel.max_grid_x.is_some() && kernel.launches == 0), "the grids of Triton kernels, which a cache does not record: add a trace".to_owned()),
        (any(|kernel| kernel.launches > 0), "sizes that this run did not reach; headroom assumes that one axis grows in proportion".to_owned()),
    ];
    spots.into_iter().filter_map(|(applies, spot)| applies.then_some(spot)).collect()
}

impl Assessment {
    /// `yours, Triton, 12 launches`.
    pub fn caption(&self) -> String {
        let launches = (self.launches > 0).then(|| counted(self.launches, "launch", "launches"));
        let unseen = self.launches - self.launches_with_geometry;
        let unseen = (unseen > 0 && unseen < self.launches)
            .then(|| format!("{} of them with no grid to judge", Grouped(unseen)));
        let parts = [
            Some(self.owner.name().to_owned()),
            self.triton.then(|| "Triton".to_owned()),
            launches,
            unseen,
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// How near its limits it is, in words.
    pub fn margin(&self, smem_limit: u64) -> String {
        let grid = self.headroom.map(|nearest| nearest.describe());
        let grid = grid.or(self.max_grid_x.map(|most| format!("grid.x at most {}", Grouped(most))));
        // Shared memory does not grow with the size of the work, so it matters only near the limit.
        let smem =
            self.smem.filter(|&bytes| bytes > smem_limit / 2 && self.verdict == Verdict::Fits);
        let smem = smem.map(|bytes| {
            format!("{} of {} bytes of shared memory", Grouped(bytes), Grouped(smem_limit))
        });
        // A block at the limit was chosen to be; one just below it may follow from a shape.
        let block = self
            .block_headroom
            .filter(|own| (own.max_threads / 2 + 1..own.max_threads).contains(&own.threads));
        let block = block.map(|own| {
            format!("{} of {} threads per block", Grouped(own.threads), Grouped(own.max_threads))
        });
        grid.into_iter().chain(block).chain(smem).collect::<Vec<_>>().join("; ")
    }
}

impl Finding {
    /// `trace.json (3 launches)`.
    pub fn place(&self) -> String {
        let launches = (self.launches > 0)
            .then(|| format!(" ({})", counted(self.launches, "launch", "launches")));
        printable(&self.source) + &launches.unwrap_or_default()
    }
}
