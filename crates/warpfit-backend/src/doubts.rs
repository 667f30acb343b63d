//! A wrapped launch has no report to read, so what it could not vouch for goes to the log.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};

use log::Level;
use warpfit_core::{Plan, RuleSet, Warning};

use crate::wrap::Site;

#[inline]
pub(crate) fn log_plan(kernel: &str, site: Site, plan: &Plan) {
    if log::log_enabled!(Level::Warn) {
        log_all(kernel, site, &plan.warnings(), plan.unchecked());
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
    if log::log_enabled!(Level::Warn) && (!is_about_code || is_new(kernel, warning)) {
        log::warn!("`{kernel}` at {site}: {warning}");
    }
}

fn is_new(kernel: &str, warning: &Warning) -> bool {
    static SAID: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    let mut hasher = DefaultHasher::new();
    let words: String = warning.message.chars().filter(char::is_ascii_alphabetic).collect();
    (kernel, warning.file(), warning.line(), words).hash(&mut hasher);
    SAID.lock().unwrap_or_else(PoisonError::into_inner).insert(hasher.finish())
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
