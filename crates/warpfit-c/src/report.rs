//! Reports, as C reads them.

use std::ffi::CString;
use std::fmt::Display;
use std::ptr;

use warpfit_core::{Plan, Report, Rule, RuleSet, Violation, Warning};

use crate::abi::{self, Text};
use crate::boundary;

/// A report that is being written. The findings point into the strings.
#[derive(Default)]
pub struct Draft {
    /// The kernel and the call site.
    subject: Option<String>,
    may_launch: bool,
    lines: Vec<String>,
    findings: Vec<abi::Finding>,
    strings: Vec<CString>,
}

/// C gets a pointer to the first field. Moving the rest here moves none of its heap.
#[repr(C)]
struct Published {
    head: abi::Report,
    _pointers: Vec<*const abi::Finding>,
    _draft: Draft,
}

impl Draft {
    /// Heads the text with a launch, which counts as refused until [`may_launch`](Self::may_launch).
    pub fn subject(&mut self, kernel: &str, site: &impl Display) {
        self.subject = Some(format!("`{kernel}` at {site}"));
    }

    pub fn may_launch(&mut self) {
        self.may_launch = true;
    }

    pub fn line(&mut self, line: impl Display) {
        self.lines.push(line.to_string());
    }

    pub fn report(&mut self, report: &Report) {
        if !report.violations().is_empty() || report.undecided().is_some() {
            self.line(report);
        }
        report.violations().iter().for_each(|violation| self.violation(violation));
        self.doubts(&report.warnings(), report.unchecked());
    }

    pub fn plan<Stage>(&mut self, plan: &Plan<Stage>) {
        plan.passed_over().iter().for_each(|variant| self.line(variant));
        for adjustment in plan.adjustments() {
            self.line(&adjustment);
            self.note("adjustment", adjustment.rule, &adjustment.change.to_string());
        }
        self.doubts(&plan.warnings(), plan.unchecked());
    }

    fn doubts(&mut self, warnings: &[Warning], unchecked: RuleSet) {
        for warning in warnings {
            self.line(warning);
            self.note("warning", warning.rule, &warning.message);
        }
        if !unchecked.is_empty() {
            self.line(format_args!("unchecked, for want of facts: {unchecked}"));
        }
        unchecked.iter().for_each(|rule| self.note("unchecked", rule, ""));
    }

    fn violation(&mut self, violation: &Violation) {
        let saturated = |number| u64::try_from(number).unwrap_or(u64::MAX);
        let finding = abi::Finding {
            help: self.keep(violation.help()),
            device: self.keep(violation.device()),
            requested: saturated(violation.requested()),
            limit: saturated(violation.limit()),
            ..self.finding("violation", violation.rule(), violation.message())
        };
        self.findings.push(finding);
    }

    fn note(&mut self, kind: &str, rule: Rule, message: &str) {
        let finding = self.finding(kind, rule, message);
        self.findings.push(finding);
    }

    fn finding(&mut self, kind: &str, rule: Rule, message: &str) -> abi::Finding {
        abi::Finding {
            size: size_of::<abi::Finding>(),
            kind: self.keep(kind),
            rule: self.keep(rule.name()),
            message: self.keep(message),
            help: c"".as_ptr(),
            device: c"".as_ptr(),
            requested: 0,
            limit: 0,
        }
    }

    fn keep(&mut self, text: &str) -> Text {
        // A device file can put a NUL into a name.
        self.strings.push(CString::new(text.replace('\0', " ")).unwrap_or_default());
        self.strings[self.strings.len() - 1].as_ptr()
    }

    /// The report for the caller to free, or null if there is nothing in it.
    pub fn publish(mut self) -> *mut abi::Report {
        if self.lines.is_empty() {
            return ptr::null_mut();
        }
        if let Some(subject) = self.subject.take() {
            let verb = if self.may_launch { "" } else { "cannot launch " };
            self.lines.insert(0, format!("{verb}{subject}"));
        }
        let text = self.keep(&self.lines.join("\n"));
        let pointers: Vec<_> = self.findings.iter().map(ptr::from_ref).collect();
        let (size, count, findings) = (size_of::<abi::Report>(), pointers.len(), pointers.as_ptr());
        let head = abi::Report { size, text, count, findings };
        Box::into_raw(Box::new(Published { head, _pointers: pointers, _draft: self })).cast()
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_report_free(report: *mut abi::Report) {
    // SAFETY: every report is the head of a `Published`.
    unsafe { boundary::free(report.cast::<Published>()) }
}
