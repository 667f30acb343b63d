//! Launch records: the lines that `WARPFIT_RECORD` writes.

use std::collections::HashMap;
use std::io::BufRead;

use serde::de::IgnoredAny;
use warpfit_core::batch::{Query, repeated_keys};
use warpfit_core::{Arch, Block, BlockRule, Device, InvalidInput};
use warpfit_formats::{Error, Result};

use super::{Evidence, Launched, Problem, Seen};
use crate::names::printable;
use crate::owner::Owner;

/// How many starts of a record are tried in a torn line.
const MAX_RESTARTS: usize = 16;

impl Evidence {
    /// Adds each distinct record. A damaged line is named, and costs no other.
    pub(super) fn add_records(&mut self, path: &str, text: impl BufRead) -> Result<()> {
        let (source, mut gpu, mut damaged) = (self.sources.len(), None, Vec::new());
        let lines = distinct_lines(text)?;
        self.warnings.extend(lines.iter().find_map(|(line, (number, _))| {
            Some(printable(&format!("{path}, first in line {number}: {}", repeated_keys(line)?)))
        }));
        for (line, (number, launches)) in lines {
            let (what, (device, mut launch)) = match read(&line) {
                Ok(record) => (line, record),
                Err(error) => {
                    damaged.push((number, error));
                    let Some(rest) = record_after_tear(&line) else { continue };
                    rest
                }
            };
            (gpu, launch.count) = (gpu.or(device), launches);
            self.count_launch(&launch).recorded.push(Seen { source, what, launches });
        }
        self.add_launches(path, gpu, []);
        if let [(number, error), others @ ..] = &damaged[..] {
            let more = match others.len() {
                0 => String::new(),
                count => format!(", and {count} more"),
            };
            let message = format!(
                "line {number} is torn or damaged ({error}){more}; the whole records were judged"
            );
            self.unreadable.push(Problem { path: path.to_owned(), message });
        }
        Ok(())
    }
}

/// A line with its first number and how often it occurs.
type Line = (Box<str>, (u64, u64));

fn distinct_lines(text: impl BufRead) -> Result<Vec<Line>> {
    let mut lines = HashMap::<Box<str>, _>::new();
    for (number, line) in (1_u64..).zip(text.lines()) {
        let line = line?;
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            continue;
        }
        // Other JSON lines can have a `device` and a `grid` too.
        if lines.is_empty()
            && serde_json::from_str::<IgnoredAny>(&line).is_ok()
            && let Err(error) = read(&line)
        {
            return Err(Error::Unsupported(format!(
                "line {number} is not a launch record: {error}"
            )));
        }
        lines.entry(line.as_str().into()).or_insert((number, 0)).1 += 1;
    }
    let mut lines = Vec::from_iter(lines);
    lines.sort_unstable_by_key(|(_, (number, _))| *number);
    Ok(lines)
}

/// The GPU that a record names, and its launch.
type Record = (Option<String>, Launched);

pub fn read(line: &str) -> std::result::Result<Record, InvalidInput> {
    let query = Query::from_json(line)?;
    launched(&query).map(|launch| (query.device, launch))
}

/// The record that a later writer added to a torn line. Unlike a variant, it names its device.
fn record_after_tear(line: &str) -> Option<(Box<str>, Record)> {
    line.rmatch_indices("{\"").take(MAX_RESTARTS).find_map(|(start, _)| {
        let record = read(&line[start..]).ok().filter(|(device, _)| device.is_some())?;
        Some((line[start..].into(), record))
    })
}

fn launched(query: &Query) -> std::result::Result<Launched, InvalidInput> {
    let mut variants = query.launches()?;
    // Records of the first release do not say that they are Triton's, but show it by their block rule.
    let is_silent =
        query.variants.iter().flatten().chain([query]).all(|keys| keys.triton.is_none());
    for (kernel, request) in variants.iter_mut().filter(|_| is_silent) {
        let mut contract = *kernel.contract();
        contract.triton =
            matches!(request.block, Block::Warps(_)) && contract.block == BlockRule::Recompile;
        *kernel = kernel.with_contract(contract);
    }
    let mut launched = Launched::of_variants(variants);
    launched.name = query.name.as_deref().or(query.site.as_deref()).unwrap_or("kernel").to_owned();
    launched.made_on = query.device.as_deref().and_then(architecture).or(query.arch);
    launched.site = query.site.clone();
    // No vendor's library is launched through warpfit, whatever its name. Only `watch` states an
    // owner, and what it saw was not planned.
    launched.owner = query.owner.as_deref().and_then(Owner::named).or(Some(Owner::Yours));
    launched.is_as_written = query.owner.is_some();
    Ok(launched)
}

/// A record names a product of the catalogue, or else an architecture, which the catalogue may lack.
fn architecture(device: &str) -> Option<Arch> {
    Device::named(device).map(|device| device.arch()).or_else(|_| device.parse()).ok()
}
