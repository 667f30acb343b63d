//! The work to do, and the launch that the caller has in mind.

use crate::text::keyword_enum;
use crate::{Axis, Dim3, InvalidInput, Kernel, Mapping, Rule, RuleSet};

/// How a request gives its block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Block {
    /// The planner chooses it.
    #[default]
    Open,
    /// In threads.
    Threads(Dim3),
    /// In warps along x, whose threads depend on the device.
    Warps(u64),
}

keyword_enum! {
    /// When a strided axis is reduced.
    #[derive(Default)]
    #[non_exhaustive]
    GridPolicy, "grid policy" {
        /// Only when a rule would break.
        #[default]
        OverflowOnly = "overflow-only",
        /// To a multiple of the resident blocks.
        Always = "always",
        /// To the resident blocks divided by the other axes.
        Fill = "fill",
        /// Never, and nothing is sliced.
        Never = "never",
    }
}

/// A grid, or items, or both, with whatever else the caller has decided.
///
/// ```
/// use warpfit_core::Request;
///
/// let elementwise = Request::for_items(1 << 33); // the planner chooses the block
/// let row_wise = Request::for_rows(8_192, 32_000); // one block a row
/// let as_written = Request::for_grid([64, 70_000]).block(256).smem(65_536);
/// # assert!(elementwise != row_wise && as_written.items.is_none());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Request {
    /// The grid, in blocks.
    pub grid: Option<Dim3>,
    /// The work, in the items that the contract's mapping deals out.
    pub items: Option<Dim3>,
    /// The block.
    pub block: Block,
    /// The length of the row that each block works on. The items are then rows.
    pub row_len: Option<u64>,
    /// Bytes of dynamic shared memory.
    pub smem: Option<u64>,
    /// The cluster, in blocks.
    pub cluster: Option<Dim3>,
    /// When a strided axis is reduced.
    pub policy: GridPolicy,
    /// The policy rules that are switched off.
    pub allowed: RuleSet,
}

impl Request {
    /// A request that states nothing yet.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// A request for this many items.
    #[inline]
    pub fn for_items(items: impl Into<Dim3>) -> Self {
        Self::new().items(items)
    }

    /// A request for this grid.
    #[inline]
    pub fn for_grid(grid: impl Into<Dim3>) -> Self {
        Self::new().grid(grid)
    }

    /// A request for one block a row, with a grid that does not depend on the block.
    #[inline]
    pub fn for_rows(rows: impl Into<Dim3>, row_len: u64) -> Self {
        Self::for_items(rows).row_len(row_len)
    }

    /// States the grid, in blocks.
    #[inline]
    pub fn grid(self, grid: impl Into<Dim3>) -> Self {
        Self { grid: Some(grid.into()), ..self }
    }

    /// States the work.
    #[inline]
    pub fn items(self, items: impl Into<Dim3>) -> Self {
        Self { items: Some(items.into()), ..self }
    }

    /// States the block in threads.
    #[inline]
    pub fn block(self, threads: impl Into<Dim3>) -> Self {
        Self { block: Block::Threads(threads.into()), ..self }
    }

    /// States the block in warps.
    #[inline]
    pub const fn num_warps(self, warps: u64) -> Self {
        Self { block: Block::Warps(warps), ..self }
    }

    /// States the length of the row that each block works on.
    #[inline]
    pub const fn row_len(self, row_len: u64) -> Self {
        Self { row_len: Some(row_len), ..self }
    }

    /// States the bytes of dynamic shared memory.
    #[inline]
    pub const fn smem(self, bytes: u64) -> Self {
        Self { smem: Some(bytes), ..self }
    }

    /// States the cluster. The grid is still in blocks.
    #[inline]
    pub fn cluster(self, blocks: impl Into<Dim3>) -> Self {
        Self { cluster: Some(blocks.into()), ..self }
    }

    /// Sets when a strided axis is reduced.
    #[inline]
    pub const fn policy(self, policy: GridPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Switches off a [policy rule](Rule::is_policy). Any other rule makes the request invalid.
    #[inline]
    pub const fn allow(self, rule: Rule) -> Self {
        Self { allowed: self.allowed.with(rule), ..self }
    }

    /// A copy for cold code. It is made number by number, since a plain one would be a pointer to
    /// the original, which then has to be in memory on the hot path too.
    #[doc(hidden)]
    #[inline(always)]
    pub fn rebuilt(&self) -> Self {
        let size = |Dim3 { x, y, z }| Dim3::ONE.with(Axis::X, x).with(Axis::Y, y).with(Axis::Z, z);
        let block = match self.block {
            Block::Open => Block::Open,
            Block::Threads(threads) => Block::Threads(size(threads)),
            Block::Warps(warps) => Block::Warps(warps),
        };
        let (grid, items, cluster) =
            (self.grid.map(size), self.items.map(size), self.cluster.map(size));
        Self { grid, items, block, cluster, ..*self }
    }

    /// Whether the stated work is zero.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.items.or(self.grid).is_some_and(Dim3::has_zero)
    }

    /// Refuses what has no meaning. A size that is merely too large is left for the rules.
    #[inline]
    pub(crate) fn validate(&self, kernel: &Kernel) -> Result<(), InvalidInput> {
        self.flaw(kernel).map_or(Ok(()), |flaw| Err(kernel.invalid(flaw)))
    }

    #[inline]
    pub(crate) fn flaw(&self, kernel: &Kernel) -> Option<&'static str> {
        let along_x = kernel.contract().mapping[0];
        Some(if let Some(flaw) = kernel.flaw() {
            flaw
        } else if self.row_len.is_some()
            && matches!(along_x, Mapping::PerThread(_) | Mapping::PerBlockRow)
        {
            "a row length means that blocks take whole rows, so the items on x cannot also \
             depend on the block's threads"
        } else if matches!(self.block, Block::Warps(_))
            && self.items.is_some()
            && self.row_len.is_none()
            && along_x == Mapping::Unstated
        {
            "num_warps with items needs a mapping: state the items per block or per thread"
        } else if self.allowed.union(RuleSet::POLICY) != RuleSet::POLICY {
            "only the policy rules threads-per-launch, empty-grid, index-width and contract can \
             be allowed"
        } else {
            return None;
        })
    }
}
