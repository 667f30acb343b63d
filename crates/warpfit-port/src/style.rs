//! The colours of a report in a terminal. The writer strips them where they are not wanted.

use anstyle::{AnsiColor, Style};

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
