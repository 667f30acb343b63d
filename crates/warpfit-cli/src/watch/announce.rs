//! Prints a finding when it happens, once for each kernel, rule and site.

use std::collections::HashSet;
use std::io::Write as _;

use warpfit::shown::Shown;
use warpfit_port::{Owner, is_echo};

use super::subject::{Class, Subject};
use crate::output::painted;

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
        let refusal = format!("the launch was refused with {error}");
        let mut findings = Vec::new();
        let mut show = |finding: Shown| {
            let (kernel, sites) = (Some(subject.name.short.as_str()), Vec::from_iter(site));
            findings.extend(painted(&Shown { kernel, sites, ..finding }));
        };
        if class.is_unexplained() {
            let (is_new, cause) = if LASTING_ERRORS.contains(&class.status) {
                (self.is_new("", error, None), "an earlier kernel has faulted")
            } else {
                (self.is_new(stored, error, site), "no launch rule explains that")
            };
            if is_new {
                let details = vec![("note", Some(cause))];
                show(Shown { message: &refusal, details, ..Shown::default() });
            }
        }
        for (place, report) in reports.iter().enumerate() {
            for violation in report.violations() {
                let rule = violation.rule();
                if !is_echo(rule, |other| report.breaks(other))
                    && self.is_new(stored, rule.name(), site)
                {
                    let mut finding = violation.shown();
                    let was_refused = place == 0 && class.status != 0;
                    finding.details.push(("note", was_refused.then_some(&refusal)));
                    show(finding);
                }
            }
            // Those with a cure come from the kernel's code. The rest are guesses, or forecasts.
            for warning in report.warnings().iter().filter(|_| has_warnings) {
                let (rule, line) = (warning.rule, warning.place().map(ToString::to_string));
                if warning.help().is_some()
                    && self.is_new(stored, &format!("a warning of {rule}"), line.as_deref())
                {
                    show(warning.shown());
                }
            }
        }
        // One write keeps it apart from the program's own lines. If that fails, the status still tells.
        let mut stderr =
            anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&std::io::stderr()));
        _ = findings
            .iter()
            .try_for_each(|line| writeln!(stderr, "{line}"))
            .and_then(|()| std::io::stderr().write_all(&stderr.into_inner()));
    }
}
