//! What Nsight Compute's window exports: a row for each metric, and a column for each launch.

use std::io::BufRead;

use csv::StringRecord;

use super::{Trace, columns, table};
use crate::{Error, Result};

/// The delimiter of `line`, if it is such a table's first: `ID,0,1`.
pub(crate) fn delimiter(line: &str) -> Option<u8> {
    let rest = line
        .trim()
        .trim_start_matches(['"', ' '])
        .strip_prefix("ID")?
        .trim_start_matches(['"', ' ']);
    let delimiter = rest.chars().next().filter(|own| ",;\t".contains(*own))?;
    let mut ids = rest.split(delimiter).map(|id| id.trim_matches(['"', ' ']));
    ids.all(|id| id.bytes().all(|digit| digit.is_ascii_digit())).then_some(delimiter as u8)
}

/// Gives `None` if the rows name no kernel and its geometry. Exports may follow each other.
pub(crate) fn read(text: impl BufRead, mut separator: u8) -> Result<Option<Trace>> {
    let (mut exports, mut latest) = (Vec::new(), Vec::new());
    for line in text.lines() {
        let line = line?;
        let line = line.trim_start_matches('\u{feff}');
        if let Some(own) = delimiter(line) {
            separator = own;
            exports.push(std::mem::take(&mut latest));
        } else if table::header_delimiter(line).is_some() {
            return Err(corrupt("a table of another kind follows it; give each its own file"));
        }
        let row = table::parser(separator, line.as_bytes()).into_records().next().transpose();
        let metric = row.map_err(corrupt)?.filter(|row| columns::metric(&row[0]).is_some());
        latest.extend(metric);
    }
    exports.push(latest);
    exports.retain(|metrics| metrics.len() > 1);
    let has_launches = |metrics: &Vec<StringRecord>| {
        columns::Header::recognise(metrics.iter().map(|row| row[0].trim())).is_some()
    };
    if !exports.iter().any(has_launches) {
        return Ok(None);
    } else if !exports.iter().all(has_launches) {
        return Err(corrupt("one of its exports names no kernel, grid or block"));
    }
    let mut upright = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    for metrics in &exports {
        let cells = |row: &StringRecord| {
            row.len() - row.iter().rev().take_while(|cell| cell.trim().is_empty()).count()
        };
        for column in 0..metrics.iter().map(cells).max().unwrap_or(0) {
            if let Some(short) = metrics.iter().find(|row| row.len() <= column) {
                return Err(corrupt(format!("the row {:?} is cut short", &short[0])));
            }
            upright.write_record(metrics.iter().map(|row| &row[column])).map_err(corrupt)?;
        }
    }
    upright.flush()?;
    table::read(upright.get_ref().as_slice(), b',', 0).map(Some)
}

fn corrupt(detail: impl std::fmt::Display) -> Error {
    Error::corrupt("Nsight Compute CSV", detail)
}
