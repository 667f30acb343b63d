//! What `port` concludes about one kernel. Each field is a JSON key.

use serde::Serialize;
use warpfit_core::{Grouped, Headroom, Rule, Violation, Warning};

use crate::owner::Owner;
use crate::reading::ShownReading;

/// What becomes of a kernel on the target, in the order in which they need attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// A launch breaks a limit, on figures that carry over.
    Fails,
    /// The evidence does not settle it.
    Unknown,
    /// No launch that was seen breaks a limit.
    Fits,
    /// A vendor's library brings another kernel.
    Replaced,
}

impl Verdict {
    pub(crate) const ALL: [Self; 4] = [Self::Fails, Self::Unknown, Self::Fits, Self::Replaced];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Fails => "fails",
            Self::Unknown => "unknown",
            Self::Fits => "fits",
            Self::Replaced => "replaced",
        }
    }
}

#[derive(Serialize)]
pub struct Assessment {
    /// As stored.
    pub name: String,
    pub short_name: String,
    pub verdict: Verdict,
    pub owner: Owner,
    pub triton: bool,
    pub launches: u64,
    pub launches_with_geometry: u64,
    pub violations: Vec<Finding>,
    /// Limits that are broken only if the target's compiler or framework chooses as the source's did.
    pub forecasts: Vec<Finding>,
    /// What its code gives cause for. They do not change the verdict.
    pub warnings: Vec<Warning>,
    /// What its PTX shows, whatever the launch.
    pub reading: Option<ShownReading>,
    /// Why its compiled code gave no reading.
    #[serde(skip)]
    pub unread: Option<String>,
    /// What prevents `fits`, apart from the forecasts.
    pub undecided: Vec<String>,
    pub notes: Vec<String>,
    /// Where a watched program, or a dry run, launched it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<String>,
    pub headroom: Option<Nearest>,
    /// Its largest block, which may grow with the work as well.
    pub block_headroom: Option<BlockHeadroom>,
    /// Whether it has forecasts that hold only if it is Triton's.
    #[serde(skip)]
    pub is_likely_triton: bool,
    /// The most blocks on x, for a kernel whose block is known and whose grid is not.
    pub max_grid_x: Option<u64>,
    /// The most shared memory that a launch of it was seen to use.
    pub smem: Option<u64>,
    #[serde(skip)]
    pub readable_name: String,
}

/// The worst breach of one rule.
#[derive(Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub violation: Violation,
    pub repair: String,
    pub needs_recompile: bool,
    /// A smaller grid is right only for a kernel that strides or takes an offset.
    pub needs_stride: bool,
    /// The launches that were seen to break the rule.
    pub launches: u64,
    /// The file, or the call site of a recorded launch.
    pub source: String,
    /// Where a watched program made the launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct BlockHeadroom {
    pub threads: u64,
    pub max_threads: u64,
}

/// The limit that a kernel's grid meets first as it grows.
#[derive(Clone, Copy, Serialize)]
pub struct Nearest {
    pub multiple: f64,
    #[serde(flatten)]
    pub limit: Headroom,
}

/// Whether a breach of `rule` only says in other words what another rule that the launch `breaks`
/// says. The answer for one launch lists both, and what is said of a whole program does not.
pub fn is_echo(rule: Rule, breaks: impl Fn(Rule) -> bool) -> bool {
    match rule {
        Rule::LaunchBounds | Rule::BlockDim | Rule::Registers => breaks(Rule::ThreadsPerBlock),
        Rule::ThreadsPerLaunch => breaks(Rule::ThreadsPerAxis),
        _ => false,
    }
}

impl Assessment {
    /// The findings to show: all but the [echoes](is_echo).
    pub fn distinct(findings: &[Finding]) -> impl Iterator<Item = &Finding> {
        let has = |rule, beside: &Finding| {
            findings.iter().any(|own| own.violation.rule() == rule && own.site == beside.site)
        };
        findings.iter().filter(move |own| !is_echo(own.violation.rule(), |rule| has(rule, own)))
    }

    /// The [`distinct`](Self::distinct) findings, in groups that differ only in their places.
    pub fn merged(findings: &[Finding]) -> Vec<Vec<&Finding>> {
        let mut merged: Vec<Vec<&Finding>> = Vec::new();
        for finding in Self::distinct(findings) {
            let is_same = |known: &Finding| {
                (&known.violation, &known.repair) == (&finding.violation, &finding.repair)
            };
            match merged.iter_mut().find(|known| is_same(known[0])) {
                Some(same) => same.push(finding),
                None => merged.push(vec![finding]),
            }
        }
        merged
    }

    /// The warnings that call for a change. One that only names the size at which an index would
    /// wrap holds for most kernels, and must not bury these.
    pub fn alarms(&self) -> impl Iterator<Item = &Warning> + Clone {
        let condition = self.reading.as_ref().and_then(ShownReading::condition);
        self.warnings.iter().filter(move |&warning| Some(warning) != condition)
    }

    /// Whether both are instances of one template, and have only the same warnings to show.
    pub fn only_warns_as(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|kernel| {
            let has_more = !kernel.violations.is_empty() || !kernel.forecasts.is_empty();
            let template = kernel.short_name.split_once('<').filter(|_| !has_more);
            template.map(|(name, _)| (name, kernel.verdict, &kernel.notes))
        });
        own.is_some() && own == others && self.alarms().eq(other.alarms())
    }

    /// When an index wraps, in a line, unless each launch has decided that.
    pub fn condition(&self) -> Option<String> {
        let condition = self.reading.as_ref()?.condition()?;
        let is_open = self.launches_with_geometry == 0 || self.warnings.contains(condition);
        is_open.then(|| ShownReading::brief(condition))
    }

    /// Sorts what needs action first: the user's own and most launched kernels, then the nearest limits.
    pub fn rank(&self) -> impl Ord + use<> {
        let only_needs_a_build =
            self.violations.iter().all(|finding| finding.violation.rule() == Rule::Arch);
        let room = self
            .headroom
            .filter(|_| self.verdict == Verdict::Fits)
            .map_or(f64::INFINITY, |nearest| nearest.multiple);
        // Positive floats sort as their bits do.
        (
            self.verdict,
            only_needs_a_build,
            self.forecasts.is_empty(),
            self.alarms().next().is_none(),
            room.to_bits(),
            self.owner,
            std::cmp::Reverse(self.launches),
        )
    }
}

impl Finding {
    pub fn needs(&self) -> &'static str {
        match (self.needs_stride, self.needs_recompile) {
            (true, _) => {
                "a kernel that strides or takes an offset; a smaller grid alone drops work"
            }
            (false, true) => "a recompile",
            (false, false) => "another launch, and no recompile if the kernel is right for it",
        }
    }
}

impl Nearest {
    /// A grid of exactly the limit was capped by its author, and will not grow.
    pub fn looks_clamped(&self) -> bool {
        self.limit.blocks == self.limit.max_blocks.into()
    }

    /// `13.9×`, rounded down so that it never promises too much.
    pub fn times(&self) -> String {
        match self.multiple {
            multiple if multiple < 10.0 => format!("{:.2}×", (multiple * 100.0).floor() / 100.0),
            multiple if multiple < 100.0 => format!("{:.1}×", (multiple * 10.0).floor() / 10.0),
            multiple => format!("{}×", Grouped(multiple as u64)),
        }
    }

    pub fn describe(&self) -> String {
        let Headroom { rule, axis, blocks, max_blocks, .. } = self.limit;
        let place = axis.map_or("in all".to_owned(), |axis| format!("on {axis}"));
        let clamped = if self.looks_clamped() {
            "; exactly at the limit, which looks like a deliberate cap"
        } else {
            ""
        };
        format!("{} of {} blocks {place} ({rule}){clamped}", Grouped(blocks), Grouped(max_blocks))
    }
}
