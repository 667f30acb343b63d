//! What a [`SizeSearch`](super::SizeSearch) found, as data and as text.

use std::any::Any;
use std::fmt;
use std::ops::RangeInclusive;

use crate::{Device, Grouped, Report, Rule, RuleSet, Violation, Warning};

/// A size at which a launch breaks, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Break {
    /// The problem size.
    pub size: u64,
    /// The rules that its launch breaks, unless the function panicked.
    pub report: Option<Report>,
    /// The message, if the function panicked.
    pub panic: Option<String>,
}

impl Break {
    pub(super) fn panicked(size: u64, panic: &(dyn Any + Send)) -> Self {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Self { size, report: None, panic: Some(text.unwrap_or("no message").to_owned()) }
    }

    /// The rules that are broken.
    pub fn rules(&self) -> Vec<Rule> {
        self.report.iter().flat_map(Report::violations).map(Violation::rule).collect()
    }
}

/// The reason, without the size.
impl fmt::Display for Break {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.iter().try_for_each(|report| write!(f, "{report}"))?;
        self.panic.iter().try_for_each(|message| write!(f, "the function panicked: {message}"))
    }
}

/// The result of a search on one device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The device's short name, such as `h100`.
    pub name: String,
    /// The device.
    pub device: Device,
    /// The smallest size that breaks, if any does.
    pub smallest: Option<Break>,
    /// The first size at which a stated need could not be decided, and why.
    pub undecided: Option<(u64, String)>,
    /// The rules that could not be judged in full at some size.
    pub unchecked: RuleSet,
    /// The smallest size that needs the opt-in for large shared memory, unless the launch is
    /// [known to make it](super::SizeSearch::with_opt_in).
    pub opt_in: Option<u64>,
    /// The first warning of each rule, with its size.
    pub warnings: Vec<(u64, Warning)>,
}

/// The result of a search on each device. As text, devices that break alike share a paragraph.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Findings {
    pub(super) sizes: RangeInclusive<u64>,
    pub(super) findings: Vec<Finding>,
}

impl Findings {
    /// One finding for each device, in the order searched.
    pub fn all(&self) -> &[Finding] {
        &self.findings
    }

    /// The finding for the device of that name, if it was searched.
    pub fn on(&self, device: &str) -> Option<&Finding> {
        let named = Device::named(device).ok();
        self.findings
            .iter()
            .find(|finding| finding.name == device || Some(&finding.device) == named.as_ref())
    }

    /// Whether something was searched, no size broke or lacks an opt-in, and every stated need could be decided.
    pub fn is_clean(&self) -> bool {
        let is_clean = |finding: &Finding| {
            finding.smallest.is_none() && finding.undecided.is_none() && finding.opt_in.is_none()
        };
        !self.sizes.is_empty() && !self.findings.is_empty() && self.findings.iter().all(is_clean)
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.sizes.is_empty() || self.findings.is_empty() {
            return f.write_str("nothing was searched: there is no size or no device");
        }
        let kind = |finding: &&Finding| {
            let broken = finding.smallest.as_ref().map(|broken| (broken.size, broken.rules()));
            let undecided = finding.undecided.as_ref().map(|(size, _)| *size);
            let warned =
                Vec::from_iter(finding.warnings.iter().map(|(size, own)| (*size, own.rule)));
            (broken.is_none(), broken, undecided, finding.opt_in, warned)
        };
        let mut findings: Vec<&Finding> = self.findings.iter().collect();
        findings.sort_by_cached_key(kind);
        for alike in findings.chunk_by(|a, b| kind(a) == kind(b)) {
            let names =
                alike.iter().map(|finding| finding.name.as_str()).collect::<Vec<_>>().join(", ");
            match &alike[0].smallest {
                Some(broken) => {
                    writeln!(f, "breaks at size {} on {names}", Grouped(broken.size))?;
                    broken.to_string().lines().try_for_each(|line| writeln!(f, "  {line}"))?;
                }
                None => {
                    writeln!(f, "no break up to size {} on {names}", Grouped(*self.sizes.end()))?
                }
            }
            if let Some(size) = alike[0].opt_in {
                writeln!(
                    f,
                    "  from size {}, the launch fails without the shared-memory opt-in; if it makes \
                     that, search `with_opt_in`",
                    Grouped(size)
                )?;
            }
            for (size, warning) in &alike[0].warnings {
                let text = warning.to_string().replace('\n', "\n  ");
                writeln!(f, "  from size {}, {text}", Grouped(*size))?;
            }
            if let Some((size, reason)) = &alike[0].undecided {
                writeln!(f, "  undecided at size {}: {reason}", Grouped(*size))?;
            }
        }
        let unchecked =
            findings.iter().fold(RuleSet::default(), |all, finding| all.union(finding.unchecked));
        write!(
            f,
            "not checked in full: {}",
            if unchecked.is_empty() { "nothing".to_owned() } else { unchecked.to_string() }
        )
    }
}
