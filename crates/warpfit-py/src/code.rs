//! What a Triton kernel's code shows, and the integers of a launch that its indices depend on.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpfit_core::reading::{Input, Known, Outcome, Sizes};
use warpfit_core::{Dim3, Kernel, RuleSet};
use warpfit_formats::binary;
use warpfit_formats::code::Program;

use crate::invalid;
use crate::lane::Integer;

/// One compiled kernel that has been read.
#[pyclass(frozen, module = "warpfit._native")]
pub struct Code {
    pub kernel: Kernel,
    block: Dim3,
    /// For each parameter that is an integer: its argument's position, then those within tuples.
    paths: Vec<Option<Vec<usize>>>,
}

#[pymethods]
impl Code {
    /// `find_paths` is given the size of each parameter, and gives the path and the name of each.
    #[new]
    fn new(
        image: &[u8],
        symbol: &str,
        threads: u64,
        find_paths: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let mut reading = Program::new(image).read(symbol, None).map_err(invalid)?;
        let paths;
        (paths, reading.names) = find_paths.call1((&reading.parameters,))?.extract()?;
        let kernel = Kernel::default().with_reading(Arc::new(reading)).judged_at_launch();
        Ok(Self { kernel, block: threads.into(), paths })
    }

    /// The batch key `args`, with only those integers that an index depends on.
    fn stated(&self, args: &Bound<'_, PyTuple>) -> Vec<Option<i128>> {
        let mut stated = vec![None; self.paths.len()];
        let indices = self.kernel.reading().and_then(|reading| reading.indices.as_ref());
        for input in indices.iter().flat_map(|indices| indices.inputs()) {
            if let Some(own) = stated.get_mut(input.parameter) {
                *own = self.value(args, 0, input);
            }
        }
        stated
    }

    /// Whether an index is found to wrap, with some data if not with all.
    fn may_wrap(&self, grid: [u64; 3], args: &Bound<'_, PyTuple>) -> bool {
        !self.is_quiet(grid.into(), args, 0, &mut None)
    }
}

impl Code {
    /// Whether no index is found to wrap. The kernel's arguments are those of `args` from `first`
    /// on. `last` keeps the range that gave the answer, and is tried first.
    pub fn is_quiet(
        &self,
        grid: Dim3,
        args: &Bound<'_, PyTuple>,
        first: usize,
        last: &mut Option<Arc<Known>>,
    ) -> bool {
        let value = |input: &Input| self.value(args, first, input);
        last.as_ref().is_some_and(|known| known.holds(grid, &value))
            || self.is_quiet_anew(Sizes { grid, block: self.block, arguments: &value }, last)
    }

    #[cold]
    fn is_quiet_anew(&self, launch: Sizes, last: &mut Option<Arc<Known>>) -> bool {
        let Sizes { grid, block, arguments } = launch;
        let outcome = self.kernel.overflow_at_launch(grid, block, RuleSet::default(), arguments);
        *last = self.kernel.reading().and_then(|reading| reading.quiet_around(launch));
        !matches!(outcome, Outcome::Wraps(_))
    }

    /// The bounds of `known` on the arguments from `first` on, unless one is no plain integer.
    pub fn integers(&self, known: &Known, first: usize) -> Option<Vec<Integer>> {
        let passed =
            known.values.iter().filter_map(|(input, range)| Some((self.path(input)?, range)));
        let bounded = |(path, range): (&[usize], &Option<_>)| match path {
            [position] => Some(Integer::within(first + position, range.as_ref()?)),
            _ => None,
        };
        passed.map(bounded).collect()
    }

    fn path(&self, input: &Input) -> Option<&[usize]> {
        self.paths.get(input.parameter)?.as_deref().filter(|_| !input.is_field)
    }

    fn value(&self, args: &Bound<'_, PyTuple>, first: usize, input: &Input) -> Option<i128> {
        let (position, within) = self.path(input)?.split_first()?;
        let argument = args.get_borrowed_item(first + position).ok()?;
        let integer = |value: &Bound<PyAny>| match value.extract::<i64>() {
            Ok(value) => Some(value.into()),
            Err(_) => value.extract::<u64>().ok().map(i128::from),
        };
        if within.is_empty() {
            return integer(&argument);
        }
        integer(&within.iter().try_fold(argument.to_owned(), |outer, at| outer.get_item(at).ok())?)
    }
}

/// The registers that a thread of the kernel in a cubin or a code object takes.
#[pyfunction]
pub fn registers_of(image: &[u8]) -> PyResult<Option<u64>> {
    Ok(binary::read(image)
        .map_err(invalid)?
        .kernels
        .first()
        .and_then(|kernel| kernel.registers)
        .map(u64::from))
}
