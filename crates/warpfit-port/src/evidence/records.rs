//! Launch records: the lines that `WARPFIT_RECORD` writes.

use std::collections::HashMap;
use std::io::BufRead;

use warpfit_core::batch::Query;
use warpfit_core::{Arch, Block, BlockRule, Device, InvalidInput};
use warpfit_formats::{Error, Result};

use super::Launched;
use crate::owner::Owner;

/// The first GPU that is named, and each distinct record with how often it occurs.
pub fn read(text: impl BufRead) -> Result<(Option<String>, Vec<Launched>)> {
    let (mut gpu, mut records, mut positions) = (None, Vec::<Launched>::new(), HashMap::new());
    for (number, line) in (1_u64..).zip(text.lines()) {
        let line = line?;
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            continue;
        }
        if let Some(record) = positions.get(&line).and_then(|&at: &usize| records.get_mut(at)) {
            record.count += 1;
            continue;
        }
        let is_first = records.is_empty();
        let invalid = |error| match is_first {
            // Other JSON lines can have a `device` and a `grid` too.
            true => Error::Unsupported(format!("line {number} is not a launch record: {error}")),
            false => Error::corrupt("launch records", format!("line {number}: {error}")),
        };
        let query = Query::from_json(&line).map_err(invalid)?;
        positions.insert(line, records.len());
        records.push(launched(&query).map_err(invalid)?);
        gpu = gpu.or(query.device);
    }
    Ok((gpu, records))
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
    Ok(Launched {
        name: query.name.as_deref().or(query.site.as_deref()).unwrap_or("kernel").to_owned(),
        made_on: query.device.as_deref().and_then(architecture).or(query.arch),
        count: 1,
        site: query.site.clone(),
        // No vendor's library is launched through warpfit, whatever its name. Only `watch`
        // states an owner, and what it saw was not planned.
        owner: query.owner.as_deref().and_then(Owner::named).or(Some(Owner::Yours)),
        is_as_written: query.owner.is_some(),
        note: None,
        doubt: None,
        variants,
    })
}

/// A record names a product of the catalogue, or else an architecture, which the catalogue may lack.
fn architecture(device: &str) -> Option<Arch> {
    Device::named(device).map(|device| device.arch()).or_else(|_| device.parse()).ok()
}
