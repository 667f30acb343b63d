//! The report of a watched program, which is judged on several devices at once.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use warpfit_core::Rule;

use crate::assessment::{Assessment, Finding, Verdict};
use crate::judge::push_new;
use crate::names::printable;
use crate::report::{Report, counted};
use crate::style::{ERROR, HEADING, WARNING};

/// How many failing kernels a summary lists, and how many undecided ones.
const FAILURES: usize = 10;
/// Headroom that is worth no line.
const FAR: f64 = 1000.0;

/// `a, b, c and 2 more`.
pub fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let first = Vec::from_iter(names.by_ref().take(3)).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {}", counted(more, "more", "more")),
    }
}

/// A line for each reason, with the kernels that have it.
fn write_grouped<'a>(
    out: &mut dyn Write,
    label: &str,
    kernels: impl Iterator<Item = (&'a Assessment, String)>,
) -> io::Result<()> {
    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    for (kernel, reason) in kernels {
        match groups.iter_mut().find(|(own, _)| *own == reason) {
            Some((_, names)) => names.push(&kernel.short_name),
            None => groups.push((reason, vec![&kernel.short_name])),
        }
    }
    groups.into_iter().take(FAILURES).try_for_each(|(reason, names)| {
        let (names, reason) = (some_of(names), printable(&reason));
        writeln!(out, "    {WARNING}{label}{WARNING:#} {names}: {reason}")
    })
}

impl Report {
    /// One report from those of the `live` GPUs, which share the launches among them, and those of
    /// the `extra` targets, which each have all. It is named for the first extra target, if any.
    pub fn of_run(live: Vec<Self>, extra: Vec<Self>, gaps: &[String]) -> Self {
        let mut whole = Self { not_checked: gaps.to_vec(), ..Self::default() };
        if let Some(first) = extra.iter().chain(&live).next() {
            (whole.device, whole.smem_limit) = (first.device.clone(), first.smem_limit);
        }
        let (mut answers, mut places) = (Vec::new(), HashMap::new());
        let parts = live.into_iter().map(|part| (part, true));
        for (part, is_live) in parts.chain(extra.into_iter().map(|part| (part, false))) {
            if is_live {
                whole.launches += part.launches;
                whole.launches_with_geometry += part.launches_with_geometry;
                whole.sources.extend(part.sources);
            }
            for kernel in part.kernels {
                let place = *places.entry(kernel.name.clone()).or_insert(whole.kernels.len());
                match whole.kernels.get_mut(place) {
                    Some(known) => known.absorb(kernel, is_live),
                    None => whole.kernels.push(kernel),
                }
            }
            answers.push(part.answer);
            whole.devices.push(part.device);
            for (list, more) in [
                (&mut whole.ignored, part.ignored),
                (&mut whole.warnings, part.warnings),
                (&mut whole.not_checked, part.not_checked),
            ] {
                more.into_iter().for_each(|text| push_new(list, text));
            }
        }
        whole.kernels.sort_by_cached_key(Assessment::rank);
        whole.answer =
            if whole.launches == 0 { "No launch was seen".into() } else { answers.join(". ") };
        whole
    }

    /// Writes a few lines for a terminal: the answer, what fails, and what is nearest to failing.
    ///
    /// # Errors
    /// Those of `out`.
    pub fn write_summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let counts = Verdict::ALL.into_iter().filter(|&verdict| self.count(verdict) > 0);
        let counts: Vec<_> =
            counts.map(|own| format!("{}: {}", own.name(), self.count(own))).collect();
        let counts =
            if counts.len() > 1 { format!(" ({})", counts.join(", ")) } else { String::new() };
        writeln!(out, "  {HEADING}{}{HEADING:#}{counts}", self.answer)?;
        for kernel in self.with(Verdict::Fails).take(FAILURES) {
            writeln!(
                out,
                "    {ERROR}fails{ERROR:#} {} ({})",
                kernel.short_name,
                kernel.caption()
            )?;
            kernel.failures().iter().try_for_each(|line| writeln!(out, "      {line}"))?;
        }
        if let more @ 1.. = self.count(Verdict::Fails).saturating_sub(FAILURES) {
            writeln!(out, "    … and {}", counted(more, "more", "more"))?;
        }
        let unknown = self.with(Verdict::Unknown).map(|kernel| {
            let forecasts = kernel.forecasts.iter().map(|own| own.violation.as_forecast().message);
            (kernel, forecasts.chain(kernel.undecided.clone()).next().unwrap_or_default())
        });
        write_grouped(out, "unknown", unknown)?;
        let rules = self.alarming().map(|kernel| {
            let rules = BTreeSet::from_iter(kernel.alarms().map(|own| own.rule.name()));
            (kernel, Vec::from_iter(rules).join(", "))
        });
        write_grouped(out, "warning", rules)?;
        let fitting = self.with(Verdict::Fits).filter_map(|own| Some((own, own.headroom?)));
        let growing = fitting.filter(|(_, own)| !own.looks_clamped() && own.multiple < FAR);
        if let Some((kernel, nearest)) =
            growing.min_by(|a, b| a.1.multiple.total_cmp(&b.1.multiple))
        {
            let (times, limit) = (nearest.times(), nearest.describe());
            writeln!(out, "    least headroom: {times} for {}, {limit}", kernel.short_name)?;
        }
        Ok(())
    }

    /// What is amiss with the options, such as a pattern that matches no kernel.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Assessment {
    /// Each rule and site in a line, then the notes. A note of a refusal has its site already.
    fn failures(&self) -> Vec<String> {
        let (mut lines, mut notes) = (Vec::new(), Vec::from_iter(&self.notes));
        let first = self.violations.first().map(|own| own.violation.device());
        for finding in Self::distinct(&self.violations) {
            let (rule, site) = (finding.violation.rule(), format!(" at {},", finding.source));
            let is_repeated = |own: &Finding| {
                Some(own.violation.device()) == first
                    && (own.violation.rule(), &own.source) == (rule, &finding.source)
            };
            if Some(finding.violation.device()) != first && self.violations.iter().any(is_repeated)
            {
                continue;
            }
            let refusal = notes.iter().position(|note| note.contains(&site));
            let line = match refusal.map(|at| notes.remove(at)) {
                Some(refusal) => format!("{rule}: {}", printable(refusal)),
                None => format!("{rule} at {}", finding.place()),
            };
            push_new(&mut lines, line);
        }
        lines.into_iter().chain(notes.into_iter().map(|note| printable(note))).collect()
    }

    fn absorb(&mut self, other: Self, has_other_launches: bool) {
        if has_other_launches {
            self.launches += other.launches;
            self.launches_with_geometry += other.launches_with_geometry;
        }
        self.verdict = match (self.verdict, other.verdict) {
            (Verdict::Fits, Verdict::Replaced) => Verdict::Replaced,
            (own, other) => own.min(other),
        };
        // An index wraps alike on every device.
        let wraps = self.violations.iter().any(|own| own.violation.rule() == Rule::IndexWidth);
        let is_new = |rule| has_other_launches || !wraps || rule != Rule::IndexWidth;
        self.violations
            .extend(other.violations.into_iter().filter(|own| is_new(own.violation.rule())));
        self.forecasts.extend(other.forecasts);
        let warnings: Vec<_> =
            other.warnings.into_iter().filter(|own| !self.warnings.contains(own)).collect();
        self.warnings.extend(warnings);
        other.undecided.into_iter().for_each(|text| push_new(&mut self.undecided, text));
        other.notes.into_iter().for_each(|text| push_new(&mut self.notes, text));
        other.sites.into_iter().for_each(|site| push_new(&mut self.sites, site));
        let both = self.headroom.into_iter().chain(other.headroom);
        self.headroom = both.min_by(|a, b| a.multiple.total_cmp(&b.multiple));
        self.smem = self.smem.max(other.smem);
    }
}
