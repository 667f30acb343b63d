//! What Nsight Compute's window exports: a row for each metric, and a column for each launch.

use std::io::BufRead;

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

/// Gives `None` if the rows name no kernel and its geometry.
pub(crate) fn read(text: impl BufRead, delimiter: u8) -> Result<Option<Trace>> {
    let corrupt = |error: csv::Error| Error::corrupt("Nsight Compute CSV", error);
    let mut metrics = Vec::new();
    for line in text.lines() {
        let line = line?;
        let row = table::parser(delimiter, line.as_bytes()).into_records().next().transpose();
        metrics.extend(row.map_err(corrupt)?.filter(|row| columns::metric(&row[0]).is_some()));
    }
    if columns::Header::recognise(metrics.iter().map(|row| row[0].trim())).is_none() {
        return Ok(None);
    }
    let mut upright = csv::Writer::from_writer(Vec::new());
    for column in 0..metrics[0].len() {
        if let Some(short) = metrics.iter().find(|row| row.len() <= column) {
            let detail = format!("the row {:?} is cut short", &short[0]);
            return Err(Error::corrupt("Nsight Compute CSV", detail));
        }
        upright.write_record(metrics.iter().map(|row| &row[column])).map_err(corrupt)?;
    }
    upright.flush()?;
    table::read(upright.get_ref().as_slice(), b',', 0).map(Some)
}
