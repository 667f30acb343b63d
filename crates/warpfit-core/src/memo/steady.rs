//! The plans whose figures follow from the sizes by a law.
//!
//! Every rule, warning and cap is monotone in the sizes once the block is fixed, and once the work
//! is a whole number of whatever must divide it. So if two requests, one no larger than the other
//! in any size, take the same [`Course`] and get the same plan but for the laws, every request
//! between them does too. What would break that argument has no course, or pins an axis.

use crate::dim::{AXES, gcd, lcm};
use crate::judge::{Case, Shape};
use crate::{Axis, Block, Dim3, GridPolicy, Indexing, Rule};

/// The blocks along one axis: the work divided by something, rounded up, and times something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Law {
    /// (2^64 − 1) / the divisor, which is also the most work for which the law is exact.
    reciprocal: u64,
    times: u64,
}

impl Law {
    const SAME: Self = Self::new(1, 1);

    const fn new(per: u64, times: u64) -> Self {
        Self { reciprocal: u64::MAX / per, times }
    }

    pub fn fixed(blocks: u64) -> Self {
        Self { reciprocal: 0, times: blocks }
    }

    /// The work is at least 1.
    #[inline(always)]
    pub fn blocks(self, work: u64) -> u64 {
        let whole = (u128::from(work) * u128::from(self.reciprocal)) >> 64;
        (whole as u64 + 1).wrapping_mul(self.times)
    }

    /// It stays at half, so that the last block does not overflow either.
    pub fn most_work(self) -> u64 {
        match self.reciprocal {
            0 => u64::MAX / 2,
            reciprocal => reciprocal / self.times / 2,
        }
    }
}

/// How one axis follows its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Track {
    pub asked: Law,
    pub planned: Law,
    /// The laws hold for multiples of this.
    pub step: u64,
}

/// What the search does with a request on one device, as far as that is the same for its neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Course {
    pub block: Dim3,
    pub causes: [Option<Rule>; 3],
    /// `None` for an axis whose work must stay as it is.
    pub tracks: [Option<Track>; 3],
}

impl Case<'_> {
    /// Calls `then` under the contract that the search goes by, unless that depends on what it finds.
    fn as_searched<T>(&self, then: impl FnOnce(&Case) -> Option<T>) -> Option<T> {
        if self.kernel.reading().is_none() {
            return then(self);
        }
        // A proof of the indices is not monotone.
        if self.judges_overflow() {
            return None;
        }
        let contract = self.contract_as_read(self.written_shape().map(|shape| shape.block));
        then(&self.under(&contract, self.request))
    }

    /// The block that the search tries a grid with first.
    pub(super) fn first_block(&self) -> Option<Dim3> {
        self.as_searched(|case| Some(case.first_legal_shape()?.block))
    }

    /// The course, if the first legal block fits in one launch. The grid is held to a law of the
    /// items along the axes on which `covers` says so, and else to its own figure.
    pub(super) fn course(&self, covers: [bool; 3]) -> Option<Course> {
        self.as_searched(|case| {
            let shape = case.first_legal_shape().filter(|_| !case.contract.cooperative)?;
            let is_read_alike = case.kernel.reading().is_none()
                || case.contract_as_read(Some(shape.block)) == *case.contract;
            let (grid, causes) = case.one_launch(&shape).filter(|_| is_read_alike)?;
            let mut tracks = AXES.map(|axis| {
                let capped = causes[axis as usize].map(|_| grid[axis]);
                case.track(&shape, axis, covers[axis as usize], capped)
            });
            case.pin_around_caps(causes, &mut tracks)?;
            Some(Course { block: shape.block, causes, tracks })
        })
    }

    /// The axes on which a grid that is stated beside the items is the one that covers them.
    pub(super) fn covers_as_written(&self) -> [bool; 3] {
        // A choice of block has cells of the grid too, and those are not the cells of the items.
        let shape = self.written_shape().filter(|_| self.request.block != Block::Open);
        let stated = shape.zip(self.request.grid);
        AXES.map(|axis| {
            stated.is_some_and(|(shape, grid)| grid[axis] == self.covering(&shape, axis))
        })
    }

    /// The laws of `first_grid`.
    fn track(&self, shape: &Shape, axis: Axis, covers: bool, capped: Option<u64>) -> Option<Track> {
        let written = self.written_shape().unwrap_or(*shape);
        let (cluster, tile, written_tile) =
            (self.cluster_along(axis), shape.tile[axis], written.tile[axis]);
        let covering = |tile: u64| Some(Law::new(tile.checked_mul(cluster)?, cluster));
        let is_recomputed =
            self.request.grid.is_none() || !self.keeps_blocks(&written, shape, axis);
        let (asked, recomputed, step) = match (self.request.items, self.request.grid) {
            (Some(_), grid) => {
                let asked = match grid {
                    Some(grid) if !covers => Law::fixed(grid[axis]),
                    _ => covering(written_tile)?,
                };
                let whole_tiles = || lcm(tile, written_tile).checked_mul(cluster);
                let step = if self.contract.no_bounds_check { whole_tiles()? } else { 1 };
                (asked, covering(tile)?, step)
            }
            // A repair adds no thread to a grid, so the new blocks must divide the old ones' work.
            (None, _) => {
                let common = gcd(tile, written_tile);
                let per = if is_recomputed { tile / common } else { 1 };
                (Law::SAME, Law::new(per, written_tile / common), per.checked_mul(cluster)?)
            }
        };
        let planned = capped.map_or(if is_recomputed { recomputed } else { asked }, Law::fixed);
        Some(Track { asked, planned, step })
    }

    /// A cap that shrinks as the work grows can make another axis too large for middling work only.
    fn pin_around_caps(
        &self,
        causes: [Option<Rule>; 3],
        tracks: &mut [Option<Track>; 3],
    ) -> Option<()> {
        let strides = |&axis: &Axis| self.indexing(axis) == Indexing::Stride;
        // Whole waves of whole granules are not monotone.
        if self.request.policy == GridPolicy::Always
            && AXES.into_iter().filter(strides).any(|axis| self.unit(axis) != 1)
        {
            return None;
        }
        let mut capped = AXES.into_iter().filter_map(|axis| Some((axis, causes[axis as usize]?)));
        let Some((axis, cause)) = capped.next() else { return Some(()) };
        if capped.next().is_some() || cause == Rule::Cluster || self.contract.rewritten {
            return None;
        }
        let others = || AXES.into_iter().filter(move |&other| other != axis);
        let may_change =
            |other| matches!(self.indexing(other), Indexing::Stride | Indexing::Offset);
        if !matches!(cause, Rule::GridDim | Rule::ThreadsPerAxis) && others().any(may_change) {
            others().for_each(|other| tracks[other as usize] = None);
        }
        Some(())
    }
}
