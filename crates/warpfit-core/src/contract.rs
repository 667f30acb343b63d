//! What only a kernel's author knows.

use crate::block_sizes::BlockSizes;
use crate::dim::AXES;
use crate::text::keyword_enum;
use crate::{Axis, Dim3, InvalidInput};

/// How items are dealt out along one grid axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mapping {
    /// Judged as one item a thread, but the block may not change under a stated grid.
    #[default]
    Unstated,
    /// Each thread takes this many items.
    PerThread(u64),
    /// Each block takes this many items, whatever its size.
    PerBlock(u64),
    /// Each row of the block takes one item, so a block takes `block.y` of them.
    PerBlockRow,
}

keyword_enum! {
    /// How a kernel finds its work along one grid axis.
    #[derive(Default)]
    #[non_exhaustive]
    Indexing, "indexing" {
        /// It needs a block for every tile.
        #[default]
        Direct = "direct",
        /// Any grid covers the work, and no buffer or argument depends on the launched grid
        /// unless it is taken from the plan.
        Stride = "stride",
        /// It takes a trailing [`SliceArg`](crate::SliceArg), and so can run in slices.
        Offset = "offset",
        /// It strides if its PTX proves that, and is direct otherwise. No buffer or argument
        /// depends on the launched grid unless it is taken from the plan.
        Infer = "infer",
    }
}

keyword_enum! {
    /// Which blocks a kernel is right for. Any but `Fixed` promises that no buffer or argument
    /// depends on the block or the grid, unless it is taken from the plan.
    #[derive(Default)]
    #[non_exhaustive]
    BlockRule, "block rule" {
        /// Only the block that the request states.
        #[default]
        Fixed = "fixed",
        /// Any whole number of warps.
        AnyWarps = "any-warps",
        /// Any power of two of warps.
        Pow2Warps = "pow2-warps",
        /// A power of two of warps, chosen before compiling. When the request counts warps, the
        /// grid does not depend on them unless a mapping says so: this is Triton's rule.
        Recompile = "recompile",
        /// Any block, whole warps or not.
        Any = "any",
        /// Any power of two of threads, from 1 up.
        Pow2Threads = "pow2-threads",
    }
}

keyword_enum! {
    /// The type in which a kernel computes its indices.
    #[non_exhaustive]
    IndexWidth, "index width" {
        /// `int`.
        I32 = "i32",
        /// `unsigned int`.
        U32 = "u32",
        /// `unsigned long long`.
        U64 = "u64",
    }
}

impl IndexWidth {
    /// The largest index.
    pub const fn max_index(self) -> u64 {
        match self {
            Self::I32 => i32::MAX as u64,
            Self::U32 => u32::MAX as u64,
            Self::U64 => u64::MAX,
        }
    }
}

/// The warp size that a kernel's code assumes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lanes {
    /// Not known, so not checked.
    #[default]
    Unstated,
    /// It is right for any warp size.
    Any,
    /// It is right for this warp size only.
    Exactly(u64),
}

/// Dynamic shared memory as a function of the block, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SmemFormula {
    /// Bytes for any block.
    pub fixed: u64,
    /// Bytes for each warp.
    pub per_warp: u64,
    /// Bytes for each thread.
    pub per_thread: u64,
}

impl SmemFormula {
    pub(crate) fn bytes(self, threads: u64, lanes: u64) -> u64 {
        self.fixed
            .saturating_add(self.per_warp.saturating_mul(threads.div_ceil(lanes)))
            .saturating_add(self.per_thread.saturating_mul(threads))
    }
}

/// What a kernel tolerates. Every repair needs its permission: an empty contract allows no change.
///
/// ```
/// use warpfit_core::{Axis, BlockRule, Contract, IndexWidth};
///
/// // for (u64 i = thread_index(); i < n; i += thread_count())
/// let contract = Contract::new()
///     .items_per_thread(1)
///     .stride(Axis::X)
///     .block(BlockRule::AnyWarps)
///     .index_width(IndexWidth::U64);
/// assert_ne!(contract, Contract::new());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Contract {
    /// How items are dealt out, for x, y and z.
    pub mapping: [Mapping; 3],
    /// How the kernel finds its work, for x, y and z.
    pub indexing: [Indexing; 3],
    /// Caps and slices are multiples of this many blocks.
    pub granule: Dim3,
    /// Which blocks the kernel is right for.
    pub block: BlockRule,
    pub(crate) block_sizes: BlockSizes,
    /// The axis along which the block may change. Without it, only a 1-D block changes.
    pub block_axis: Option<Axis>,
    /// The kernel's index type.
    pub index_width: Option<IndexWidth>,
    /// Dynamic shared memory by block. Without it, the request's figure is never lowered.
    pub smem: Option<SmemFormula>,
    /// The warp size that the code assumes.
    pub lanes: Lanes,
    /// Whether every thread works, so that the blocks must cover the items exactly.
    pub no_bounds_check: bool,
    /// Whether blocks wait for each other.
    pub cooperative: bool,
    /// Whether a tool made the offset axes, and not the author. The work of all axes together must
    /// then fit the index width, which is taken as `i32` unless it is stated.
    #[doc(hidden)]
    pub rewritten: bool,
    /// Whether Triton compiles the kernel and launches it.
    #[doc(hidden)]
    pub triton: bool,
}

impl Default for Contract {
    fn default() -> Self {
        Self::new()
    }
}

impl Contract {
    /// The empty contract.
    pub const fn new() -> Self {
        Self {
            mapping: [Mapping::Unstated; 3],
            indexing: [Indexing::Direct; 3],
            granule: Dim3::ONE,
            block: BlockRule::Fixed,
            block_sizes: BlockSizes::ANY,
            block_axis: None,
            index_width: None,
            smem: None,
            lanes: Lanes::Unstated,
            no_bounds_check: false,
            cooperative: false,
            rewritten: false,
            triton: false,
        }
    }

    /// Sets how items are dealt out along `axis`.
    pub const fn mapping(mut self, axis: Axis, mapping: Mapping) -> Self {
        self.mapping[axis as usize] = mapping;
        self
    }

    /// Each thread takes this many items along each axis.
    pub fn items_per_thread(self, items: impl Into<Dim3>) -> Self {
        let items = items.into();
        Self { mapping: AXES.map(|axis| Mapping::PerThread(items[axis])), ..self }
    }

    /// Each block takes this many items along each axis.
    pub fn items_per_block(self, items: impl Into<Dim3>) -> Self {
        let items = items.into();
        Self { mapping: AXES.map(|axis| Mapping::PerBlock(items[axis])), ..self }
    }

    /// The kernel strides along `axis`: see [`Indexing::Stride`].
    pub const fn stride(mut self, axis: Axis) -> Self {
        self.indexing[axis as usize] = Indexing::Stride;
        self
    }

    /// The kernel can run in slices along `axis`: see [`Indexing::Offset`].
    pub const fn offset(mut self, axis: Axis) -> Self {
        self.indexing[axis as usize] = Indexing::Offset;
        self
    }

    /// Lets the kernel's code decide each axis that is direct so far: see [`Indexing::Infer`].
    pub fn infer(self) -> Self {
        let infer = |own| if own == Indexing::Direct { Indexing::Infer } else { own };
        Self { indexing: self.indexing.map(infer), ..self }
    }

    /// Caps and slices must be multiples of this many blocks.
    pub fn granule(self, blocks: impl Into<Dim3>) -> Self {
        Self { granule: blocks.into(), ..self }
    }

    /// Sets which blocks the kernel is right for.
    pub const fn block(self, block: BlockRule) -> Self {
        Self { block, ..self }
    }

    /// The kernel is right only for blocks of these counts of threads, at most 16. It turns the
    /// rule `Fixed` into `Any`, so that the planner may choose among them.
    pub const fn block_sizes(self, threads: &[u64]) -> Self {
        let block =
            if matches!(self.block, BlockRule::Fixed) { BlockRule::Any } else { self.block };
        Self { block, block_sizes: BlockSizes::new(threads), ..self }
    }

    /// The sizes given to [`block_sizes`](Self::block_sizes), if any.
    #[doc(hidden)]
    pub fn listed_blocks(&self) -> impl Iterator<Item = u64> + Clone + use<> {
        self.block_sizes.iter()
    }

    /// The kernel has no bounds check, so no thread may lie beyond the items.
    pub const fn no_bounds_check(self) -> Self {
        Self { no_bounds_check: true, ..self }
    }

    /// Names the axis along which the block may change.
    pub const fn block_axis(self, axis: Axis) -> Self {
        Self { block_axis: Some(axis), ..self }
    }

    /// States the kernel's index type.
    pub const fn index_width(self, width: IndexWidth) -> Self {
        Self { index_width: Some(width), ..self }
    }

    /// States the bytes of dynamic shared memory, which then follow the block.
    pub const fn smem(self, fixed: u64, per_warp: u64, per_thread: u64) -> Self {
        Self { smem: Some(SmemFormula { fixed, per_warp, per_thread }), ..self }
    }

    /// States the warp size that the code assumes.
    pub const fn lanes(self, lanes: Lanes) -> Self {
        Self { lanes, ..self }
    }

    /// Blocks wait for each other: the launch is cooperative, all resident and never sliced.
    pub const fn cooperative(self) -> Self {
        Self { cooperative: true, ..self }
    }

    /// The contract of a copy of this kernel that a tool has made to run in slices: every direct
    /// axis becomes an offset axis.
    ///
    /// # Errors
    /// The kernel's blocks wait for each other, it has no direct axis, or it takes a slice already.
    #[doc(hidden)]
    pub fn sliced_twin(self) -> Result<Self, InvalidInput> {
        let problem = if self.cooperative {
            "its blocks wait for each other, and slices run one after another"
        } else if self.takes_slice() {
            "it takes a slice already: declare offset indexing on each axis where it uses it"
        } else if self.indexing == [Indexing::Stride; 3] {
            "it strides on every axis, so it needs none"
        } else {
            let slice =
                |indexing| if indexing == Indexing::Stride { indexing } else { Indexing::Offset };
            return Ok(Self { indexing: self.indexing.map(slice), rewritten: true, ..self });
        };
        Err(InvalidInput::new(format!("the kernel can have no sliced twin: {problem}")))
    }

    pub(crate) fn flaw(&self) -> Option<&'static str> {
        let is_zero = |mapping| matches!(mapping, Mapping::PerThread(0) | Mapping::PerBlock(0));
        if self.mapping.into_iter().any(is_zero) {
            Some("the items per thread or per block must be at least 1")
        } else if !self.block_sizes.is_valid() {
            Some("the block sizes are 1 to 16 counts of threads, each from 1 to 65,535")
        } else {
            self.granule.has_zero().then_some("the granule must be at least 1 on every axis")
        }
    }

    /// Whether the kernel takes a trailing [`SliceArg`](crate::SliceArg).
    #[inline]
    pub fn takes_slice(&self) -> bool {
        self.indexing.contains(&Indexing::Offset)
    }
}
