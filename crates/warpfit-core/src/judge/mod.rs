//! The launch rules, each written once. `check` reports what they find; `plan` searches under them.

mod advice;
mod block;
mod case;
mod caution;
mod explain;
mod fault;
mod findings;
mod grid;
mod grid_help;
mod headroom;
mod help;
mod launcher;
mod memory;
mod overflow;
mod strides;
mod work;

pub(crate) use case::{Case, Shape};
pub(crate) use caution::{Cautions, unstated};
pub(crate) use fault::{Breach, Fault};
pub(crate) use findings::{add_new, quiet_lanes};
pub(crate) use grid::Ceiling;
pub use headroom::Headroom;
pub(crate) use overflow::{Said, refuses};

use crate::dim::AXES;
use crate::{Axis, Contract, Dim3, Facts, Indexing, Mapping, Report, Request};

impl Case<'_> {
    /// Judges the launch as written, however little of it is stated.
    pub(crate) fn check(&self) -> Report {
        if self.kernel.reading().is_none() {
            return self.check_stated();
        }
        let block = self.written_shape().map(|shape| shape.block);
        let contract = self.contract_as_read(block);
        let case = self.under(&contract, self.request);
        case.with_code(case.check_stated(), false)
    }

    /// Reports the faults of the launch as written, each with the block and grid that were judged.
    /// Gives that block, and the grid if it does not just stand in for one.
    fn written_faults(
        &self,
        mut note: impl FnMut(Fault, &Shape, Option<Dim3>),
    ) -> (Shape, Option<Dim3>) {
        let written = self.written_shape();
        // One thread is a lower bound on any block, so what it breaks stays broken.
        let shape = written.unwrap_or_else(|| self.shape(Dim3::ONE));
        let grid = self.grid_for(&shape);
        let mut note = |fault: Fault| {
            if self.stands(&fault, written.is_some()) {
                note(fault, &shape, grid);
            }
        };
        self.kernel_faults(&mut note);
        self.block_faults(&shape, &mut note);
        if let Some(grid) = grid {
            self.grid_faults(&shape, grid, &mut note);
        }
        (shape, grid.filter(|_| written.is_some() || !self.grid_follows_block()))
    }

    /// As [`check`](Self::check), by the facts and the contract alone.
    pub(crate) fn check_stated(&self) -> Report {
        self.report_stated(true)
    }

    /// The same, with violations only if it `explains`: their help is most of its cost.
    pub(crate) fn report_stated(&self, explains: bool) -> Report {
        let (written, mut violations) = (self.written_shape(), Vec::new());
        let (shape, grid) = self.written_faults(|fault, shape, grid| {
            violations.extend(explains.then(|| self.explain(&fault, shape, grid)))
        });
        let cautions = self.cautions(&shape, grid);
        let undecided = match grid {
            Some(grid) => self.undecided_residency(&shape, grid),
            None if self.states_nothing() => Some("nothing was stated that could be judged".into()),
            None => None,
        };
        Report {
            violations,
            undecided,
            is_empty: self.request.is_empty(),
            unchecked: self
                .unchecked(written.is_some(), grid.is_some())
                .union(cautions.unchecked()),
            cautions,
            block: written.map(|shape| shape.block),
            smem: shape.smem,
            grid,
            passed_over: Vec::new(),
            forecasts: Vec::new(),
            findings: Vec::new(),
            gap: None,
        }
    }

    /// The launch, if it is stated in full and plainly legal. Nearly every launch is, so this is
    /// the path that must be fast: it runs the same rules, and puts nothing into words.
    #[inline(always)]
    pub(crate) fn legal_as_written(&self) -> Option<(Shape, Dim3)> {
        if self.request.flaw(self.kernel).is_some()
            || self.contract.cooperative
            || self.request.is_empty()
            || self.lanes > self.kernel.quiet_lanes()
        {
            return None;
        }
        let shape = self.written_shape()?;
        let grid = self.grid_for(&shape)?;
        let mut is_legal = true;
        let mut report = |_| is_legal = false;
        self.kernel_faults(&mut report);
        self.block_faults(&shape, &mut report);
        self.grid_faults(&shape, grid, &mut report);
        is_legal.then_some((shape, grid))
    }

    /// Whether a fault holds for what the caller wrote, and not just for what stood in for it.
    #[cold]
    fn stands(&self, fault: &Fault, has_block: bool) -> bool {
        match fault.breach {
            Breach::EmptyGrid(_) => self.request.grid.is_some(),
            _ if has_block => true,
            Breach::RequiredBlock(_)
            | Breach::PartialWarp
            | Breach::WarpsNotPow2
            | Breach::ThreadsNotPow2
            | Breach::UnlistedBlock => false,
            Breach::Coverage(axis) | Breach::Overrun(axis) => !self.tile_follows_block(axis),
            Breach::ThreadsPerAxis(axis) if self.grid_follows_block() => {
                self.indexing(axis) != Indexing::Stride
                    && self.mapping(axis) != Mapping::PerBlockRow
            }
            Breach::ThreadsPerLaunch if self.grid_follows_block() => {
                AXES.iter().all(|&axis| self.indexing(axis) != Indexing::Stride)
                    && !self.rows_shorten_two_axes()
            }
            Breach::GridDim(axis)
            | Breach::LogicalGrid(axis)
            | Breach::StrideIndex(axis)
            | Breach::PaddedIndex(axis) => {
                !(self.grid_follows_block() && self.tile_follows_block(axis))
            }
            Breach::Residency | Breach::LauncherOverflow => !self.grid_follows_block(),
            _ => true,
        }
    }

    /// Whether the grid is to be derived from the items and a block.
    fn grid_follows_block(&self) -> bool {
        let follows = |axis| match self.mapping(axis) {
            // A block has no threads along y or z unless the contract speaks of them.
            Mapping::Unstated => axis == Axis::X || self.contract.block_axis == Some(axis),
            _ => self.tile_follows_block(axis),
        };
        self.request.grid.is_none() && AXES.into_iter().any(follows)
    }

    /// A taller block then lowers the threads of the launch, so one thread is no lower bound.
    fn rows_shorten_two_axes(&self) -> bool {
        let shortens = |&axis: &Axis| {
            self.request.items.is_some_and(|items| items[axis] > 1)
                && (self.mapping(axis) == Mapping::PerBlockRow
                    || (axis == Axis::Y && self.tile_follows_block(axis)))
        };
        AXES.into_iter().filter(shortens).count() > 1
    }

    fn states_nothing(&self) -> bool {
        let blank = Request {
            policy: self.request.policy,
            allowed: self.request.allowed,
            ..Default::default()
        };
        *self.request == blank && *self.facts == Facts::new() && *self.contract == Contract::new()
    }
}
