//! The report for a terminal.

use std::io::{self, Write};

use anstyle::Style;
use warpfit_core::shown::{Severity, Shown};

use crate::assessment::{Assessment, Finding, Verdict};
use crate::names::printable;
use crate::report::{Report, counted};
use crate::style::{ERROR, GOOD, HEADING, WARNING, painted};

const DIM: Style = Style::new().dimmed();

/// How many kernels each section lists without `--all`.
const FAILURES: usize = 20;
const NAMES: usize = 5;
const NEAREST: usize = 8;
const UNREACHED: usize = 25;

fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Fails => ERROR,
        Verdict::Unknown => WARNING,
        Verdict::Fits => GOOD,
        Verdict::Replaced => HEADING,
    }
}

impl Report {
    /// Writes the report for a terminal, in colour. Long lists are cut short, unless `all` are wanted.
    ///
    /// # Errors
    /// Those of `out`.
    pub fn write_text(&self, out: &mut dyn Write, all: bool) -> io::Result<()> {
        let mut page = Page { out, report: self, all };
        page.answer()?;
        page.findings()?;
        page.undecided()?;
        page.fitting()?;
        page.conditions()?;
        page.replaced()?;
        page.unreached()?;
        page.list("Coverage", &self.coverage())?;
        page.list("Not checked", &self.not_checked)
    }
}

struct Page<'a> {
    out: &'a mut dyn Write,
    report: &'a Report,
    all: bool,
}

impl Page<'_> {
    fn answer(&mut self) -> io::Result<()> {
        let (report, style) = (self.report, style(self.report.outcome()));
        writeln!(self.out, "{style}{}{style:#}", report.answer)?;
        if !report.kernels.is_empty() {
            let counts = Verdict::ALL
                .map(|verdict| format!("{}: {}", verdict.name(), report.count(verdict)));
            writeln!(self.out, "  {}", counts.join("   "))?;
        }
        report
            .warnings
            .iter()
            .try_for_each(|warning| writeln!(self.out, "{WARNING}warning{WARNING:#}: {warning}"))
    }

    fn findings(&mut self) -> io::Result<()> {
        let kernels = self.report.kernels.iter().filter(|k| {
            !k.violations.is_empty() || !k.forecasts.is_empty() || k.alarms().next().is_some()
        });
        let mut groups: Vec<(&Assessment, usize)> = Vec::new();
        for kernel in kernels {
            match groups
                .iter_mut()
                .take(FAILURES)
                .find(|(first, _)| !self.all && first.only_warns_as(kernel))
            {
                Some((_, others)) => *others += 1,
                None => groups.push((kernel, 0)),
            }
        }
        self.some_of(groups.iter(), FAILURES, |page, &(kernel, others)| {
            let (verdict, style) = (kernel.verdict.name(), style(kernel.verdict));
            writeln!(
                page.out,
                "\n{style}{verdict}{style:#} {HEADING}{}{HEADING:#} ({})",
                kernel.short_name,
                kernel.caption()
            )?;
            for (findings, severity) in
                [(&kernel.violations, Severity::Error), (&kernel.forecasts, Severity::Forecast)]
            {
                for same in Assessment::merged(findings) {
                    page.finding(&same, severity)?;
                }
            }
            kernel.alarms().try_for_each(|warning| page.show(&warning.shown()))?;
            if others > 0 {
                let others = counted(others, "more instance", "more instances");
                writeln!(page.out, "  note: the same holds for {others} of this template")?;
            }
            kernel
                .notes
                .iter()
                .try_for_each(|note| writeln!(page.out, "  note: {}", printable(note)))
        })
    }

    fn finding(&mut self, same: &[&Finding], severity: Severity) -> io::Result<()> {
        let places = |is_site: bool| {
            let found = same.iter().filter(|own| own.site.is_some() == is_site);
            Vec::from_iter(found.map(|own| own.place()))
        };
        let (finding, sites, files) = (same[0], places(true), places(false));
        let mut details = vec![
            ("help", Some(finding.repair.as_str())),
            ("needs", (severity == Severity::Error).then(|| finding.needs())),
            ("note", finding.violation.note()),
        ];
        details.extend(files.iter().map(|file| ("seen in", Some(file.as_str()))));
        let sites = sites.iter().map(String::as_str).collect();
        self.show(&Shown { severity, sites, details, ..finding.violation.shown() })
    }

    fn show(&mut self, finding: &Shown) -> io::Result<()> {
        painted(finding).iter().try_for_each(|line| writeln!(self.out, "  {line}"))
    }

    /// Kernels that are unknown for the same reason are listed together.
    fn undecided(&mut self) -> io::Result<()> {
        let kernels =
            self.report.with(Verdict::Unknown).filter(|kernel| kernel.forecasts.is_empty());
        let mut groups: Vec<(&[String], Vec<&Assessment>)> = Vec::new();
        for kernel in kernels {
            match groups.iter_mut().find(|(reasons, _)| *reasons == kernel.undecided) {
                Some((_, group)) => group.push(kernel),
                None => groups.push((&kernel.undecided, vec![kernel])),
            }
        }
        for (reasons, group) in groups {
            self.heading(Verdict::Unknown, group.len(), &printable(&reasons.join("; ")))?;
            self.some_of(group.into_iter(), NAMES, Self::name)?;
        }
        Ok(())
    }

    fn fitting(&mut self) -> io::Result<()> {
        let kernels = self.report.with(Verdict::Fits);
        let has_headroom = kernels.clone().any(|kernel| kernel.headroom.is_some());
        let about = if has_headroom {
            "by headroom, the multiple of this size at which the nearest limit is reached"
        } else {
            "within every limit that could be checked"
        };
        self.heading(Verdict::Fits, kernels.clone().count(), about)?;
        self.some_of(kernels, NEAREST, |page, kernel| {
            let times = kernel.headroom.map(|nearest| nearest.times()).unwrap_or_default();
            let width = if has_headroom { 12 } else { 0 };
            writeln!(
                page.out,
                "{HEADING}{times:>width$}{HEADING:#}  {} {DIM}({}){DIM:#}",
                kernel.short_name,
                kernel.caption()
            )?;
            let mut details = kernel
                .notes
                .iter()
                .cloned()
                .chain([kernel.margin(page.report.smem_limit)])
                .filter(|line| !line.is_empty());
            details.try_for_each(|line| {
                writeln!(page.out, "{:width$}    {DIM}{}{DIM:#}", "", printable(&line))
            })
        })
    }

    /// The sizes at which an index would wrap, where no launch has decided that.
    fn conditions(&mut self) -> io::Result<()> {
        let kernels = self.report.kernels.iter().filter(|kernel| kernel.condition().is_some());
        let count = kernels.clone().count();
        if count == 0 {
            return Ok(());
        }
        writeln!(
            self.out,
            "\n{HEADING}32-bit indices{HEADING:#} in {}: launch records with arguments, or `warpfit check --args`, tell whether they wrap",
            counted(count, "kernel", "kernels")
        )?;
        self.some_of(kernels, NAMES, |page, kernel| {
            let condition = kernel.condition().unwrap_or_default();
            writeln!(page.out, "  {}: {DIM}{condition}{DIM:#}", kernel.short_name)
        })
    }

    fn replaced(&mut self) -> io::Result<()> {
        self.heading(
            Verdict::Replaced,
            self.report.count(Verdict::Replaced),
            &self.report.about_replaced(),
        )?;
        let all = self.all;
        self.report.with(Verdict::Replaced).filter(|_| all).try_for_each(|kernel| self.name(kernel))
    }

    fn unreached(&mut self) -> io::Result<()> {
        for (title, lines) in self.report.unreached() {
            self.list(title, &[])?;
            self.some_of(lines.iter(), UNREACHED, |page, line| writeln!(page.out, "  {line}"))?;
        }
        Ok(())
    }

    fn heading(&mut self, verdict: Verdict, kernels: usize, about: &str) -> io::Result<()> {
        if kernels == 0 {
            return Ok(());
        }
        let style = style(verdict);
        writeln!(
            self.out,
            "\n{style}{}{style:#} {}: {about}",
            verdict.name(),
            counted(kernels, "kernel", "kernels")
        )
    }

    fn name(&mut self, kernel: &Assessment) -> io::Result<()> {
        writeln!(self.out, "  {} {DIM}({}){DIM:#}", kernel.short_name, kernel.caption())
    }

    fn some_of<'k, T: 'k>(
        &mut self,
        mut items: impl Iterator<Item = &'k T>,
        most: usize,
        mut show: impl FnMut(&mut Self, &T) -> io::Result<()>,
    ) -> io::Result<()> {
        let most = if self.all { usize::MAX } else { most };
        items.by_ref().take(most).try_for_each(|item| show(self, item))?;
        match items.count() {
            0 => Ok(()),
            rest => {
                writeln!(self.out, "  … and {} (--all lists them)", counted(rest, "more", "more"))
            }
        }
    }

    fn list(&mut self, title: &str, lines: &[String]) -> io::Result<()> {
        writeln!(self.out, "\n{HEADING}{title}{HEADING:#}")?;
        lines.iter().try_for_each(|line| writeln!(self.out, "  {line}"))
    }
}
