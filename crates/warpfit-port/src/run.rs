//! The report of a watched program, which is judged on several devices at once.

use std::collections::HashMap;
use std::io::{self, Write};

use warpfit_core::Rule;

use crate::assessment::{Assessment, Verdict};
use crate::judge::push_new;
use crate::names::printable;
use crate::report::{Report, counted};
use crate::style::{ERROR, HEADING, WARNING};

/// How many failing kernels a summary lists, and how many undecided ones.
const FAILURES: usize = 10;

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
            let mut lines = Vec::new();
            for finding in Assessment::distinct(&kernel.violations) {
                push_new(
                    &mut lines,
                    format!("{} at {}", finding.violation.rule(), finding.place()),
                );
            }
            lines.iter().try_for_each(|line| writeln!(out, "      {line}"))?;
            kernel
                .notes
                .iter()
                .chain(&kernel.undecided)
                .try_for_each(|note| writeln!(out, "      {}", printable(note)))?;
        }
        if let more @ 1.. = self.count(Verdict::Fails).saturating_sub(FAILURES) {
            writeln!(out, "    … and {}", counted(more, "more", "more"))?;
        }
        for kernel in self.with(Verdict::Unknown).take(FAILURES) {
            let forecasts = kernel.forecasts.iter().map(|own| own.violation.as_forecast().message);
            let reason = forecasts.chain(kernel.undecided.clone()).next().unwrap_or_default();
            writeln!(
                out,
                "    {WARNING}unknown{WARNING:#} {}: {}",
                kernel.short_name,
                printable(&reason)
            )?;
        }
        let fitting = self.with(Verdict::Fits).filter_map(|own| Some((own, own.headroom?)));
        let growing = fitting.filter(|(_, nearest)| !nearest.looks_clamped());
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
