//! The rules and repairs by example, with the numbers and causes that the guarantees do not look at.
//!
//! A row is a launch and what is expected of it. The launch is a device, then batch keys.

#![cfg(test)]

mod check;
mod choices;
mod halves;
mod help;
mod numbers;
mod occupancy;
mod plan;
mod preference;
mod work;

use serde_json::{Value, json};
use warpfit_core::batch::{Answer, Query};
use warpfit_core::{Device, LaunchPlanner, Violation};

fn query(launch: &str) -> (Query, LaunchPlanner) {
    let mut words = launch.split_whitespace();
    let mut keys = json!({ "device": words.next() });
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or((word, "true"));
        keys[key] = serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
    }
    let query = Query::from_value(&keys).unwrap();
    let planner = query.planner(Device::named).unwrap();
    (query, planner)
}

fn check(launch: &str) -> Answer {
    let (query, planner) = query(launch);
    query.check(&planner).unwrap()
}

fn plan(launch: &str) -> Answer {
    let (query, planner) = query(launch);
    query.plan(&planner).unwrap()
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join("; ")
}

/// The rule, its axis, and what was requested against the limit.
fn fault(violation: &Violation) -> String {
    let axis = violation.axis().map(|axis| format!(".{axis}")).unwrap_or_default();
    format!("{}{axis} {}/{}", violation.rule(), violation.requested(), violation.limit())
}

/// The violations, or else the adjustments, or else the verdict.
fn outcome(answer: Answer) -> String {
    match (&answer.violations[..], &answer.adjustments[..]) {
        ([], []) => answer.verdict.to_string(),
        ([], changes) => list(changes.iter().map(|each| format!("{}: {}", each.rule, each.change))),
        (violations, _) => list(violations.iter().map(fault)),
    }
}

/// Each line of `table` is `LAUNCH => EXPECTED`, or a comment after `#`.
#[track_caller]
fn assert_rows(answer: impl Fn(&str) -> String, table: &str) {
    let rows = table.lines().map(str::trim).filter(|row| !row.is_empty() && !row.starts_with('#'));
    let wrong = rows.filter_map(|row| {
        let (launch, expected) = row.split_once("=>").unwrap();
        let found = answer(launch);
        (found != expected.trim()).then(|| format!("{row}\n  but it is {found}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}
