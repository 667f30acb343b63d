//! The table as versioned JSON, with one line for each timed shape. docs/formats.md describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::table::{Finding, Findings, Key, ShapeText};
use super::{Outcome, Table, TableError};

const FORMAT: &str = "warpfit-tuning";
pub(super) const VERSION: u64 = 1;

/// Read on its own first, so that a newer file is called newer and not damaged.
#[derive(Deserialize)]
struct Stamp {
    format: Option<String>,
    version: Option<u64>,
}

// Unknown keys are refused everywhere, because the next save would lose them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: IgnoredAny,
    #[serde(rename = "version")]
    _version: IgnoredAny,
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Kernel {
    kernel: String,
    source: String,
    device: String,
    arch: String,
    sm_count: Option<u64>,
    dimensions: Vec<String>,
    runs: Vec<Run>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    shape: Vec<u64>,
    unix_ms: u64,
    #[serde(default)]
    nanoseconds: BTreeMap<String, NonZeroU64>,
    #[serde(default)]
    dropped: BTreeMap<String, String>,
    #[serde(default)]
    wrong: BTreeMap<String, String>,
}

impl FromStr for Table {
    type Err = TableError;

    fn from_str(text: &str) -> Result<Self, TableError> {
        let text = text.trim_start_matches('\u{feff}');
        let Stamp { format, version } = serde_json::from_str(text).map_err(TableError::damaged)?;
        match (format.as_deref(), version) {
            (Some(FORMAT), Some(VERSION)) => {}
            (Some(FORMAT), Some(version @ 1..)) => {
                return Err(TableError::Newer { path: None, version });
            }
            (Some(FORMAT), _) => return Err(TableError::damaged("it has no version of 1 or more")),
            _ => return Err(TableError::damaged(format!("its \"format\" is not \"{FORMAT}\""))),
        }
        let file: File = serde_json::from_str(text).map_err(TableError::damaged)?;
        let mut table = Self::new();
        for Kernel { kernel, source, device, arch, sm_count, dimensions, runs } in file.kernels {
            let key = Key { kernel, source, device, arch, sm_count, dimensions };
            runs.into_iter().try_for_each(|run| run.add_to(&mut table, &key))?;
        }
        Ok(table)
    }
}

impl Run {
    fn add_to(self, table: &mut Table, key: &Key) -> Result<(), TableError> {
        let Self { shape, unix_ms, nanoseconds, dropped, wrong } = self;
        if shape.len() != key.dimensions.len() {
            return Err(TableError::damaged(format!(
                "`{}` has {} dimensions, and a run with the shape {}",
                key.kernel,
                key.dimensions.len(),
                ShapeText(&shape)
            )));
        }
        let timed =
            |nanoseconds: NonZeroU64| Outcome::Timed(Duration::from_nanos(nanoseconds.get()));
        let outcomes = (nanoseconds.into_iter().map(|(name, time)| (name, timed(time))))
            .chain(dropped.into_iter().map(|(name, why)| (name, Outcome::Dropped(why))))
            .chain(wrong.into_iter().map(|(name, how)| (name, Outcome::Wrong(how))));
        let findings = outcomes.map(|(name, outcome)| (name, Finding { unix_ms, outcome }));
        table.insert(key, &shape, findings);
        Ok(())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{\n  \"format\": \"{FORMAT}\",\n  \"version\": {VERSION},\n  \"kernels\": [")?;
        for (position, (key, section)) in self.sections.iter().enumerate() {
            writeln!(f, "{}\n    {{", if position == 0 { "" } else { "," })?;
            for (name, value) in [
                ("kernel", json!(key.kernel)),
                ("source", json!(key.source)),
                ("device", json!(key.device)),
                ("arch", json!(key.arch)),
                ("sm_count", json!(key.sm_count)),
                ("dimensions", json!(key.dimensions)),
            ] {
                writeln!(f, "      \"{name}\": {value},")?;
            }
            let lines: Vec<_> =
                section.iter().flat_map(|(shape, findings)| run_lines(shape, findings)).collect();
            write!(f, "      \"runs\": [\n{}\n      ]\n    }}", lines.join(",\n"))?;
        }
        writeln!(f, "\n  ]\n}}")
    }
}

/// One line for each run that still has a finding at `shape`, with its fastest variant first.
fn run_lines(shape: &[u64], findings: &Findings) -> impl Iterator<Item = String> {
    let instants: BTreeSet<_> = findings.values().map(|found| found.unix_ms).collect();
    instants.into_iter().map(move |unix_ms| {
        let mut run: Vec<_> =
            findings.iter().filter(|(_, found)| found.unix_ms == unix_ms).collect();
        run.sort_by_key(|(_, found)| &found.outcome);
        let pairs: Vec<_> = (run.into_iter())
            .map(|(name, found)| {
                let (group, value) = match &found.outcome {
                    Outcome::Timed(time) => ("nanoseconds", json!(time.as_nanos() as u64)),
                    Outcome::Dropped(reason) => ("dropped", json!(reason)),
                    Outcome::Wrong(difference) => ("wrong", json!(difference)),
                };
                (group, format!("{}: {value}", json!(name)))
            })
            .collect();
        let mut line = format!("        {{\"shape\": {}, \"unix_ms\": {unix_ms}", json!(shape));
        for group in pairs.chunk_by(|a, b| a.0 == b.0) {
            let members: Vec<_> = group.iter().map(|(_, pair)| pair.as_str()).collect();
            line += &format!(", \"{}\": {{{}}}", group[0].0, members.join(", "));
        }
        line + "}"
    })
}
