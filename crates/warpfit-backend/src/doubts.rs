//! A wrapped launch has no report to read, so what it could not vouch for goes to the log.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

use log::Level;
use warpfit_core::memo::Recalled;
use warpfit_core::{Plan, RuleSet, Verdict, Warning};

use crate::wrap::Site;

#[inline]
pub(crate) fn log_plan(kernel: &str, site: Site, plan: &Plan) {
    let has_warnings = plan.has_warnings();
    if (has_warnings || Level::Debug <= log::max_level()) && log::log_enabled!(Level::Warn) {
        let warnings = if has_warnings { plan.warnings() } else { Vec::new() };
        log_all(kernel, site, &warnings, plan.unchecked());
    }
}

/// Logs what was logged when a plan's like was made. `is_proved` settles its index width.
#[inline]
pub(crate) fn log_recalled(kernel: &str, site: Site, recalled: Recalled, is_proved: bool) {
    let plan = recalled.settled_plan(is_proved);
    plan.log_adjustments(kernel);
    log_plan(kernel, site, &plan);
}

/// The most severe level at which anything more is logged of `plan`, its repairs included.
pub(crate) fn level(kernel: &str, plan: &Plan) -> Level {
    let is_spent =
        |warning: &Warning| warning.help().is_some() && said().contains(&digest(kernel, warning));
    match plan.verdict() {
        _ if plan.has_warnings() && !plan.warnings().iter().all(is_spent) => Level::Warn,
        Verdict::Repaired => Level::Info,
        _ => Level::Debug,
    }
}

#[cold]
pub(crate) fn log_all(kernel: &str, site: Site, warnings: &[Warning], unchecked: RuleSet) {
    warnings.iter().for_each(|warning| log_warning(kernel, site, warning));
    log::debug!("`{kernel}` at {site}: unchecked: {unchecked}");
}

/// What the code shows would be true of many launches, so it is said once.
#[cold]
pub(crate) fn log_warning(kernel: &str, site: Site, warning: &Warning) {
    let is_about_code = warning.help().is_some();
    if log::log_enabled!(Level::Warn) && (!is_about_code || said().insert(digest(kernel, warning)))
    {
        log::warn!("`{kernel}` at {site}: {warning}");
    }
}

fn said() -> MutexGuard<'static, BTreeSet<u64>> {
    static SAID: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    SAID.lock().unwrap_or_else(PoisonError::into_inner)
}

fn digest(kernel: &str, warning: &Warning) -> u64 {
    let mut hasher = DefaultHasher::new();
    let words: String = warning.message.chars().filter(char::is_ascii_alphabetic).collect();
    (kernel, warning.file(), warning.line(), words).hash(&mut hasher);
    hasher.finish()
}

/// Says why the rules that need a kernel's code stay unchecked.
pub fn log_unread(kernel: &str, why: &str) {
    log::debug!("`{kernel}`: its indices, strides and lanes are unchecked: {why}");
}

/// For an error that becomes a bare code: its words go to the log, or to stderr if no logger takes them.
#[cold]
pub fn log_error(error: &dyn std::fmt::Display) {
    if log::log_enabled!(Level::Error) {
        log::error!("{error}");
    } else {
        use std::io::Write;
        // Unlike `eprintln`, this does not panic on a closed stderr.
        let _ = writeln!(std::io::stderr(), "warpfit: {error}");
    }
}
