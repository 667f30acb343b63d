//! The plans that a contract allows for one request, other than the plain one.

use std::fmt;

use crate::reading::AxisUse;
use crate::{
    Axis, Block, BlockRule, DeclaredKernel, Dim3, GridPolicy, Indexing, Kernel, Limits, Plan,
    Request, Rule, Variant,
};

/// In granules. Small primes leave a ragged last pass or slice at most sizes.
const GRID_CAPS: [u64; 4] = [1, 2, 3, 7];
const WARPS: [u64; 11] = [1, 2, 3, 4, 5, 7, 8, 12, 16, 24, 32];
/// For a rule that takes partial warps.
const THREADS: [u64; 10] = [1, 2, 3, 8, 16, 31, 33, 48, 100, 255];

/// A promise of a contract that running the kernel can show to be false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    /// A later variant does the same work as the first.
    Agrees,
    Indexes(Axis, Indexing),
    Blocks(BlockRule),
    ListedBlocks,
}

impl Claim {
    /// All that the variant at this position promises.
    pub fn all(position: usize, kernel: &Kernel) -> impl Iterator<Item = Self> {
        let contract = *kernel.contract();
        let read = kernel.reading().map(|reading| reading.axes.each_ref().map(|axis| axis.usage));
        let axes = Axis::ALL.iter().zip(contract.indexing).zip(read.unwrap_or_default());
        let axes = axes.filter_map(|((axis, indexing), usage)| match indexing {
            Indexing::Infer if usage == AxisUse::Stride => Some((axis, Indexing::Stride)),
            Indexing::Infer | Indexing::Direct => None,
            _ => Some((axis, indexing)),
        });
        let has_block_rule = !matches!(contract.block, BlockRule::Fixed | BlockRule::Recompile);
        let is_listed = contract.listed_blocks().next().is_some();
        let blocks = if is_listed { Self::ListedBlocks } else { Self::Blocks(contract.block) };
        let indexes = axes.map(|(&axis, indexing)| Self::Indexes(axis, indexing));
        (position > 0)
            .then_some(Self::Agrees)
            .into_iter()
            .chain(indexes)
            .chain(has_block_rule.then_some(blocks))
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agrees => f.write_str("it does what the first variant does"),
            Self::Indexes(axis, Indexing::Stride) => write!(f, "it strides on {axis}"),
            Self::Indexes(axis, _) => write!(f, "it runs in slices on {axis}"),
            Self::Blocks(rule) => write!(f, "it is right for any block under {rule}"),
            Self::ListedBlocks => f.write_str("it is right for each of its block sizes"),
        }
    }
}

/// One way to put one claim to the test.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trial {
    pub variant: usize,
    pub claim: Claim,
    /// The cap in granules, or the block in threads.
    amount: u64,
}

impl Trial {
    /// The simplest first.
    pub fn all(kernel: &DeclaredKernel) -> Vec<Self> {
        let warps = WARPS.map(|warps| warps * kernel.planner().device().limits().lanes);
        let mut all = Vec::new();
        for (variant, own) in kernel.kernels().enumerate() {
            for claim in Claim::all(variant, own) {
                let amounts = match claim {
                    Claim::Agrees => vec![0],
                    Claim::Indexes(..) => GRID_CAPS.into(),
                    Claim::Blocks(BlockRule::Any | BlockRule::Pow2Threads) => {
                        [&warps[..], &THREADS].concat()
                    }
                    Claim::Blocks(_) => warps.into(),
                    Claim::ListedBlocks => own.contract().listed_blocks().collect(),
                };
                all.extend(amounts.into_iter().map(|amount| Self { variant, claim, amount }));
            }
        }
        all
    }

    /// Its plan, unless the planner refuses it or it would launch as the variant does untouched.
    pub fn plan(&self, kernel: &DeclaredKernel, request: Request) -> Option<Plan> {
        let variant = kernel
            .variants(request)
            .nth(self.variant)
            .filter(|variant| variant.unmet_need().is_none())?;
        // A stride that the code refutes is tried too, to show what goes wrong.
        let mut request = variant.request().policy(GridPolicy::OverflowOnly).allow(Rule::Contract);
        let own = variant.kernel();
        let plan =
            |kernel: &DeclaredKernel, request| kernel.choose([Variant::new(own, request)]).ok();
        let untouched = plan(kernel, request).filter(|plan| !plan.is_empty())?;
        let mut limits: Limits = *kernel.planner().device().limits();
        match self.claim {
            Claim::Agrees => return Some(untouched),
            Claim::Indexes(axis, _) => {
                let cluster = request.cluster.or(own.facts().required_cluster).unwrap_or(Dim3::ONE);
                let unit = own.contract().granule[axis].saturating_mul(cluster[axis]);
                limits.max_grid[axis] = self.amount.saturating_mul(unit);
            }
            // The planner may pick any block that is left open, but only shrinks a stated one.
            _ if request.block == Block::Open => {
                let mut block = Dim3::ONE;
                block[own.contract().block_axis.unwrap_or(Axis::X)] = self.amount;
                request = request.block(block);
            }
            _ => limits.max_threads_per_block = self.amount,
        }
        let tried = plan(&kernel.lowered(|lowered| *lowered = limits).ok()?, request)?;
        let geometry = |plan: &Plan| (plan.block(), plan.grid(), plan.launch_count());
        (geometry(&tried) != geometry(&untouched)).then_some(tried)
    }
}
