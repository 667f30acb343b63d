//! The CSV of Nsight Systems, Nsight Compute, nvprof and rocprof.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, Read};

use csv::StringRecord;

use super::columns::{self, Column, Field, Header, Tool};
use super::number;
use super::row::{Launch, describe};
use super::tally::Tally;
use super::{Gpu, Trace};
use crate::{Error, Result, limits};

/// Appended as a last row. The CSV parser accepts an open quote at the end, which swallows this.
const END_MARK: &str = "\u{4}";

/// A launch's rows are adjacent unless a spreadsheet sorted them, and no sheet holds this many launches.
const MAX_OPEN_LAUNCHES: usize = 65_536;

/// The delimiter of `line`, if it is the header of a table of launches.
pub(crate) fn header_delimiter(line: &str) -> Option<u8> {
    if !["Name", "name", "NAME"].iter().any(|word| line.contains(word)) || line.len() > 1 << 20 {
        return None;
    }
    b",;\t|".iter().copied().filter(|delimiter| line.as_bytes().contains(delimiter)).find(
        |&delimiter| {
            let cells = parser(delimiter, line.as_bytes())
                .into_records()
                .next()
                .and_then(|cells| cells.ok());
            cells.is_some_and(|cells| Header::recognise(cells.iter().map(str::trim)).is_some())
        },
    )
}

/// Reads a table from its header on. `skipped_lines` came before it.
pub(crate) fn read(text: impl BufRead, delimiter: u8, skipped_lines: u64) -> Result<Trace> {
    let since_row = std::cell::Cell::new(0);
    let end = format!("\n{END_MARK}\n");
    let mut rows =
        parser(delimiter, RowLimit { inner: text, since_row: &since_row }.chain(end.as_bytes()));
    let mut table = Table::default();
    let mut row = StringRecord::new();
    let mut cut_line = None;
    loop {
        since_row.set(0);
        let more = rows.read_record(&mut row).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            other => Error::corrupt("CSV", format!("{other:?}")),
        })?;
        let line = skipped_lines + row.position().map_or(0, csv::Position::line);
        let corrupt =
            |line, detail: &str| Error::corrupt(table.format(), format!("line {line}: {detail}"));
        if !more
            || row
                .iter()
                .next_back()
                .is_some_and(|cell| cell.len() > 1 && cell.trim_end().ends_with(END_MARK))
        {
            return Err(corrupt(line, "a quoted cell never ends"));
        }
        if row.len() == 1 && &row[0] == END_MARK {
            return cut_line
                .map_or(Ok(()), |line| Err(corrupt(line, "the last row is cut short")))
                .map(|()| table.finish());
        }
        let is_one_cell = row.len() == 1 || (row.len() == 2 && row[1].trim().is_empty());
        cut_line = (is_one_cell && row[0].parse::<u64>().is_ok()).then_some(line);
        table
            .add(&row, line)
            .map_err(|detail| Error::corrupt(table.format(), format!("line {line}: {detail}")))?;
    }
}

pub(super) fn parser<R: Read>(delimiter: u8, text: R) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text)
}

/// Stops a stray quote from gathering the rest of a large file into one cell.
struct RowLimit<'a, R> {
    inner: R,
    since_row: &'a std::cell::Cell<usize>,
}

impl<R: Read> Read for RowLimit<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.since_row.get() > limits::MAX_RECORD_BYTES {
            return Err(limits::too_long("a CSV row").into());
        }
        self.inner.read(buffer).inspect(|read| self.since_row.set(self.since_row.get() + read))
    }
}

/// Each launch with its place in the file and its kernel.
type OpenLaunches = HashMap<u64, (usize, usize, Launch)>;

fn count_open(open: &mut OpenLaunches, tool: Tool, tally: &mut Tally) {
    let mut launches: Vec<_> = open.drain().map(|(_, launch)| launch).collect();
    launches.sort_unstable_by_key(|(place, ..)| *place);
    for (_, kernel, launch) in launches {
        tally.count(kernel, launch.shape(tool), launch.instances.unwrap_or(1));
    }
}

#[derive(Default)]
struct Table {
    header: Option<Header>,
    /// Headers seen: ids start again under each one.
    sections: u64,
    /// Another report of the same run follows the table.
    in_other_report: bool,
    tally: Tally,
    gpu: Gpu,
    hasher: RandomState,
    /// Launches that have one row for each metric, by the hash of their id.
    open: OpenLaunches,
    /// Launches that have one row for each counter.
    counted: HashSet<u64>,
    /// Whether the latest row of a launch started with a number.
    starts_with_number: bool,
    /// The first line that is the profiled program's own output, and how many are.
    other_text: Option<(u64, u64)>,
}

impl Table {
    fn format(&self) -> &'static str {
        self.header.as_ref().map_or("CSV", |header| header.tool.format())
    }

    fn add(&mut self, row: &StringRecord, line: u64) -> std::result::Result<(), String> {
        let first = row.iter().map(str::trim).find(|cell| !cell.is_empty()).unwrap_or_default();
        if first.starts_with("Processing [") || first.starts_with("** ") {
            self.in_other_report = true;
        }
        if first.is_empty() || first.starts_with("==") || first.starts_with('#') {
            return Ok(());
        }
        if !first.starts_with(|c: char| c.is_ascii_digit())
            && let Some(header) = Header::recognise(row.iter().map(str::trim))
        {
            (self.header, self.sections, self.in_other_report) =
                (Some(header), self.sections + 1, false);
            return Ok(());
        }
        let Some(header) = self.header.as_mut().filter(|_| !self.in_other_report) else {
            return Ok(());
        };
        // The program goes on printing while the table is written, and after it.
        let is_number = |cell: &str| number::whole(cell.trim()).is_ok();
        let is_unlike_a_row = match self.starts_with_number {
            true => !is_number(first),
            false => !row.iter().any(is_number),
        };
        let is_one_cell = row.iter().filter(|cell| !cell.trim().is_empty()).nth(1).is_none();
        if row.len() != header.width && !row[0].is_empty() && (is_one_cell || is_unlike_a_row) {
            self.other_text.get_or_insert((line, 0)).1 += 1;
            return Ok(());
        } else if is_one_cell {
            return Ok(());
        }
        let is_long_form = header.find(Field::MetricName).is_some();
        // Nsight Compute leaves out the cells of its rules at the end of a metric's row.
        let needed = header.columns.iter().map(|column| column.index + 1).max().unwrap_or(0);
        if row.len() < needed {
            return Err(format!(
                "the row has {} cells where the header has {}",
                row.len(),
                header.width
            ));
        }
        let cell = |column: &Column| row[column.index].trim();
        if row.iter().skip(header.width).any(|cell| !cell.trim().is_empty()) {
            return Err(format!(
                "the row has {} cells where the header has {}; a cell that holds the delimiter needs quotes",
                row.len(),
                header.width
            ));
        }
        let name = header.find(Field::Name).map_or("", cell);
        if name.is_empty() {
            return header.take_nameless(row);
        }
        self.starts_with_number = is_number(first);
        let header = &*header;
        let text = |field| header.find(field).map_or("", cell);
        let id = || {
            let place =
                if is_long_form { [text(Field::Grid), text(Field::Block)] } else { [""; 2] };
            self.hasher.hash_one((
                self.sections,
                text(Field::LaunchId),
                text(Field::ProcessId),
                name,
                place,
            ))
        };
        if !is_long_form {
            let repeats =
                header.find(Field::CounterName).and(header.find(Field::LaunchId)).is_some();
            if !repeats || self.counted.insert(id()) {
                let launch = Launch::from_row(header, row, &mut self.gpu)?;
                // Copies and fills are listed among the kernels, with no grid and a name in brackets.
                if launch.shape(header.tool).is_some() || !name.starts_with('[') {
                    let kernel = self.tally.kernel(name);
                    self.tally.count(
                        kernel,
                        launch.shape(header.tool),
                        launch.instances.unwrap_or(1),
                    );
                }
            }
            return Ok(());
        }
        let id = id();
        if !self.open.contains_key(&id) {
            if self.open.len() >= MAX_OPEN_LAUNCHES {
                count_open(&mut self.open, header.tool, &mut self.tally);
            }
            let launch = Launch::from_row(header, row, &mut self.gpu)?;
            self.open.insert(id, (self.open.len(), self.tally.kernel(name), launch));
        }
        if let (Some(field), Some((.., launch))) =
            (columns::metric(text(Field::MetricName)), self.open.get_mut(&id))
        {
            let value = text(Field::MetricValue);
            let set = launch.set(field, value, text(Field::MetricUnit), header.tool, &mut self.gpu);
            set.map_err(|problem| describe(text(Field::MetricName), value, problem))?;
        }
        Ok(())
    }

    fn finish(mut self) -> Trace {
        let tool = self.header.map_or(Tool::NsightCompute, |header| header.tool);
        count_open(&mut self.open, tool, &mut self.tally);
        let recorded_on = Gpu { vendor: Some(tool.vendor()), ..self.gpu };
        let notes = Vec::from_iter(self.other_text.map(|(first, count)| {
            let lines = if count == 1 { "line is" } else { "lines are" };
            format!("from line {first} on, {count} {lines} not of the table, and taken for the program's own text")
        }));
        Trace { format: tool.format(), recorded_on, kernels: self.tally.finish(|_| false), notes }
    }
}

impl Header {
    /// A row with no kernel name is the row of units under the header, or a spreadsheet's totals.
    fn take_nameless(&mut self, row: &StringRecord) -> std::result::Result<(), String> {
        let is_total = row.iter().any(|cell| {
            ["total", "sum"].iter().any(|word| cell.to_ascii_lowercase().contains(word))
        });
        for column in self.columns.iter_mut().filter(|_| !is_total) {
            let cell = row[column.index].trim().trim_matches(['(', ')', '[', ']']);
            let is_grid = matches!(column.field, Field::Grid | Field::GridAxis(_));
            if !cell.is_empty() && number::unit_bytes(cell).is_some() {
                column.unit = cell.to_owned();
            } else if is_grid && cell.starts_with(|c: char| c.is_ascii_digit()) {
                return Err("a launch has no kernel name".into());
            }
        }
        Ok(())
    }
}
