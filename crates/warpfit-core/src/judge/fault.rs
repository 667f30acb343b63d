//! A broken rule as bare data, which costs no allocation.

use crate::{Axis, Rule};

/// The way in which a rule is broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Breach {
    EmptyGrid(Axis),
    GridDim(Axis),
    LogicalGrid(Axis),
    EmptyBlock(Axis),
    BlockDim(Axis),
    ThreadsPerBlock,
    LaunchBounds,
    RegistersPerThread,
    RegistersPerBlock,
    RequiredBlock(Axis),
    PartialWarp,
    WarpsNotPow2,
    ThreadsNotPow2,
    UnlistedBlock,
    Lanes,
    Smem,
    SmemBelowFormula,
    SmemOptIn,
    ThreadsPerAxis(Axis),
    ThreadsPerLaunch,
    Coverage(Axis),
    Overrun(Axis),
    ItemCount(Axis),
    RowLength,
    PaddedIndex(Axis),
    StrideIndex(Axis),
    FlatIndex,
    Residency,
    NoCooperative,
    EmptyCluster,
    ClusterSize,
    ClusterRequired,
    ClusterRemainder(Axis),
    ParamBytes,
    Arch,
    TooManyLaunches,
    LauncherOverflow,
    TensorMemory,
    Stack,
}

impl Breach {
    pub(crate) fn rule(self) -> Rule {
        match self {
            Self::EmptyGrid(_) => Rule::EmptyGrid,
            Self::GridDim(_) | Self::LogicalGrid(_) => Rule::GridDim,
            Self::EmptyBlock(_) | Self::BlockDim(_) => Rule::BlockDim,
            Self::ThreadsPerBlock => Rule::ThreadsPerBlock,
            Self::LaunchBounds => Rule::LaunchBounds,
            Self::RegistersPerThread | Self::RegistersPerBlock => Rule::Registers,
            Self::RequiredBlock(_) => Rule::RequiredBlock,
            Self::PartialWarp | Self::WarpsNotPow2 | Self::ThreadsNotPow2 | Self::UnlistedBlock => {
                Rule::BlockRule
            }
            Self::Lanes => Rule::Lanes,
            Self::Smem | Self::SmemBelowFormula | Self::SmemOptIn => Rule::SharedMemory,
            Self::ThreadsPerAxis(_) => Rule::ThreadsPerAxis,
            Self::ThreadsPerLaunch => Rule::ThreadsPerLaunch,
            Self::Coverage(_) | Self::Overrun(_) => Rule::Coverage,
            Self::ItemCount(_)
            | Self::PaddedIndex(_)
            | Self::StrideIndex(_)
            | Self::FlatIndex
            | Self::RowLength => Rule::IndexWidth,
            Self::Residency | Self::NoCooperative => Rule::Residency,
            Self::EmptyCluster
            | Self::ClusterSize
            | Self::ClusterRequired
            | Self::ClusterRemainder(_) => Rule::Cluster,
            Self::ParamBytes => Rule::ParamBytes,
            Self::Arch => Rule::Arch,
            Self::TooManyLaunches => Rule::TooManyLaunches,
            Self::LauncherOverflow => Rule::LauncherOverflow,
            Self::TensorMemory => Rule::TensorMemory,
            Self::Stack => Rule::Stack,
        }
    }

    pub(crate) fn axis(self) -> Option<Axis> {
        match self {
            Self::EmptyGrid(axis)
            | Self::GridDim(axis)
            | Self::LogicalGrid(axis)
            | Self::EmptyBlock(axis)
            | Self::BlockDim(axis)
            | Self::RequiredBlock(axis)
            | Self::ThreadsPerAxis(axis)
            | Self::Coverage(axis)
            | Self::Overrun(axis)
            | Self::ItemCount(axis)
            | Self::PaddedIndex(axis)
            | Self::StrideIndex(axis)
            | Self::ClusterRemainder(axis) => Some(axis),
            _ => None,
        }
    }

    #[inline(always)]
    pub(crate) fn with(self, requested: impl Into<u128>, limit: impl Into<u128>) -> Fault {
        Fault { breach: self, requested: requested.into(), limit: limit.into() }
    }

    /// Reports a fault if `requested` is above `limit`.
    #[inline(always)]
    pub(crate) fn if_above(
        self,
        requested: impl Into<u128>,
        limit: u64,
        report: &mut impl FnMut(Fault),
    ) {
        let requested = requested.into();
        if requested > limit.into() {
            report(self.with(requested, limit));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub breach: Breach,
    pub requested: u128,
    pub limit: u128,
}
