//! A finding as text, in the look that it has everywhere.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpfit_core::Rule;
use warpfit_core::reading::Place;
use warpfit_core::shown::{Severity, Shown};

/// `parts` has the finding's JSON keys, and may have `kernel` and `site`.
#[pyfunction]
pub fn show(is_error: bool, parts: &Bound<'_, PyDict>) -> PyResult<String> {
    let part = |key: &str| PyResult::Ok(parts.get_item(key)?.filter(|own| !own.is_none()));
    // A path need not be UTF-8.
    let text = |key| PyResult::Ok(part(key)?.map(|own| own.to_string()));
    let line = part("line")?.map(|line| line.extract()).transpose()?;
    let source = text("source_line")?;
    let place = text("file")?.zip(line).map(|(file, line)| Place { file, line, text: source });
    Ok(Shown {
        severity: if is_error { Severity::Error } else { Severity::Warning },
        rule: text("rule")?.as_deref(),
        kernel: text("kernel")?.as_deref(),
        variant: text("variant")?.as_deref(),
        message: &text("message")?.unwrap_or_default(),
        sites: Vec::from_iter(text("site")?.as_deref()),
        place: place.as_ref(),
        details: vec![("help", text("help")?.as_deref()), ("note", text("note")?.as_deref())],
    }
    .to_string())
}

/// Whether a report of a whole program leaves out `rule`, where a launch breaks all of `broken`.
#[pyfunction]
pub fn is_echo(rule: &str, broken: Vec<String>) -> bool {
    let breaks = |other: Rule| broken.iter().any(|name| name == other.name());
    rule.parse().is_ok_and(|rule| warpfit_port::is_echo(rule, breaks))
}
