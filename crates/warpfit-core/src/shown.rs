//! The one look of a finding, in every command, error and log.

use std::fmt;

use crate::reading::Place;
use crate::{Violation, Warning};

/// How sure and how grave a finding is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Severity {
    /// The launch fails.
    #[default]
    Error,
    /// It may be wrong.
    Warning,
    /// It fails if another compiler chooses as this one did.
    Forecast,
}

/// The parts of a finding that a terminal sets off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Such as `error[grid-dim]`.
    Head(Severity),
    /// The kernel's name.
    Kernel,
    /// What starts a further line, such as `help`.
    Label,
}

/// A finding, as a compiler would show it. Its texts may come from any file.
///
/// ```text
/// error[index-width]: softmax: variant `wide`: the message
///   at model.py:88
///   --> softmax.cu:130
///    | out[row] = in[row * pitch];
///   help: the cure
/// ```
#[derive(Clone, Debug, Default)]
pub struct Shown<'a> {
    /// Its first word.
    pub severity: Severity,
    /// The rule's name, if one explains it.
    pub rule: Option<&'a str>,
    /// For a finding that has no heading to name its kernel.
    pub kernel: Option<&'a str>,
    /// The variant, if there was a choice.
    pub variant: Option<&'a str>,
    /// The finding in a sentence.
    pub message: &'a str,
    /// The calls that made the launch.
    pub sites: Vec<&'a str>,
    /// The line of the kernel.
    pub place: Option<&'a Place>,
    /// The further lines, each with its label. One with no text is left out.
    pub details: Vec<(&'static str, Option<&'a str>)>,
}

impl Shown<'_> {
    /// Its lines, with each part as `paint` gives it.
    pub fn lines(&self, paint: fn(Part, &str) -> String) -> Vec<String> {
        let word = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Forecast => "forecast",
        };
        let rule = self.rule.map(|rule| format!("[{}]", printable(rule))).unwrap_or_default();
        let mut head = vec![paint(Part::Head(self.severity), &format!("{word}{rule}"))];
        head.extend(self.kernel.map(|name| paint(Part::Kernel, &printable(name))));
        head.extend(self.variant.map(|name| format!("variant `{}`", printable(name))));
        head.push(printable(self.message));

        let mut lines = vec![head.join(": ")];
        let mut add = |indent: &str, label: &str, colon: &str, text: &str| {
            lines.push(format!("{indent}{}{colon} {}", paint(Part::Label, label), printable(text)));
        };
        self.sites.iter().for_each(|site| add("  ", "at", "", site));
        if let Some(place) = self.place {
            add("  ", "-->", "", &place.to_string());
            place.text.iter().for_each(|text| add("   ", "|", "", &text.trim().replace('\t', " ")));
        }
        for (label, text) in &self.details {
            text.iter().for_each(|text| add("  ", label, ":", text));
        }
        lines
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines(|_, text| text.to_owned()).join("\n"))
    }
}

impl Violation {
    /// Its look, to which a caller can add the kernel and the site.
    #[doc(hidden)]
    pub fn shown(&self) -> Shown<'_> {
        Shown {
            rule: Some(self.rule.name()),
            variant: self.variant(),
            message: &self.message,
            place: self.place(),
            details: vec![("help", Some(&self.help)), ("note", self.note())],
            ..Shown::default()
        }
    }
}

impl Warning {
    /// Its look, to which a caller can add the kernel and the site.
    #[doc(hidden)]
    pub fn shown(&self) -> Shown<'_> {
        Shown {
            severity: Severity::Warning,
            rule: Some(self.rule.name()),
            message: &self.message,
            place: self.place(),
            details: vec![("help", self.help())],
            ..Shown::default()
        }
    }
}

/// `text` with nothing in it that a terminal would obey or that would reorder a line.
pub fn printable(text: &str) -> String {
    let is_special =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_special(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rule;

    fn place(file: &str, text: &str) -> Place {
        Place { file: file.into(), line: 130, text: Some(text.into()) }
    }

    #[test]
    fn each_part_has_its_line() {
        let place = place("softmax.cu", "\tint at =\trow * pitch; ");
        let shown = Shown {
            rule: Some("index-width"),
            kernel: Some("softmax"),
            variant: Some("wide"),
            message: "it wraps",
            sites: vec!["model.py:88", "model.py:90"],
            place: Some(&place),
            details: vec![("help", Some("widen it")), ("note", None)],
            ..Shown::default()
        };
        let expected = "\
error[index-width]: softmax: variant `wide`: it wraps
  at model.py:88
  at model.py:90
  --> softmax.cu:130
   | int at = row * pitch;
  help: widen it";
        assert_eq!(shown.to_string(), expected);
        assert_eq!(Shown { message: "refused", ..Shown::default() }.to_string(), "error: refused");
    }

    #[test]
    fn a_source_file_cannot_steer_the_terminal_of_whoever_prints_an_error() {
        let place = place("a\nerror: b", "\u{1b}[2J");
        let warning = Warning::new(Rule::Lanes, "m".into()).with_help("h".into(), Some(&place));
        assert_eq!(
            warning.to_string(),
            "warning[lanes]: m\n  --> a\\nerror: b:130\n   | \\u{1b}[2J\n  help: h"
        );
    }
}
