//! Triton's launcher: the limit that it adds to the device's, and the gate in front of it.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use warpfit_core::{Dim3, Grouped, Kernel, LaunchPlanner, Request};

use crate::{Device, invalid, parse, to_json};

/// Both of Triton's launchers multiply the grid's axes as C `int`s to see whether there is work.
const MAX_PROGRAMS: u64 = i32::MAX as u64;

#[derive(serde::Serialize)]
struct Overflow<'a> {
    rule: &'a str,
    requested: u128,
    limit: u64,
    message: String,
    help: &'a str,
    device: &'a str,
}

fn overflows(grid: Dim3) -> bool {
    grid.product() > MAX_PROGRAMS.into()
}

/// The violation, as JSON, if Triton's launcher cannot count the programs of `grid`.
#[pyfunction]
pub fn launcher_violation(grid: [u64; 3], device: Device) -> PyResult<Option<String>> {
    let grid = Dim3::new(grid[0], grid[1], grid[2]);
    let overflow = || Overflow {
        rule: "launcher-overflow",
        requested: grid.product(),
        limit: MAX_PROGRAMS,
        message: format!(
            "the grid has {} programs; Triton's launcher counts them in an int, and above {} it \
             can skip the launch with no error",
            Grouped(grid.product()),
            Grouped(MAX_PROGRAMS)
        ),
        help: "give each program more work, or make the kernel stride and declare it",
        device: device.0.name(),
    };
    overflows(grid).then(|| to_json(&overflow())).transpose()
}

/// `device` under the launcher's limit for programs of this many threads, so that the planner
/// caps a strided grid to fit it.
#[pyfunction]
pub fn under_launcher(device: Device, threads_per_program: u64) -> PyResult<Device> {
    let most = MAX_PROGRAMS.saturating_mul(threads_per_program);
    let lowered = device.0.lowered(|limits| limits.max_threads_per_launch = Some(most));
    lowered.map(Device).map_err(invalid)
}

/// Stands in for a compiled kernel's launcher, whose first three arguments are the grid. A launch
/// that fits goes straight through, without entering Python. Any other goes to `detour`.
#[pyclass(frozen, module = "warpfit._native")]
pub struct Gate {
    planner: LaunchPlanner,
    kernel: Kernel,
    request: Request,
    always_detour: bool,
    launcher: Py<PyAny>,
    detour: Py<PyAny>,
}

#[pymethods]
impl Gate {
    #[new]
    fn new(
        query: &str,
        device: Device,
        launcher: Py<PyAny>,
        detour: Py<PyAny>,
        always_detour: bool,
    ) -> PyResult<Self> {
        let (kernel, request) = parse(query)?.launches().map_err(invalid)?.swap_remove(0);
        let planner = LaunchPlanner::new(device.0);
        Ok(Self { planner, kernel, request, always_detour, launcher, detour })
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let passes = !self.always_detour && grid_of(args).is_some_and(|grid| self.fits(grid));
        let next = if passes { &self.launcher } else { &self.detour };
        next.bind(args.py()).call(args, kwargs)
    }

    /// Profilers read the launcher's attributes.
    fn __getattr__<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
        self.launcher.bind(name.py()).getattr(name)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.launcher)?;
        visit.call(&self.detour)
    }
}

impl Gate {
    fn fits(&self, programs: Dim3) -> bool {
        // Each program is one cluster.
        let cluster = self.request.cluster.map_or(1, |cluster| cluster.x);
        let mut request = self.request;
        request.grid = Some(Dim3::new(programs.x.saturating_mul(cluster), programs.y, programs.z));
        !overflows(programs) && self.planner.fits(&self.kernel, &request)
    }
}

fn grid_of(args: &Bound<'_, PyTuple>) -> Option<Dim3> {
    let axis = |at| args.get_borrowed_item(at).ok()?.extract().ok();
    Some(Dim3::new(axis(0)?, axis(1)?, axis(2)?))
}
