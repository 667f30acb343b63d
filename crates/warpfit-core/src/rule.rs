//! The names of the launch rules.

use std::fmt;

use crate::text::keyword_enum;

keyword_enum! {
    /// A rule that a launch can break.
    #[non_exhaustive]
    Rule, "rule" {
        /// No grid axis is zero.
        EmptyGrid = "empty-grid",
        /// Each grid axis is within the device's limit.
        GridDim = "grid-dim",
        /// Each block axis is between 1 and the device's limit.
        BlockDim = "block-dim",
        /// The block's threads are within the device's limit.
        ThreadsPerBlock = "threads-per-block",
        /// The block's threads are within what the kernel was compiled for.
        LaunchBounds = "launch-bounds",
        /// The block's registers fit one SM.
        Registers = "registers",
        /// The block is the one that the kernel requires.
        RequiredBlock = "required-block",
        /// The block is one that the contract allows.
        BlockRule = "block-rule",
        /// A warp has as many lanes as the kernel assumes.
        Lanes = "lanes",
        /// Static plus dynamic shared memory is within the device's limit.
        SharedMemory = "shared-memory",
        /// Grid × block is within the device's limit on each axis.
        ThreadsPerAxis = "threads-per-axis",
        /// The threads of the whole launch are within the device's limit.
        ThreadsPerLaunch = "threads-per-launch",
        /// The grid covers the items, and no more if the kernel has no bounds check.
        Coverage = "coverage",
        /// Every index fits the kernel's index type.
        IndexWidth = "index-width",
        /// All blocks of a cooperative launch are resident at once.
        Residency = "residency",
        /// The device supports the cluster, and it divides the grid.
        Cluster = "cluster",
        /// The kernel's parameters are within the device's limit.
        ParamBytes = "param-bytes",
        /// The kernel's code runs on the device's architecture.
        Arch = "arch",
        /// The plan has at most 2^20 slices.
        TooManyLaunches = "too-many-launches",
        /// Triton's launcher can count the grid's programs.
        LauncherOverflow = "launcher-overflow",
        /// The kernel's code does not refute a stride that the launch relies on.
        Contract = "contract",
        /// The block's tensor memory is within what an SM has.
        TensorMemory = "tensor-memory",
        /// A thread's stack is within the device's limit.
        Stack = "stack",
    }
}

impl Rule {
    /// Whether the rule is warpfit's caution, which [`Request::allow`](crate::Request::allow) can
    /// switch off.
    pub const fn is_policy(self) -> bool {
        RuleSet::POLICY.contains(self)
    }

    /// Whether the rule bounds the size of a grid, so that a cap or slices cure it.
    #[doc(hidden)]
    pub const fn limits_grid(self) -> bool {
        matches!(
            self,
            Self::GridDim | Self::ThreadsPerAxis | Self::ThreadsPerLaunch | Self::LauncherOverflow
        )
    }
}

/// A set of rules.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RuleSet(u64);

impl RuleSet {
    pub(crate) const EMPTY: Self = Self(0);
    pub(crate) const POLICY: Self = Self::EMPTY
        .with(Rule::ThreadsPerLaunch)
        .with(Rule::EmptyGrid)
        .with(Rule::IndexWidth)
        .with(Rule::Contract);

    /// Whether `rule` is in the set.
    #[inline]
    pub const fn contains(self, rule: Rule) -> bool {
        self.0 & (1 << rule as u32) != 0
    }

    /// Whether the set has no rule.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The rules, in the order of [`Rule::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Rule> {
        Rule::ALL.iter().copied().filter(move |&rule| self.contains(rule))
    }

    /// The set with `rule` in it.
    #[must_use]
    pub const fn with(self, rule: Rule) -> Self {
        self.with_if(rule, true)
    }

    #[inline]
    pub(crate) const fn with_if(self, rule: Rule, condition: bool) -> Self {
        Self(self.0 | (condition as u64) << rule as u32)
    }

    #[inline]
    pub(crate) const fn without(self, rule: Rule) -> Self {
        Self(self.0 & !(1 << rule as u32))
    }

    #[inline]
    pub(crate) const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Debug for RuleSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// The names, with commas between them.
impl fmt::Display for RuleSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.iter().map(Rule::name).collect::<Vec<_>>().join(", "))
    }
}
