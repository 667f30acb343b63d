//! The report as one self-contained page. It has no script, and every text from a file is escaped.

use std::fmt;
use std::io::{self, Write};

use warpfit_core::reading::Place;

use crate::assessment::{Assessment, Finding, Verdict};
use crate::names::printable;
use crate::report::{Report, counted};

/// A headroom bar is logarithmic, and empty from 10^`DECADES` times the size.
const DECADES: f64 = 6.0;

struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(self.0).chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            '\'' => f.write_str("&#39;"),
            c => fmt::Write::write_char(f, c),
        })
    }
}

impl Report {
    /// Writes the report as one self-contained web page.
    ///
    /// # Errors
    /// Those of `out`.
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        page(out, self)
    }
}

fn page(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let (answer, outcome, style) =
        (Text(&report.answer), report.outcome().name(), include_str!("report.css"));
    writeln!(
        out,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{answer}</title>
<style>{style}</style>
<main>
<p class="brand">warpfit port</p>
<h1 class="{outcome}">{answer}</h1>
<nav>"#
    )?;
    for verdict in Verdict::ALL {
        let (name, count) = (verdict.name(), report.count(verdict));
        match count {
            0 => writeln!(out, "<a><b>0</b> {name}</a>")?,
            _ => writeln!(out, r##"<a class="{name}" href="#{name}"><b>{count}</b> {name}</a>"##)?,
        }
    }
    writeln!(out, "</nav>")?;
    report.warnings.iter().try_for_each(|warning| {
        writeln!(out, r#"<p class="card unknown">Warning: {}</p>"#, Text(warning))
    })?;
    for verdict in Verdict::ALL.into_iter().filter(|&verdict| report.count(verdict) > 0) {
        section(out, report, verdict)?;
    }
    let last = [("Coverage", report.coverage()), ("Not checked", report.not_checked.clone())];
    for (title, lines) in report.unreached().chain(last) {
        writeln!(out, "<h2>{title}</h2><ul>")?;
        lines.iter().try_for_each(|line| writeln!(out, "<li>{}</li>", Text(line)))?;
        writeln!(out, "</ul>")?;
    }
    writeln!(out, "</main>\n</html>")
}

fn section(out: &mut dyn Write, report: &Report, verdict: Verdict) -> io::Result<()> {
    let (name, kernels) = (verdict.name(), counted(report.count(verdict), "kernel", "kernels"));
    let about = match verdict {
        Verdict::Fails => "each breaks a launch limit of the target".to_owned(),
        Verdict::Unknown => "the input does not settle these".to_owned(),
        Verdict::Fits => "the figure is the headroom: the multiple of this size at which the nearest limit is reached. \
                          A full bar is at its limit, and each mark back is ten times more room"
            .to_owned(),
        Verdict::Replaced => report.about_replaced(),
    };
    writeln!(
        out,
        r#"<section id="{name}" class="{name}"><h2><span>{name}</span> {kernels}</h2><p class="about">{about}.</p>"#
    )?;
    report.with(verdict).try_for_each(|kernel| card(out, kernel, report.smem_limit))?;
    writeln!(out, "</section>")
}

fn card(out: &mut dyn Write, kernel: &Assessment, smem_limit: u64) -> io::Result<()> {
    let (short, full) = (Text(&kernel.short_name), Text(&kernel.readable_name));
    let (caption, margin) = (kernel.caption(), kernel.margin(smem_limit));
    writeln!(out, r#"<article class="card"><div class="head"><div class="who">"#)?;
    writeln!(
        out,
        "<details><summary><code>{short}</code> <small>{caption}</small></summary><pre>{full}</pre></details>"
    )?;
    // A kernel that fails for another reason has no use for the room in its grid.
    let nearest = kernel
        .headroom
        .filter(|nearest| kernel.verdict != Verdict::Fails || nearest.multiple < 1.0);
    if kernel.verdict != Verdict::Fails && !margin.is_empty() {
        writeln!(out, "<small>{margin}</small>")?;
    }
    writeln!(out, "</div>")?;
    if let Some(nearest) = nearest {
        let filled = (1.0 - nearest.multiple.log10() / DECADES).clamp(0.01, 1.0) * 100.0;
        let tone = match nearest.multiple {
            ..1.0 if kernel.verdict == Verdict::Fails => "fails",
            _ if kernel.verdict == Verdict::Unknown => "unknown",
            ..2.0 if !nearest.looks_clamped() => "unknown",
            _ => "fits",
        };
        let times = nearest.times();
        writeln!(
            out,
            r#"<div class="headroom {tone}"><b>{times}</b><div class="bar" role="img" aria-label="headroom {times}"><i style="width:{filled:.1}%"></i></div></div>"#
        )?;
    }
    writeln!(out, "</div>")?;
    for (findings, weight) in
        [(&kernel.violations, Verdict::Fails), (&kernel.forecasts, Verdict::Unknown)]
    {
        for same in Assessment::merged(findings) {
            let places = Vec::from_iter(same.iter().map(|own| own.place()));
            finding(out, same[0], &places.join(", "), weight)?;
        }
    }
    for warning in kernel.alarms() {
        let (rule, message) = (warning.rule, Text(&warning.message));
        writeln!(out, r#"<p><mark class="unknown">warning: {rule}</mark> {message}</p><dl>"#)?;
        source(out, warning.place())?;
        writeln!(out, "<dt>Repair</dt><dd>{}</dd></dl>", Text(warning.help().unwrap_or_default()))?;
    }
    let condition = kernel.condition();
    let sites =
        (!kernel.sites.is_empty()).then(|| format!("Launched at {}", kernel.sites.join(", ")));
    let reasons = kernel
        .undecided
        .iter()
        .filter(|_| kernel.verdict == Verdict::Unknown && kernel.forecasts.is_empty());
    reasons
        .chain(&kernel.notes)
        .chain(&condition)
        .chain(&sites)
        .try_for_each(|line| writeln!(out, r#"<p class="about">{}.</p>"#, Text(line)))?;
    writeln!(out, "</article>")
}

fn source(out: &mut dyn Write, place: Option<&Place>) -> io::Result<()> {
    let Some(place) = place else { return Ok(()) };
    let text = Text(place.text.as_deref().unwrap_or_default().trim());
    writeln!(out, "<dt>Line</dt><dd>{} <code>{text}</code></dd>", Text(&place.to_string()))
}

fn finding(out: &mut dyn Write, finding: &Finding, place: &str, weight: Verdict) -> io::Result<()> {
    let (violation, is_certain) = (&finding.violation, weight == Verdict::Fails);
    let (rule, label) = (violation.rule(), if is_certain { "" } else { "forecast: " });
    writeln!(
        out,
        r#"<p><mark class="{}">{label}{rule}</mark> {}</p><dl>"#,
        weight.name(),
        Text(violation.message())
    )?;
    source(out, violation.place())?;
    let rows = [
        (if is_certain { "Repair" } else { "Next" }, Some(finding.repair.as_str())),
        ("Needs", is_certain.then(|| finding.needs())),
        ("Note", violation.note()),
        ("Seen in", Some(place)),
    ];
    for (title, text) in rows {
        text.into_iter()
            .try_for_each(|text| writeln!(out, "<dt>{title}</dt><dd>{}</dd>", Text(text)))?;
    }
    writeln!(out, "</dl>")
}
