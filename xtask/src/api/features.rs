//! Lists the Cargo features of the crates that users depend on.

use anyhow::Result;
use serde_json::Value;

use super::{Lines, items};
use crate::process::{cargo, output};

/// Published only because the others depend on them.
const INTERNAL: [&str; 6] = [
    "warpfit-backend",
    "warpfit-formats",
    "warpfit-port",
    "warpfit-ptx",
    "warpfit-twin",
    "warpfit-watch",
];

pub fn list() -> Result<Lines> {
    let metadata = output(cargo().args("metadata --format-version 1 --no-deps".split(' ')))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let mut lines = Lines::new();
    for package in items(&metadata["packages"]).filter(|package| package["publish"].is_null()) {
        let name = package["name"].as_str().unwrap_or_default();
        lines.insert(name.to_owned());
        let features = package["features"].as_object().filter(|_| !INTERNAL.contains(&name));
        for (feature, enabled) in features.into_iter().flatten() {
            lines.insert(format!("{name}/{feature}"));
            // Those of dependencies are the crate's own business.
            let own =
                items(enabled).filter_map(Value::as_str).filter(|it| !it.contains([':', '/']));
            lines.extend(own.map(|other| format!("{name}/{feature} turns on {other}")));
        }
    }
    Ok(lines)
}
