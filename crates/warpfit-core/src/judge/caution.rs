//! What is said of a launch that breaks no rule: warnings, and the rules that lacked their facts.

use super::memory::LargeStack;
use super::{Case, Shape};
use crate::dim::{each_axis, saturate, times};
use crate::{
    Axis, BlockRule, Contract, Dim3, Facts, GridPolicy, Grouped, IndexWidth, Indexing, Lanes,
    RequiredBlock, Rule, RuleSet, Warning,
};

/// From here on a stride loop's last increment can overflow an `int`.
const NEAR_2P31: u128 = 1 << 30;

/// Warnings as bare data: they are put into words only when someone reads them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cautions {
    /// The work over all axes, if an index of it may overflow.
    large_work: Option<u64>,
    has_width: bool,
    /// A strided axis whose step does not fit 32 bits.
    pub wide_step: Option<Axis>,
    large_static_smem: bool,
    large_stack: Option<LargeStack>,
    pub zero_grid: bool,
    policy_lacks_sm_count: bool,
    /// The kernel looks like Triton's, whose launcher could not count this grid.
    may_overflow_launcher: bool,
}

impl Cautions {
    /// Drops the guess about large work, once the code has told more.
    #[inline]
    pub fn settle_index_width(&mut self) {
        (self.large_work, self.wide_step) = (None, None);
    }

    /// An index that is warned of has not been shown to fit.
    #[inline(always)]
    pub fn unchecked(&self) -> RuleSet {
        RuleSet::EMPTY
            .with_if(Rule::IndexWidth, self.large_work.is_some() || self.wide_step.is_some())
    }

    /// Whether there is any warning.
    #[inline]
    pub fn warn(&self) -> bool {
        *self != Self { has_width: self.has_width, ..Self::default() }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let large_work = self.large_work.map(|work| match self.has_width {
            false => format!(
                "the work reaches {} items and the kernel's index width is not stated; an int \
                 overflows at 2^31, and in a stride loop from 2^30",
                Grouped(work)
            ),
            true => format!(
                "each axis fits the index width, but one flat index over all {} items would not",
                Grouped(work)
            ),
        });
        // Without a width, the warning of large work has said enough.
        let wide_step = self.wide_step.filter(|_| self.has_width || large_work.is_none()).map(|axis| {
            format!(
                "the loop's step on {axis} is 2^32 or more; `gridDim.{axis} * blockDim.{axis}` has 32 \
                 bits, and wraps unless it is widened first"
            )
        });
        let said = |applies: bool, text: &str| applies.then(|| text.to_owned());
        let own = [
            (Rule::IndexWidth, large_work),
            (Rule::IndexWidth, wide_step),
            (Rule::Stack, self.large_stack.map(LargeStack::message)),
            (
                Rule::SharedMemory,
                said(
                    self.large_static_smem,
                    "the static shared memory is above what needs no opt-in, which compilers refuse \
                 for most targets; make it dynamic",
                ),
            ),
            (
                Rule::EmptyGrid,
                said(
                    self.zero_grid,
                    "the grid is zero and no items are stated; if it is a count that wrapped, work is lost",
                ),
            ),
            (
                Rule::Residency,
                said(
                    self.policy_lacks_sm_count,
                    "the grid policy needs the SM count, which an architecture does not have; the grid \
                 is reduced only where a rule would break",
                ),
            ),
            (
                Rule::LauncherOverflow,
                said(
                    self.may_overflow_launcher,
                    "the grid has 2^31 programs or more, which the GPU takes but Triton's launcher can \
                 skip with no error; if Triton launches this kernel, state `triton`",
                ),
            ),
        ];
        let own = own.into_iter().filter_map(|(rule, message)| Some(Warning::new(rule, message?)));
        own.collect()
    }
}

impl Case<'_> {
    #[inline(always)]
    pub(crate) fn cautions(&self, shape: &Shape, grid: Option<Dim3>) -> Cautions {
        let Self { limits, contract, request, .. } = self;
        let work = match (request.items, request.grid.or(grid)) {
            (Some(items), _) => items.product(),
            (None, Some(grid)) => times(grid.product(), shape.tile.product()),
            (None, None) => 0,
        };
        let work = request.row_len.map_or(work, |_| times(work, self.row_len().into()));
        let safe =
            contract.index_width.map_or(NEAR_2P31, |width| u128::from(width.max_index()) + 1);
        let is_flat = || {
            let is_1d = |size: Dim3| size.y == 1 && size.z == 1;
            self.row_len() == 1
                && request.items.map_or(grid.is_some_and(is_1d) && is_1d(shape.tile), is_1d)
        };
        let static_smem = self.facts.static_smem.unwrap_or(0);
        Cautions {
            large_work: (work > safe
                && !(contract.index_width.is_some() && is_flat())
                && self.enforces(Rule::IndexWidth))
            .then(|| saturate(work)),
            has_width: contract.index_width.is_some(),
            wide_step: grid.and_then(|grid| self.wide_step(shape, grid)),
            large_static_smem: static_smem > limits.default_smem_per_block
                && static_smem <= limits.max_smem_per_block,
            large_stack: self.large_stack(),
            zero_grid: false,
            policy_lacks_sm_count: limits.sm_count.is_none()
                && matches!(request.policy, GridPolicy::Always | GridPolicy::Fill)
                && contract.indexing.contains(&Indexing::Stride),
            may_overflow_launcher: self.has_tritons_rule()
                && !contract.triton
                && grid.is_some_and(|grid| self.uncountable_programs(grid).is_some()),
        }
    }

    /// A stated width of 32 bits makes this a violation instead.
    #[inline(always)]
    pub(crate) fn wide_step(&self, shape: &Shape, grid: Dim3) -> Option<Axis> {
        each_axis!(|axis| {
            if self.indexing(axis) == Indexing::Stride
                && grid[axis].saturating_mul(shape.tile[axis]) > u32::MAX.into()
                && matches!(self.contract.index_width, None | Some(IndexWidth::U64))
                && self.enforces(Rule::IndexWidth)
            {
                return Some(axis);
            }
        });
        None
    }

    /// The rules that apply, but could not be judged in full.
    #[inline(always)]
    pub(crate) fn unchecked(&self, has_block: bool, has_grid: bool) -> RuleSet {
        let Self { limits, facts, contract, request, .. } = self;
        let has_launch = has_block && has_grid;
        let has_work = has_launch && request.items.is_some();
        let has_scalars =
            || limits.scalar_registers_per_partition.is_none() || facts.scalar_registers.is_some();
        let has_resources =
            || facts.registers.is_some() && facts.static_smem.is_some() && has_scalars();
        let knows_residency = || has_launch && (facts.blocks_per_sm.is_some() || has_resources());
        let mut unchecked = self.kernel.unstated();
        if !has_block {
            unchecked = unchecked
                .union(BLOCK_RULES)
                .with_if(Rule::BlockRule, contract.block != BlockRule::Fixed)
                .with_if(Rule::BlockRule, contract.block_sizes.is_stated())
                .with_if(Rule::SharedMemory, contract.smem.is_some());
        }
        if !has_grid {
            unchecked = unchecked
                .with(Rule::EmptyGrid)
                .with(Rule::GridDim)
                .with_if(Rule::Cluster, self.cluster().is_some());
        }
        unchecked
            .with_if(Rule::ThreadsPerAxis, !has_launch && limits.max_threads_per_axis.is_some())
            .with_if(Rule::ThreadsPerLaunch, !has_launch && limits.max_threads_per_launch.is_some())
            .with_if(Rule::LauncherOverflow, !has_grid && contract.triton)
            .with_if(Rule::Coverage, !has_work)
            .with_if(Rule::IndexWidth, !has_work)
            .with_if(Rule::Residency, contract.cooperative && !knows_residency())
            .with_if(Rule::ParamBytes, limits.max_param_bytes.is_none())
            .with_if(Rule::TensorMemory, facts.tensor_memory.is_none() && self.has_tensor_memory())
    }
}

const BLOCK_RULES: RuleSet = RuleSet::EMPTY
    .with(Rule::BlockDim)
    .with(Rule::ThreadsPerBlock)
    .with(Rule::LaunchBounds)
    .with(Rule::Registers)
    .with(Rule::RequiredBlock);

/// The rules that a kernel lacks the facts for, whatever the request.
pub(crate) fn unstated(facts: &Facts, contract: &Contract) -> RuleSet {
    RuleSet::EMPTY
        .with_if(Rule::LaunchBounds, facts.max_threads.is_none())
        .with_if(Rule::Registers, facts.registers.is_none())
        .with_if(Rule::RequiredBlock, facts.required_block == RequiredBlock::Unknown)
        .with_if(Rule::Lanes, contract.lanes == Lanes::Unstated)
        .with_if(Rule::SharedMemory, facts.static_smem.is_none())
        .with_if(Rule::IndexWidth, contract.index_width.is_none())
        .with_if(Rule::ParamBytes, facts.param_bytes.is_none())
        .with_if(Rule::Arch, facts.arch.is_none())
        .with_if(Rule::Stack, facts.stack_bytes.is_none())
}
