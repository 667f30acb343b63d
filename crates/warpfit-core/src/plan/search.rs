//! Finds the first block and layout that break no rule, or says what stands in the way.

use super::grid::Layout;
use super::{Asked, Outline};
use crate::judge::{Breach, Case, Fault, Shape};
use crate::{Axis, Block, BlockRule, Dim3, GridPolicy, Indexing, Report, Rule};

pub(crate) const MAX_LAUNCHES: u64 = 1 << 20;

impl Case<'_> {
    /// Whether the grid policy leaves a legal grid as it is.
    #[inline(always)]
    pub(crate) fn keeps_legal_grid(&self) -> bool {
        matches!(self.request.policy, GridPolicy::OverflowOnly | GridPolicy::Never)
    }

    /// The plan of a launch that needs no repair.
    #[inline(always)]
    pub(crate) fn unchanged(&self, shape: &Shape, grid: Dim3) -> Outline {
        self.outline(shape, &Layout::whole(grid), None)
    }

    /// Searches by the facts and the contract alone.
    pub(super) fn search_stated(&self, max_launches: u64) -> Result<Outline, Box<Report>> {
        if self.request.is_empty() {
            return Ok(self.empty_outline());
        }
        let written = self.written_shape();
        let found = match written {
            _ if self.is_beyond_repair(written.as_ref()) => Err(None),
            Some(written) => self.first_fit(self.stated_shapes(written), max_launches),
            None => self.first_fit(self.open_shapes(), max_launches),
        };
        match found {
            Ok((shape, layout, cause)) => {
                Ok(self.outline(&shape, &layout, cause.filter(|_| written.is_some())))
            }
            Err(nearest) => Err(self.refusal(nearest, max_launches)),
        }
    }

    fn stated_shapes(&self, written: Shape) -> impl Iterator<Item = Shape> {
        let smaller =
            self.flexible_axis(written.block).map(|axis| self.smaller_shapes(written.block, axis));
        let smaller =
            smaller.into_iter().flatten().filter(move |shape| shape.block != written.block);
        std::iter::once(written).chain(smaller)
    }

    /// The first block of the search that breaks no rule by itself.
    pub(crate) fn first_legal_shape(&self) -> Option<Shape> {
        let is_legal = |shape: &Shape| {
            let mut is_legal = true;
            self.block_faults(shape, &mut |_| is_legal = false);
            is_legal
        };
        match self.written_shape() {
            Some(written) => self.stated_shapes(written).find(is_legal),
            None => self.open_shapes().find(is_legal),
        }
    }

    /// The grid with the cause of each cap, if the search ends at `shape` in one launch.
    pub(crate) fn one_launch(&self, shape: &Shape) -> Option<(Dim3, [Option<Rule>; 3])> {
        let (_, layout, _) = self.first_fit(std::iter::once(*shape), 1).ok()?;
        let is_repairable = !self.is_beyond_repair(self.written_shape().as_ref());
        (is_repairable && layout.slice_cause.is_none()).then_some((layout.grid, layout.grid_causes))
    }

    /// A smaller block recomputes the grid and the shared memory. That must not hide a launch
    /// whose own figures contradict each other.
    fn is_beyond_repair(&self, written: Option<&Shape>) -> bool {
        let mut is_beyond = false;
        self.kernel_faults(&mut |_| is_beyond = true);
        if let Some(shape) = written {
            let mut report = |fault: Fault| {
                is_beyond |= matches!(
                    fault.breach,
                    Breach::Coverage(_) | Breach::Overrun(_) | Breach::SmemBelowFormula
                )
            };
            if self.contract.smem.is_some() {
                self.block_faults(shape, &mut report);
            }
            if let Some((grid, _)) = self.request.grid.zip(self.request.items) {
                self.work_faults(shape, grid, &mut report);
            }
        }
        is_beyond
    }

    /// The first of `shapes` that fits, with the rule that stopped the first of all. Failing that,
    /// the first whose block is legal.
    fn first_fit(
        &self,
        shapes: impl Iterator<Item = Shape>,
        max_launches: u64,
    ) -> Result<(Shape, Layout, Option<Rule>), Option<Shape>> {
        let (mut cause, mut nearest) = (None, None);
        for shape in shapes {
            let mut broken = None;
            self.block_faults(&shape, &mut |fault: Fault| broken = broken.or(Some(fault.breach)));
            if broken.is_none() {
                let layout = self.fit_grid(&shape, self.first_grid(&shape), max_launches);
                self.layout_faults(&shape, &layout, max_launches, &mut |fault: Fault| {
                    broken = broken.or(Some(fault.breach))
                });
                if broken.is_none() {
                    if self.undecided_residency(&shape, layout.slice).is_none() {
                        return Ok((shape, layout, cause));
                    }
                    broken = Some(Breach::Residency);
                }
                // Where the grid falls short, the largest block comes nearest.
                let falls_short = matches!(broken, Some(Breach::Coverage(_) | Breach::GridDim(_)));
                // A block that would add threads is no repair, so it is not near to one.
                let adds_threads =
                    matches!(broken, Some(Breach::Overrun(_))) && self.request.items.is_none();
                if !adds_threads
                    && nearest.is_none_or(|nearest: Shape| {
                        falls_short && shape.tile.product() > nearest.tile.product()
                    })
                {
                    nearest = Some(shape);
                }
            }
            cause = cause.or(broken.map(Breach::rule));
        }
        Err(nearest)
    }

    /// The grid before any cap: as written, but recomputed where a smaller block takes fewer items.
    pub(crate) fn first_grid(&self, shape: &Shape) -> Dim3 {
        let Some(grid) = self.request.grid else {
            return self.covering_grid(shape);
        };
        match self.written_shape() {
            Some(written) if written.tile != shape.tile => Dim3::from_fn(|axis| {
                let stays = self.keeps_blocks(&written, shape, axis);
                if stays { grid[axis] } else { self.covering(shape, axis) }
            }),
            _ => grid,
        }
    }

    /// Whether a stated grid stays on `axis` when the block changes.
    pub(crate) fn keeps_blocks(&self, written: &Shape, shape: &Shape, axis: Axis) -> bool {
        written.tile[axis] == shape.tile[axis] || self.indexing(axis) == Indexing::Stride
    }

    fn layout_faults(
        &self,
        shape: &Shape,
        layout: &Layout,
        max_launches: u64,
        report: &mut impl FnMut(Fault),
    ) {
        self.launch_faults(shape, layout.slice, report);
        self.work_faults(shape, layout.grid, report);
        if self.request.items.is_none() && !self.contract.no_bounds_check {
            self.added_thread_faults(shape, layout.grid, report);
        }
        Breach::TooManyLaunches.if_above(layout.launch_count(), max_launches, report);
    }

    /// Whether a cap or slices cure `breach` with this block.
    pub(crate) fn fitting_cures(&self, shape: &Shape, breach: Breach) -> bool {
        if shape.block.has_zero() {
            return false;
        }
        let layout = self.fit_grid(shape, self.first_grid(shape), MAX_LAUNCHES);
        let mut cures = true;
        self.layout_faults(shape, &layout, MAX_LAUNCHES, &mut |fault: Fault| {
            cures &= fault.breach != breach && fault.breach != Breach::TooManyLaunches
        });
        cures
    }

    /// What is still broken once all allowed repairs are made on the `nearest` legal block, or,
    /// without one, all that is broken as written.
    #[cold]
    fn refusal(&self, nearest: Option<Shape>, max_launches: u64) -> Box<Report> {
        let shape = match (nearest, self.written_shape()) {
            (Some(shape), _) => shape,
            (None, Some(_)) => return Box::new(self.check_stated()),
            (None, None) => self
                .open_shapes()
                .min_by_key(|shape| shape.threads)
                .unwrap_or(self.shape(Dim3::ONE)),
        };
        let grid = self.first_grid(&shape);
        let layout =
            nearest.map_or(Layout::whole(grid), |_| self.fit_grid(&shape, grid, max_launches));
        let mut violations = Vec::new();
        let mut report = |fault: Fault| {
            let is_of_slice = matches!(fault.breach, Breach::ThreadsPerAxis(_));
            violations.push(self.explain(
                &fault,
                &shape,
                Some(if is_of_slice { layout.slice } else { layout.grid }),
            ));
        };
        self.kernel_faults(&mut report);
        self.block_faults(&shape, &mut report);
        if nearest.is_some() {
            self.layout_faults(&shape, &layout, max_launches, &mut report);
        }
        let as_written = self.report_stated(false);
        Box::new(Report {
            violations,
            undecided: self.undecided_residency(&shape, layout.slice).filter(|_| nearest.is_some()),
            unchecked: self.unchecked(true, true).union(as_written.cautions.unchecked()),
            block: Some(shape.block),
            smem: shape.smem,
            grid: Some(grid),
            ..as_written
        })
    }

    #[inline(always)]
    fn outline(&self, shape: &Shape, layout: &Layout, block_cause: Option<Rule>) -> Outline {
        let asked = block_cause.and_then(|_| self.written_shape()).unwrap_or(*shape);
        let is_untouched = block_cause.is_none() && layout.grid_causes.iter().all(Option::is_none);
        let asked_grid = if is_untouched { layout.grid } else { self.first_grid(&asked) };
        let is_open = self.request.block == Block::Open;
        let mut cautions = self.cautions(&asked, Some(asked_grid));
        if !is_untouched {
            cautions.wide_step = self.wide_step(shape, layout.grid);
        }
        Outline {
            device: self.device.fingerprint(),
            kernel: self.kernel.fingerprint(),
            variant: 0,
            notes: None,
            cautions,
            unchecked: self.unchecked(true, true).union(cautions.unchecked()),
            allowed: self.request.allowed,
            needs_recompile: self.contract.block == BlockRule::Recompile
                && (is_open || block_cause.is_some()),
            block: shape.block,
            smem: shape.smem,
            lanes: self.lanes,
            grid: layout.grid,
            slice: layout.slice,
            launch_count: crate::dim::saturate(layout.launch_count()),
            takes_slice: self.contract.takes_slice(),
            cluster: self.cluster(),
            cooperative: self.contract.cooperative,
            asked_grid,
            asked_smem: asked.smem,
            asked: (!is_untouched || layout.slice_cause.is_some()).then_some(Asked {
                block: asked.block,
                num_warps: if let Block::Warps(warps) = self.request.block {
                    Some(warps)
                } else {
                    None
                },
                block_cause,
                grid_causes: layout.grid_causes,
                slice_cause: layout.slice_cause,
            }),
        }
    }

    fn empty_outline(&self) -> Outline {
        let shape = self.written_shape().unwrap_or_else(|| self.shape(self.lanes.into()));
        let mut outline = self.outline(&shape, &Layout::whole(Dim3::new(0, 0, 0)), None);
        outline.launch_count = 0;
        outline.needs_recompile = false;
        outline.cautions.zero_grid =
            self.request.items.is_none() && !self.request.allowed.contains(Rule::EmptyGrid);
        outline
    }
}
