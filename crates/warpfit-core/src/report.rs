//! What `check` finds, and what a refusal says.

use std::fmt;

use crate::judge::Cautions;
use crate::location::Location;
use crate::reading::Place;
use crate::text::keyword_enum;
use crate::{Axis, Device, Dim3, PassedOver, Rule, RuleSet};

keyword_enum! {
    /// The outcome of `check` or `plan` in a word.
    #[non_exhaustive]
    Verdict, "verdict" {
        /// No rule that could be checked is broken.
        Fits = "fits",
        /// It fits after changes that the contract allows.
        Repaired = "repaired",
        /// The stated work is zero, so nothing is launched.
        Empty = "empty",
        /// A rule is broken.
        Fails = "fails",
        /// A stated need cannot be decided.
        Unknown = "unknown",
    }
}

/// A broken rule: which, both numbers, and what would fit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Violation {
    pub(crate) rule: Rule,
    pub(crate) requested: u128,
    pub(crate) limit: u128,
    pub(crate) message: String,
    pub(crate) help: String,
    pub(crate) note: Option<String>,
    pub(crate) axis: Option<Axis>,
    pub(crate) device: String,
    pub(crate) variant: Option<String>,
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub(crate) at: Location,
}

impl Violation {
    /// The rule that is broken.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// What the launch asks for, in the unit of the limit.
    pub fn requested(&self) -> u128 {
        self.requested
    }

    /// What the device or the kernel allows.
    pub fn limit(&self) -> u128 {
        self.limit
    }

    /// The fault in a sentence.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What would fit.
    pub fn help(&self) -> &str {
        &self.help
    }

    /// Background that helps to understand the fault.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    /// The axis, for a rule that has one.
    pub fn axis(&self) -> Option<Axis> {
        self.axis
    }

    /// The name of the device on which it is broken: the planner's own or an extra target.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// The variant that breaks it, if there was a choice.
    pub fn variant(&self) -> Option<&str> {
        self.variant.as_deref()
    }

    /// The kernel's source file, if its code shows the fault and has line information.
    pub fn file(&self) -> Option<&str> {
        self.at.file()
    }

    /// The line in that file.
    pub fn line(&self) -> Option<u32> {
        self.at.line()
    }

    /// Both, with the line's text.
    #[doc(hidden)]
    pub fn place(&self) -> Option<&Place> {
        self.at.0.as_deref()
    }

    /// A kernel that the compiler for `device` refuses.
    #[doc(hidden)]
    pub fn uncompiled(device: &Device, cause: String, help: String, place: Option<&Place>) -> Self {
        Self {
            rule: Rule::Arch,
            requested: 0,
            limit: 0,
            message: cause,
            help,
            note: None,
            axis: None,
            device: device.name().to_owned(),
            variant: None,
            at: Location::of(place),
        }
    }

    /// The same as a warning, for a limit that only a compiler's choice breaks.
    #[doc(hidden)]
    pub fn as_forecast(&self) -> Warning {
        let message = format!("forecast, if the compiler chooses as it did here: {}", self.message);
        Warning { at: self.at.clone(), ..Warning::new(self.rule, message) }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown().fmt(f)
    }
}

/// Something that breaks no rule, but may be wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Warning {
    /// The rule that it is close to.
    pub rule: Rule,
    /// The warning in a sentence.
    pub message: String,
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub(crate) help: Option<String>,
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub(crate) at: Location,
}

impl Warning {
    /// A warning with no place and no cure.
    #[doc(hidden)]
    pub fn new(rule: Rule, message: String) -> Self {
        Self { rule, message, help: None, at: Location::default() }
    }

    /// The same with a cure, and the line that it is about.
    #[doc(hidden)]
    #[must_use]
    pub fn with_help(self, help: String, place: Option<&Place>) -> Self {
        Self { help: Some(help), at: Location::of(place), ..self }
    }

    /// The cure, for what the kernel's code shows.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The kernel's source file, if its code shows this and has line information.
    pub fn file(&self) -> Option<&str> {
        self.at.file()
    }

    /// The line in that file.
    pub fn line(&self) -> Option<u32> {
        self.at.line()
    }

    /// Both, with the line's text.
    #[doc(hidden)]
    pub fn place(&self) -> Option<&Place> {
        self.at.0.as_deref()
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown().fmt(f)
    }
}

/// All violations and warnings of a launch, and the rules that lacked their facts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Report {
    pub(crate) violations: Vec<Violation>,
    pub(crate) undecided: Option<Box<str>>,
    pub(crate) is_empty: bool,
    pub(crate) unchecked: RuleSet,
    pub(crate) cautions: Cautions,
    pub(crate) block: Option<Dim3>,
    pub(crate) smem: u64,
    pub(crate) grid: Option<Dim3>,
    pub(crate) passed_over: Vec<PassedOver>,
    pub(crate) forecasts: Vec<Violation>,
    /// What the kernel's code gives cause for.
    pub(crate) findings: Vec<Warning>,
    pub(crate) gap: Option<String>,
}

impl Report {
    /// A report that judges nothing, for `reason`.
    #[cold]
    pub(crate) fn unjudged(reason: String) -> Self {
        Self {
            violations: Vec::new(),
            undecided: Some(reason.into()),
            is_empty: false,
            unchecked: Rule::ALL.iter().fold(RuleSet::default(), |all, &rule| all.with(rule)),
            cautions: Cautions::default(),
            block: None,
            smem: 0,
            grid: None,
            passed_over: Vec::new(),
            forecasts: Vec::new(),
            findings: Vec::new(),
            gap: None,
        }
    }

    /// `Fits`, `Empty`, `Fails` or `Unknown`.
    #[inline]
    pub fn verdict(&self) -> Verdict {
        if !self.violations.is_empty() {
            Verdict::Fails
        } else if self.undecided.is_some() {
            Verdict::Unknown
        } else if self.is_empty {
            Verdict::Empty
        } else {
            Verdict::Fits
        }
    }

    /// Every broken rule.
    #[inline]
    pub fn violations(&self) -> &[Violation] {
        &self.violations
    }

    /// Whether `rule` is broken.
    pub fn breaks(&self, rule: Rule) -> bool {
        self.violations.iter().any(|violation| violation.rule == rule)
    }

    /// What breaks no rule, but may be wrong.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.cautions.warnings();
        warnings.extend_from_slice(&self.findings);
        warnings.extend(self.forecasts.iter().map(Violation::as_forecast));
        warnings
    }

    /// The limits of another GPU that are broken only if its compiler chooses as this one's did.
    #[doc(hidden)]
    pub fn forecasts(&self) -> &[Violation] {
        &self.forecasts
    }

    /// The rules that could not be judged in full. They do not prevent `Fits`.
    pub fn unchecked(&self) -> RuleSet {
        self.unchecked
    }

    /// Why `index-width` is unchecked although the kernel's code was read.
    #[doc(hidden)]
    pub fn gap(&self) -> Option<&str> {
        self.gap.as_deref()
    }

    /// The stated need that could not be decided, and what would decide it.
    pub fn undecided(&self) -> Option<&str> {
        self.undecided.as_deref()
    }

    /// The variants of a refused choice, each with its reason.
    pub fn passed_over(&self) -> &[PassedOver] {
        &self.passed_over
    }

    /// The block that was judged, in threads.
    pub fn block(&self) -> Option<Dim3> {
        self.block
    }

    /// The grid that was judged.
    pub fn grid(&self) -> Option<Dim3> {
        self.grid
    }

    /// The bytes of dynamic shared memory that were judged.
    #[inline]
    pub fn smem(&self) -> u64 {
        self.smem
    }
}

/// The violations in the style of a compiler's errors, or else the verdict.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = self.violations.iter().map(Violation::to_string).collect();
        lines.extend(self.undecided.iter().map(|reason| format!("unknown: {reason}")));
        lines.extend(
            self.passed_over
                .iter()
                .filter(|variant| variant.violations.is_empty())
                .map(PassedOver::to_string),
        );
        if lines.is_empty() {
            lines.push(format!("{}; not checked: {}", self.verdict(), self.unchecked));
        }
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Report {}
