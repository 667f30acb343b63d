//! The gate in front of Triton's launcher.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;
use warpfit_backend::hooks;
use warpfit_core::memo::{Reach, Recalled, Region, Survey};
use warpfit_core::reading::Known;
use warpfit_core::{Dim3, Kernel, LaunchPlanner, Request, Rule};

use crate::lane::{Integer, Lane, Lanes};
use crate::{Code, Device, invalid, known, parse, planner};

/// The grid, the stream, the function, two kinds of metadata and two hooks.
const LAUNCHERS_OWN_ARGUMENTS: usize = 9;
const MOST_PASSAGES: usize = 16;
/// Grids that no passage serves for long must not cost a survey each.
const MOST_SURVEYS: usize = 128;

/// Stands in for a compiled kernel's launcher, whose first three arguments are the grid. A launch
/// goes straight through, without entering Python, if it fits or if `detour` has passed its like.
#[pyclass(frozen, module = "warpfit._native")]
#[repr(C)]
pub struct Gate {
    launcher: Py<PyAny>,
    lanes: Lanes,
    memory: Mutex<Memory>,
    /// The blocks of one program.
    cluster: u64,
    /// Unless the indices go unjudged.
    code: Option<Py<Code>>,
    detour: Py<PyAny>,
    own: Subject,
    /// The launch as written, with the extra targets.
    elsewhere: Option<Subject>,
}

#[derive(Default)]
struct Memory {
    /// The newest last.
    passages: Vec<Passage>,
    /// The last range in which no index was found to wrap.
    quiet: Option<Arc<Known>>,
    surveys: usize,
}

/// Grids of which `detour` would say nothing new.
struct Passage {
    own: Region,
    elsewhere: Option<Reach>,
}

/// A launch without its grid.
struct Subject {
    planner: LaunchPlanner,
    kernel: Kernel,
    request: Request,
}

impl Subject {
    fn new(query: &str, planner: LaunchPlanner, code: Option<&Code>) -> PyResult<Self> {
        let launches = parse(query)?.launches_with(&known(code));
        let (kernel, request) = launches.map_err(invalid)?.swap_remove(0);
        Ok(Self { planner, kernel, request })
    }

    /// The indices are judged apart, with the arguments.
    fn request(&self, grid: Dim3) -> Request {
        self.request.grid(grid).allow(Rule::IndexWidth)
    }

    fn survey<T>(&self, grid: Dim3, then: impl FnOnce(Survey) -> T) -> T {
        let Self { planner, kernel, .. } = self;
        then(Survey { planner, kernel, request: &self.request(grid), amend: &Some })
    }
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
        elsewhere: Option<(String, Vec<Device>)>,
    ) -> PyResult<Self> {
        let read = code.as_ref().map(Py::get);
        let own = Subject::new(query, planner(device.clone(), Vec::new()), read)?;
        let elsewhere = elsewhere
            .map(|(query, targets)| Subject::new(&query, planner(device, targets), read))
            .transpose()?;
        let cluster = own.request.cluster.map_or(1, |cluster| cluster.x.max(1));
        let code = code.filter(|_| !own.request.allowed.contains(Rule::IndexWidth));
        let (lanes, memory) = Default::default();
        Ok(Self { lanes, memory, launcher, cluster, code, detour, own, elsewhere })
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match self.lanes.find(args) {
            Some(Lane { cap: None, .. }) => self.launcher.bind(args.py()).call(args, kwargs),
            Some(Lane { cap: Some(cap), .. }) => self.launch_changed(&[*cap], args, kwargs),
            None => self.launch_by_passage(args, kwargs),
        }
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
    fn grid_of(&self, args: &Bound<'_, PyTuple>) -> Option<Dim3> {
        let axis = |at| args.get_borrowed_item(at).ok()?.extract::<u64>().ok();
        Some(Dim3::new(axis(0)?.saturating_mul(self.cluster), axis(1)?, axis(2)?))
    }

    #[cold]
    #[inline(never)]
    fn launch_by_passage<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let grid = self.grid_of(args);
        match grid.and_then(|grid| self.recall(grid, args)) {
            None => self.launch_anew(grid, args, kwargs),
            planned if planned == grid => self.launcher.bind(args.py()).call(args, kwargs),
            Some(Dim3 { x, y, z }) => {
                self.launch_changed(&[(0, x / self.cluster), (1, y), (2, z)], args, kwargs)
            }
        }
    }

    /// The grid to launch, if there is a passage and no index is found to wrap.
    fn recall(&self, grid: Dim3, args: &Bound<'_, PyTuple>) -> Option<Dim3> {
        // An argument's `__index__` may run any code, so no thread waits for the lock.
        let Memory { passages, quiet, .. } = &mut *self.memory.try_lock().ok()?;
        let (passage, planned) =
            passages.iter().rev().find_map(|own| Some((own, own.planned(grid)?)))?;
        let code = self.code.as_ref().map(Py::get);
        code.is_none_or(|code| code.is_quiet(planned, args, LAUNCHERS_OWN_ARGUMENTS, quiet))
            .then_some(())?;
        self.lanes.add(|| passage.lane(grid, planned, code, quiet.as_deref()));
        Some(planned)
    }

    /// Launches with other programs on some axes.
    #[inline(never)]
    fn launch_changed<'py>(
        &self,
        axes: &[(usize, u64)],
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let changed = args.to_list();
        for &(axis, programs) in axes {
            changed.set_item(axis, programs)?;
        }
        self.launcher.bind(args.py()).call(changed.to_tuple(), kwargs)
    }

    #[cold]
    fn launch_anew<'py>(
        &self,
        grid: Option<Dim3>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // A recording needs to see every launch.
        let grid = grid.filter(|_| hooks::recorder().is_none());
        let fits = |grid| {
            let is_quiet = |code: &Py<Code>| {
                code.get().is_quiet(grid, args, LAUNCHERS_OWN_ARGUMENTS, &mut None)
            };
            self.elsewhere.is_none()
                && self.own.planner.fits(&self.own.kernel, &self.own.request(grid))
                && self.code.as_ref().is_none_or(is_quiet)
        };
        let next = if grid.is_some_and(fits) { &self.launcher } else { &self.detour };
        let result = next.bind(args.py()).call(args, kwargs)?;
        grid.and_then(|grid| self.open_passage(grid));
        Ok(result)
    }

    /// Opens one around a grid that has just been launched.
    fn open_passage(&self, grid: Dim3) -> Option<()> {
        let Memory { passages, surveys, .. } = &mut *self.memory.try_lock().ok()?;
        let is_open = passages.iter().any(|own| own.planned(grid).is_some());
        if is_open || *surveys == MOST_SURVEYS || [grid.x, grid.y, grid.z].contains(&0) {
            return None;
        }
        *surveys += 1;
        let own = self.own.survey(grid, |survey| {
            let plan = survey.planner.plan(survey.kernel, survey.request).ok()?;
            (plan.launch_count() == 1).then(|| survey.region(plan))
        })?;
        let elsewhere = match &self.elsewhere {
            Some(subject) => Some(subject.survey(grid, |survey| survey.reach())?),
            None => None,
        };
        if passages.len() == MOST_PASSAGES {
            passages.remove(0);
        }
        passages.push(Passage { own, elsewhere });
        Some(())
    }
}

impl Passage {
    /// The lane of a launch that it holds, and whose indices are judged by `code` to be `quiet`.
    fn lane(
        &self,
        grid: Dim3,
        planned: Dim3,
        code: Option<&Code>,
        quiet: Option<&Known>,
    ) -> Option<Lane> {
        let (grid, planned) = (<[u64; 3]>::from(grid), <[u64; 3]>::from(planned));
        // A region that is more than a point caps one axis, to one figure, and leaves the others.
        let mut capped = (0..3).filter(|&axis| grid[axis] != planned[axis]);
        let cap = capped.next().map(|axis| (axis, planned[axis]));
        let own = self.own.grids().filter(|_| capped.next().is_none())?;
        let elsewhere = self.elsewhere.as_ref().map_or(Some(own.clone()), Reach::grids)?;
        let quiet = match code {
            Some(code) => Some((code, quiet?)),
            None => None,
        };
        let along = |axis: usize| {
            let is_capped = grid[axis] != planned[axis];
            let judged = quiet.filter(|_| !is_capped).map_or(&own, |(_, quiet)| &quiet.grid);
            let all = [&own[axis], &elsewhere[axis], &judged[axis]];
            let least = all.iter().fold(0, |least, range| least.max(*range.start()));
            let most = all.iter().fold(u64::MAX, |most, range| most.min(*range.end()));
            Integer::within(axis, &(least..=most))
        };
        let mut integers: SmallVec<_> = (0..3).map(along).collect();
        if let Some((code, quiet)) = quiet {
            integers.extend(code.integers(quiet, LAUNCHERS_OWN_ARGUMENTS)?);
        }
        Some(Lane { integers, cap })
    }

    fn planned(&self, grid: Dim3) -> Option<Dim3> {
        let is_alike_elsewhere = self.elsewhere.as_ref().is_none_or(|own| own.holds_grid(grid));
        self.own.with_grid(grid).filter(|_| is_alike_elsewhere).map(Recalled::grid)
    }
}
