//! The gate in front of Triton's launcher.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use warpfit_core::{Dim3, Kernel, LaunchPlanner, Request};

use crate::{Code, Device, invalid, parse};

/// The grid, the stream, the function, two kinds of metadata and two hooks.
const LAUNCHERS_OWN_ARGUMENTS: usize = 9;

/// Stands in for a compiled kernel's launcher, whose first three arguments are the grid. A launch
/// that fits goes straight through, without entering Python. Any other goes to `detour`.
#[pyclass(frozen, module = "warpfit._native")]
pub struct Gate {
    planner: LaunchPlanner,
    kernel: Kernel,
    request: Request,
    code: Option<Py<Code>>,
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
        code: Option<Py<Code>>,
        launcher: Py<PyAny>,
        detour: Py<PyAny>,
        always_detour: bool,
    ) -> PyResult<Self> {
        let (kernel, request) = parse(query)?.launches().map_err(invalid)?.swap_remove(0);
        let planner = LaunchPlanner::new(device.0);
        Ok(Self { planner, kernel, request, code, always_detour, launcher, detour })
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let passes = !self.always_detour && grid_of(args).is_some_and(|grid| self.fits(grid, args));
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
    fn fits(&self, programs: Dim3, args: &Bound<'_, PyTuple>) -> bool {
        // Each program is one cluster.
        let cluster = self.request.cluster.map_or(1, |cluster| cluster.x);
        let grid = Dim3::new(programs.x.saturating_mul(cluster), programs.y, programs.z);
        let wraps = |code: &Py<Code>| {
            code.get().wraps(grid, self.request.allowed, args, LAUNCHERS_OWN_ARGUMENTS)
        };
        self.planner.fits(&self.kernel, &self.request.grid(grid))
            && !self.code.as_ref().is_some_and(wraps)
    }
}

fn grid_of(args: &Bound<'_, PyTuple>) -> Option<Dim3> {
    let axis = |at| args.get_borrowed_item(at).ok()?.extract().ok();
    Some(Dim3::new(axis(0)?, axis(1)?, axis(2)?))
}
