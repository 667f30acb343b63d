//! Says which grid would fit.

use super::Breach;
use super::advice::{Advice, best, largest};
use crate::dim::{AXES, round_down, round_up};
use crate::{Axis, Block, Dim3, GridPolicy, Grouped, Indexing, Request, Rule, RuleSet};

impl Advice<'_> {
    fn strides(&self, axis: Axis) -> bool {
        self.case.indexing(axis) == Indexing::Stride
    }

    /// The grid that a figure for one axis goes into: as stated, or as derived.
    fn with_blocks(&self, grid: Dim3, axis: Axis, blocks: u64) -> Request {
        let derived = self.launch.items.map(|_| self.case.covering_grid(self.shape));
        self.launch.grid(self.launch.grid.or(derived).unwrap_or(grid).with(axis, blocks))
    }

    /// The most blocks along `axis` that cure the breach, and cover any stated items.
    fn fewer_blocks(&self, grid: Dim3, axis: Axis) -> Option<u64> {
        let Self { case, shape, .. } = self;
        let left = |blocks| self.left(&self.with_blocks(grid, axis, blocks));
        if self.launch.items.is_some() && !self.strides(axis) {
            let covering = case.covering(shape, axis);
            return (covering != 0 && left(covering).is_some()).then_some(covering);
        }
        let most = case.axis_cap(shape, axis).0.min(grid[axis]);
        largest(case.unit(axis), most, left)
            .or_else(|| largest(case.cluster_along(axis), most, left))
    }

    /// A smaller block helps only where each block then still takes the same items.
    fn fewer_threads(&self) -> Option<String> {
        let is_of_threads =
            matches!(self.breach, Breach::ThreadsPerAxis(_) | Breach::ThreadsPerLaunch);
        let axis = self.case.contract.block_axis.unwrap_or(Axis::X);
        (is_of_threads && !self.case.tile_follows_block(axis)).then(|| self.smaller_block())?
    }

    /// The cure for a long y or z.
    fn moved_to_x(&self, grid: Dim3, axis: Axis) -> Option<String> {
        if self.breach != Breach::GridDim(axis) || axis == Axis::X {
            return None;
        }
        let swapped = grid.with(Axis::X, grid[axis]).with(axis, grid.x);
        self.left(&Request { items: None, ..self.launch.grid(swapped) })?;
        let cure = format!("swap {axis} with x, the longest axis, in the launch and in the kernel");
        Some(match self.launch.items {
            Some(_) => cure,
            None => format!("{cure}: a grid of {swapped} fits"),
        })
    }

    pub(super) fn on_axis(&self, grid: Dim3, axis: Axis) -> String {
        let case = self.case;
        if case.axis_cap(self.shape, axis).0 == 0 {
            return "no grid of this block is small enough: index in 64 bits, or split the work"
                .to_owned();
        }
        let cures = case.fitting_cures(self.shape, self.breach);
        let (joint, rest) = match case.indexing(axis) {
            Indexing::Direct | Indexing::Infer => (", but ", case.why_no_cap(axis)),
            _ if case.request.policy == GridPolicy::Never => {
                (", but ", "the grid policy is `never`".to_owned())
            }
            Indexing::Offset if case.contract.cooperative => {
                ("; ", "a cooperative launch is never sliced".to_owned())
            }
            _ if case.unit(axis) > case.axis_cap(self.shape, axis).0 => {
                (", but ", format!("one granule of {} is too large", Grouped(case.unit(axis))))
            }
            _ if !cures => (", but ", "no cap or slices hold this much work: split it".to_owned()),
            Indexing::Stride => ("; ", "the kernel strides, so `plan` can cap the grid".to_owned()),
            Indexing::Offset => {
                ("; ", "the kernel takes an offset, so `plan` can slice the grid".to_owned())
            }
        };
        let smaller = match self.fewer_blocks(grid, axis) {
            // Blocks beyond the items do no work, so leaving them out drops none.
            Some(blocks) if self.launch.items.is_some() && !self.strides(axis) => {
                return format!("grid.{axis} = {} fits, and covers the items", Grouped(blocks));
            }
            Some(blocks) => format!("grid.{axis} = {} fits{joint}{rest}", Grouped(blocks)),
            None => rest,
        };
        let usual = || self.moved_to_x(grid, axis).or_else(|| self.fewer_threads());
        match (!cures).then(usual).flatten() {
            Some(usual) => format!("{usual}; {smaller}"),
            None => smaller,
        }
    }

    /// For a limit on all axes together.
    pub(super) fn on_total(&self, grid: Dim3) -> String {
        let mut axes = AXES;
        axes.sort_by_key(|&axis| (!self.strides(axis), std::cmp::Reverse(grid[axis])));
        let figures =
            axes.into_iter().filter_map(|axis| Some((axis, self.fewer_blocks(grid, axis)?)));
        let left = |&(axis, blocks): &(Axis, u64)| self.left(&self.with_blocks(grid, axis, blocks));
        let cure = "a kernel that is declared to stride is reduced to fit";
        let smaller = match best(figures, left) {
            Some((axis, blocks)) => format!("grid.{axis} = {} fits; {cure}", Grouped(blocks)),
            None => format!("give each block more work; {cure}"),
        };
        match self.fewer_threads().filter(|_| !self.case.fitting_cures(self.shape, self.breach)) {
            Some(usual) => format!("{usual}; {smaller}"),
            None => smaller,
        }
    }

    pub(super) fn on_coverage(&self, grid: Dim3, axis: Axis) -> String {
        let blocks = self.case.covering(self.shape, axis);
        let covering = self.with_blocks(grid, axis, blocks);
        if self.left(&covering).is_some() {
            let blocks = Grouped(blocks);
            return format!(
                "grid.{axis} = {blocks} covers them; leave the grid out to have it derived"
            );
        }
        let (broken, is_undecided) = self.breaches(self.case.facts, &covering);
        let rules = broken
            .iter()
            .fold(RuleSet::EMPTY.with_if(Rule::Residency, is_undecided), |all, breach| {
                all.with(breach.rule())
            });
        format!(
            "a grid that covers them breaks {rules}: make the kernel stride and declare it, or give \
             each block more work"
        )
    }

    pub(super) fn on_overrun(&self, grid: Dim3, axis: Axis) -> String {
        if !self.case.contract.no_bounds_check {
            return "no allowed block keeps the count of threads: if the kernel has a bounds check, \
                    state the items"
                .to_owned();
        }
        let fewer = self.launch.items.and_then(|_| self.fewer_blocks(grid, axis));
        (fewer.map(|blocks| format!("grid.{axis} = {} fits", Grouped(blocks))))
            .or_else(|| self.smaller_block())
            .unwrap_or_else(|| "add a bounds check, or pad the items to whole tiles".to_owned())
    }

    pub(super) fn on_items(&self, axis: Axis, limit: u64) -> String {
        let Self { case, shape, launch, .. } = self;
        let tile = shape.tile[axis];
        let part = |count: u64| Request {
            items: launch.items.map(|items| items.with(axis, count)),
            grid: launch.grid.map(|grid| match self.strides(axis) || launch.block == Block::Open {
                true => grid.with(axis, grid[axis].min(count / tile)),
                false => grid.with(axis, count / tile),
            }),
            ..*launch
        };
        let unit = tile.saturating_mul(case.cluster_along(axis));
        let split = match largest(unit, limit, |count| self.left(&part(count))) {
            Some(count) => {
                let grid = part(count).grid.filter(|&grid| Some(grid) != launch.grid);
                let grid = grid.map(|grid| format!(", with grid.{axis} = {}", Grouped(grid[axis])));
                format!(
                    "give each call at most {} items{}",
                    Grouped(count),
                    grid.unwrap_or_default()
                )
            }
            None => "split the work".to_owned(),
        };
        format!("index in 64 bits, or {split}; a cap or slices do not cure this")
    }

    pub(super) fn on_remainder(&self, grid: Dim3, axis: Axis) -> String {
        let cluster = self.case.cluster_along(axis);
        let cures = |blocks| self.left(&self.with_blocks(grid, axis, blocks)).is_some();
        let [next, last] = [round_up, round_down].map(|round| round(grid[axis], cluster));
        let cure = if cures(next) {
            format!("grid.{axis} = {} is the next multiple", Grouped(next))
        } else if self.strides(axis) && last != 0 && cures(last) {
            format!("grid.{axis} = {} fits", Grouped(last))
        } else {
            "use a cluster that divides it".to_owned()
        };
        format!("the grid counts blocks, not clusters: {cure}")
    }
}
