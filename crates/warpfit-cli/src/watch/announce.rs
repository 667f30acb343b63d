//! Prints a finding when it happens, once for each kernel, rule and site.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::io::Write as _;

use warpfit::reading::Place;
use warpfit::{Rule, Violation};
use warpfit_port::{Owner, printable};

use super::subject::{Class, Subject};
use crate::output::{ERROR, HEADING, WARNING};

/// A fault in a kernel fails every later launch with one of these, on both vendors.
const LASTING_ERRORS: [u64; 9] = [700, 702, 710, 714, 715, 716, 717, 718, 719];

#[derive(Default)]
pub struct Announcer {
    /// The kernel, the rule or error, and the site.
    said: HashSet<(String, String, Option<String>)>,
    has_failure: bool,
}

impl Announcer {
    pub fn has_failure(&self) -> bool {
        self.has_failure
    }

    fn is_new(&mut self, kernel: &str, what: &str, site: Option<&str>) -> bool {
        self.said.insert((kernel.to_owned(), what.to_owned(), site.map(str::to_owned)))
    }

    /// `error` is the vendor's name for a refusal.
    pub fn announce(
        &mut self,
        subject: &Subject,
        words: &[u64],
        class: &Class,
        site: Option<&str>,
        error: &str,
    ) {
        let has_warnings = subject.owner == Owner::Yours && subject.reading.is_some();
        if !class.fails() && !has_warnings {
            return;
        }
        self.has_failure |= class.fails();
        let (stored, reports) = (subject.kernel.name(), subject.reports(words));
        let mut page = Page { text: String::new(), kernel: &subject.name.short, site };
        if class.is_unexplained() {
            let is_lasting = LASTING_ERRORS.contains(&class.status);
            if if is_lasting {
                self.is_new("", error, None)
            } else {
                self.is_new(stored, error, site)
            } {
                page.head(
                    format_args!("{ERROR}error{ERROR:#}"),
                    &format!("the launch was refused with {error}"),
                    None,
                );
                let cause = if is_lasting {
                    "an earlier kernel has faulted"
                } else {
                    "no launch rule explains that"
                };
                page.line("note", cause);
            }
        }
        for (place, report) in reports.iter().enumerate() {
            let is_echo = |violation: &&Violation| match violation.rule() {
                Rule::LaunchBounds | Rule::BlockDim | Rule::Registers => {
                    report.breaks(Rule::ThreadsPerBlock)
                }
                Rule::ThreadsPerLaunch => report.breaks(Rule::ThreadsPerAxis),
                _ => false,
            };
            for violation in report.violations().iter().filter(|own| !is_echo(own)) {
                let rule = violation.rule();
                if self.is_new(stored, rule.name(), site) {
                    page.head(
                        format_args!("{ERROR}error[{rule}]{ERROR:#}"),
                        violation.message(),
                        violation.place(),
                    );
                    page.line("help", violation.help());
                    violation.note().iter().for_each(|note| page.line("note", note));
                    if place == 0 && class.status != 0 {
                        page.line("note", &format!("the launch was refused with {error}"));
                    }
                }
            }
            // Those with a cure come from the kernel's code. The rest are guesses, or forecasts.
            for warning in report.warnings().iter().filter(|_| has_warnings) {
                let (rule, line) = (warning.rule, warning.place().map(ToString::to_string));
                if let Some(help) = warning.help()
                    && self.is_new(stored, &format!("a warning of {rule}"), line.as_deref())
                {
                    page.head(
                        format_args!("{WARNING}warning[{rule}]{WARNING:#}"),
                        &warning.message,
                        warning.place(),
                    );
                    page.line("help", help);
                }
            }
        }
        // One write keeps it apart from the program's own lines. If that fails, the status still tells.
        let mut stderr =
            anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&std::io::stderr()));
        _ = stderr
            .write_all(page.text.as_bytes())
            .and_then(|()| std::io::stderr().write_all(&stderr.into_inner()));
    }
}

struct Page<'a> {
    text: String,
    kernel: &'a str,
    site: Option<&'a str>,
}

impl Page<'_> {
    fn head(&mut self, label: std::fmt::Arguments, message: &str, code: Option<&Place>) {
        _ = writeln!(
            self.text,
            "{label}: {HEADING}{}{HEADING:#}: {}",
            self.kernel,
            printable(message)
        );
        if let Some(site) = self.site {
            _ = writeln!(self.text, "  at {}", printable(site));
        }
        if let Some(place) = code {
            _ = writeln!(self.text, "  --> {}", printable(&place.to_string()));
            place
                .text
                .iter()
                .for_each(|line| _ = writeln!(self.text, "   | {}", printable(line.trim())));
        }
    }

    fn line(&mut self, label: &str, text: &str) {
        _ = writeln!(self.text, "  {label}: {}", printable(text));
    }
}
