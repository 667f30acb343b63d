//! `port`'s report of a dry run, from the launches that its processes noted.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use pyo3::prelude::*;
use serde::Deserialize;
use warpfit_backend::file;
use warpfit_core::batch::Query;
use warpfit_core::reading::{Place, Reading};
use warpfit_core::{Rule, Violation};
use warpfit_formats::code::Program;
use warpfit_port::{Form, Launched, Owner, Unreached, Verdict, in_parallel};

use crate::device::Device;
use crate::{invalid, to_json};

/// What `warpfit._dry.ledger` collects.
#[derive(Deserialize)]
struct Run {
    launches: Vec<Noted>,
    #[serde(flatten)]
    unreached: Unreached,
    ignored: Vec<String>,
    gaps: Vec<String>,
}

/// One distinct launch. The fields that [`Launched`] has too mean what they do there.
#[derive(Deserialize)]
struct Noted {
    query: String,
    count: u64,
    code: Option<Code>,
    uncompiled: Vec<Refusal>,
    advice: Option<String>,
    spare: Option<String>,
    note: Option<String>,
    doubt: Option<String>,
}

#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
struct Code {
    path: String,
    symbol: String,
    names: Vec<Option<String>>,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
    help: String,
    file: Option<String>,
    line: Option<u32>,
    source_line: Option<String>,
}

type Readings = HashMap<Code, Arc<Reading>>;

impl Code {
    fn read(&self) -> PyResult<Arc<Reading>> {
        let reading = Program::new(fs::read(&self.path)?).read(&self.symbol, None);
        Ok(Arc::new(Reading { names: self.names.clone(), ..reading.map_err(invalid)? }))
    }
}

impl Noted {
    fn launched(self, device: &Device, readings: &Readings) -> PyResult<Launched> {
        let query = Query::from_json(&self.query).map_err(invalid)?;
        let (mut kernel, request) = query.launches().map_err(invalid)?.swap_remove(0);
        if let Some(reading) = self.code.and_then(|code| readings.get(&code)) {
            kernel = kernel.with_reading(reading.clone());
        }
        let violation = |own: Refusal| {
            let text = own.source_line;
            let place = own.file.zip(own.line).map(|(file, line)| Place { file, line, text });
            Violation::uncompiled(&device.0, own.message, own.help, place.as_ref())
        };
        let mut launched = Launched::new(kernel, request);
        launched.made_on = Some(device.0.arch());
        launched.owner = Some(Owner::Yours);
        launched.is_as_written = true;
        launched.uncompiled = self.uncompiled.into_iter().map(violation).collect();
        (launched.count, launched.site) = (self.count, query.site);
        (launched.advice, launched.spare) = (self.advice, self.spare);
        (launched.note, launched.doubt) = (self.note, self.doubt);
        Ok(launched)
    }
}

/// The report in each of its forms.
#[pyclass(frozen, module = "warpfit._native")]
pub struct Report(warpfit_port::Report);

#[pymethods]
impl Report {
    #[new]
    fn new(device: Device, run: &str) -> PyResult<Self> {
        let Run { launches, unreached, ignored, gaps } =
            serde_json::from_str(run).map_err(invalid)?;
        let codes: HashSet<_> = launches.iter().filter_map(|noted| noted.code.clone()).collect();
        let read = in_parallel(&Vec::from_iter(codes), |code| Ok((code.clone(), code.read()?)));
        let readings = read.into_iter().collect::<PyResult<_>>()?;
        let launches = launches.into_iter().map(|noted| noted.launched(&device, &readings));
        let launches = launches.collect::<PyResult<_>>()?;
        Ok(Self(warpfit_port::Report::of_dry_run(&device.0, launches, unreached, ignored, gaps)))
    }

    #[getter]
    fn fails(&self) -> bool {
        self.0.outcome() == Verdict::Fails
    }

    #[getter]
    fn fits(&self) -> bool {
        self.0.outcome() == Verdict::Fits
    }

    fn text(&self, all: bool, has_colour: bool) -> PyResult<String> {
        let mut bytes = Vec::new();
        self.0.write_text(&mut bytes, all)?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(if has_colour { text.into() } else { anstream::adapter::strip_str(&text).to_string() })
    }

    /// A write that fails leaves the file as it was.
    fn write(&self, path: PathBuf) -> PyResult<()> {
        let bytes = self.0.to_bytes(form_of(&path)?)?;
        file::write(&path, &bytes).map_err(|error| cannot_write(&path, error))
    }
}

fn form_of(path: &Path) -> PyResult<Form> {
    let name = path.display();
    Form::of(path)
        .ok_or_else(|| invalid(format!("a report is a .json or .html file, which {name} is not")))
}

fn cannot_write(path: &Path, error: io::Error) -> PyErr {
    invalid(format!("cannot write {}: {error}", path.display()))
}

/// Whatever can be wrong with a report's path is found before a long run, not after it.
#[pyfunction]
pub fn probe_report(path: PathBuf) -> PyResult<()> {
    form_of(&path)?;
    file::probe(&path).map_err(|error| cannot_write(&path, error))
}

/// The report's warning for a launch that the program passes over, as JSON.
#[pyfunction]
pub fn spare_warning(
    name: &str,
    rule: &str,
    message: &str,
    site: Option<&str>,
) -> PyResult<String> {
    let rule: Rule = rule.parse().map_err(invalid)?;
    to_json(&warpfit_port::spare_warning(name, rule, message, site))
}
