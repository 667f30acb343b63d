//! Prints a finding when it happens, once for each kernel, rule and site.

use std::collections::HashSet;
use std::io::Write as _;

use warpfit::shown::Shown;
use warpfit_port::{Owner, help, is_echo, ported};
use warpfit_watch::wire::fault_name;

use super::subject::{Class, Subject};
use crate::output::painted;

const MAY_HAVE_WRAPPED: &str = "the newest has no PTX to check for index overflow, which is a likely \
                                cause if a tensor has 2^31 elements or more";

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
        self.has_failure |= class.status != 0;
        let (stored, reports) = (subject.kernel.name(), subject.reports(words));
        let refusal = format!("the launch was refused with {error}");
        let mut findings = Vec::new();
        let mut show = |finding: Shown| {
            let (kernel, sites) = (Some(subject.name.short.as_str()), Vec::from_iter(site));
            findings.extend(painted(&Shown { kernel, sites, ..finding }));
        };
        if class.is_unexplained() {
            let (is_new, cause) = if fault_name(class.status).is_some() {
                (self.is_new("", error, None), "this kernel or an earlier one has faulted")
            } else {
                (self.is_new(stored, error, site), "no launch rule explains that")
            };
            if is_new {
                let details = vec![("note", Some(cause))];
                show(Shown { message: &refusal, details, ..Shown::default() });
            }
        }
        for (place, report) in reports.iter().enumerate() {
            let is_ported = subject.may_be_ported(place, report)
                && site.and_then(ported::choice_for_launch).is_some();
            for violation in report.violations() {
                let rule = violation.rule();
                if is_ported && ported::follows_from_warps(rule) {
                    continue;
                }
                self.has_failure = true;
                if !is_echo(rule, |other| report.breaks(other))
                    && self.is_new(stored, rule.name(), site)
                {
                    let help = help(violation, subject.owner, subject.is_triton());
                    let was_refused = place == 0 && class.status != 0;
                    let details = vec![
                        ("help", Some(&*help)),
                        ("note", violation.note()),
                        ("note", was_refused.then_some(&*refusal)),
                    ];
                    show(Shown { details, ..violation.shown() });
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
        print(&findings);
    }

    /// `latest` are the kernels that were launched before the call at `site` returned `error`.
    pub fn announce_fault(&mut self, error: &str, site: Option<&str>, latest: &[&Subject]) {
        self.has_failure = true;
        let names = Vec::from_iter(latest.iter().map(|own| own.name.short.as_str())).join(", ");
        if !self.is_new(&names, error, site) {
            return;
        }
        let unread = latest.first().is_some_and(|own| own.reading.is_none());
        let latest = format!("the last to be launched, newest first: {names}");
        let details = vec![
            ("note", Some(&*latest)),
            ("note", unread.then_some(MAY_HAVE_WRAPPED)),
            ("help", Some("with CUDA_LAUNCH_BLOCKING=1, the error comes at the launch itself")),
        ];
        let (message, sites) = (&format!("a kernel faulted with {error}"), Vec::from_iter(site));
        print(&painted(&Shown { message, sites, details, ..Shown::default() }));
    }
}

/// One write keeps them apart from the program's own lines. If that fails, the status still tells.
fn print(lines: &[String]) {
    let mut stderr =
        anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&std::io::stderr()));
    _ = lines
        .iter()
        .try_for_each(|line| writeln!(stderr, "{line}"))
        .and_then(|()| std::io::stderr().write_all(&stderr.into_inner()));
}
