//! `warpfit._native`: the planner for the Python package. Queries and answers cross as the JSON of
//! `warpfit check --batch`, and `python/warpfit/_native.pyi` has the types.

#![cfg(feature = "extension")]
#![forbid(unsafe_code)]

mod code;
mod device;
mod lane;
mod launcher;
mod report;
mod shown;

use std::fs::File;
use std::path::PathBuf;

use pyo3::prelude::*;
use warpfit_backend::hooks;
use warpfit_core::batch::Query;
use warpfit_core::testing::edges;
use warpfit_core::{Kernel, LaunchPlanner, Request};
use warpfit_formats::input;
use warpfit_port::Pattern;
use warpfit_port::lookup::{Binaries, FromFile, Verb};

use crate::code::Code;
use crate::device::Device;

pyo3::import_exception!(warpfit._errors, InvalidInput);

fn invalid(error: impl ToString) -> PyErr {
    InvalidInput::new_err(error.to_string())
}

fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(invalid)
}

fn parse(query: &str) -> PyResult<Query> {
    Query::from_json(query).map_err(invalid)
}

fn planner(device: Device, also: Vec<Device>) -> LaunchPlanner {
    also.into_iter().fold(LaunchPlanner::new(device.0), |planner, target| planner.also(target.0))
}

fn known(code: Option<&Code>) -> Kernel {
    code.map(|code| code.kernel.clone()).unwrap_or_default()
}

#[pyfunction]
fn check(query: &str, device: Device, also: Vec<Device>, code: Option<&Code>) -> PyResult<String> {
    to_json(&parse(query)?.check_with(&planner(device, also), &known(code)).map_err(invalid)?)
}

#[pyfunction]
fn plan(query: &str, device: Device, also: Vec<Device>, code: Option<&Code>) -> PyResult<String> {
    to_json(&parse(query)?.plan_with(&planner(device, also), &known(code)).map_err(invalid)?)
}

/// `plan` or `check` as the command has them, with the kernel's code in the file at `path`.
#[pyfunction]
fn answer(
    py: Python<'_>,
    repairs: bool,
    query: &str,
    device: Device,
    also: Vec<Device>,
    path: Option<PathBuf>,
    kernel: Option<&str>,
) -> PyResult<String> {
    let (verb, query) = (if repairs { Verb::Plan } else { Verb::Check }, parse(query)?);
    let from_file = FromFile { from: path, kernel: kernel.map(Pattern::new) };
    let answer = py.detach(|| {
        let mut binaries = Binaries::new(|path| input::read(File::open(path)?, path));
        binaries.answer(verb, query, &from_file, &planner(device, also))
    });
    to_json(&answer.map_err(|error| invalid(format!("{error:#}")))?)
}

/// The granule that a query states, on three axes. It fails if the query has no meaning.
#[pyfunction]
fn granule_of(query: &str) -> PyResult<Option<[u64; 3]>> {
    let query = parse(query)?;
    query.launches().map_err(invalid)?;
    Ok(query.granule.map(|granule| granule.0.into()))
}

/// The devices that `WARPFIT_ALSO` names.
#[pyfunction]
fn extra_targets() -> PyResult<Vec<Device>> {
    Ok(hooks::extra_targets().map_err(invalid)?.iter().cloned().map(Device).collect())
}

/// Whether `WARPFIT_RECORD` is set.
#[pyfunction]
fn is_recording() -> bool {
    hooks::recorder().is_some()
}

/// Appends the query to the file that `WARPFIT_RECORD` names, if it names one.
#[pyfunction]
fn record(query: &str, device: Device) -> PyResult<()> {
    let Some(recorder) = hooks::recorder() else { return Ok(()) };
    let mut query = parse(query)?;
    query.device = Query::describing(&device.0, &Kernel::default(), &Request::new()).device;
    recorder.write(&query).map_err(invalid)
}

/// The problem sizes at which a launch runs into a limit of some catalogue device.
#[pyfunction]
fn size_edges() -> Vec<u64> {
    edges::item_edges(&edges::catalogue_limits())
}

/// The same for one axis of a grid.
#[pyfunction]
fn grid_edges() -> Vec<u64> {
    edges::grid_edges(&edges::catalogue_limits())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::code::registers_of;
    #[pymodule_export]
    use super::launcher::Gate;
    #[pymodule_export]
    use super::report::{Report, probe_report, spare_warning};
    #[pymodule_export]
    use super::shown::{is_echo, show};
    #[pymodule_export]
    use super::{
        Code, Device, answer, check, extra_targets, granule_of, grid_edges, is_recording, plan,
        record, size_edges,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
