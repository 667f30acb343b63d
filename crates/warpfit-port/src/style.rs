//! The colours of a report in a terminal. The writer strips them where they are not wanted.

use anstyle::{AnsiColor, Style};
use warpfit_core::shown::{Part, Severity, Shown};

/// What fails.
pub const ERROR: Style = AnsiColor::Red.on_default().bold();
/// What may be wrong.
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
/// What fits.
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
/// Names and titles.
pub const HEADING: Style = Style::new().bold();

/// The label of a detail, such as `help`.
pub const LABEL: Style = AnsiColor::Cyan.on_default().bold();

/// The lines of a finding, in these colours.
pub fn painted(finding: &Shown) -> Vec<String> {
    finding.lines(|part, text| {
        let style = match part {
            Part::Head(Severity::Error) => ERROR,
            Part::Head(Severity::Warning | Severity::Forecast) => WARNING,
            Part::Kernel => HEADING,
            Part::Label => LABEL,
        };
        format!("{style}{text}{style:#}")
    })
}
