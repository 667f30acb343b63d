//! The record of what a plan changed.

use std::fmt;

use super::{Notes, Outline};
use crate::dim::AXES;
use crate::{Axis, Grouped, Rule};

/// What was changed, from what to what.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[cfg_attr(feature = "serde", serde(tag = "field", rename_all = "snake_case"))]
#[non_exhaustive]
#[expect(missing_docs, reason = "`from`, `to` and `axis` explain themselves")]
pub enum Change {
    /// The warps of a block.
    #[non_exhaustive]
    NumWarps { from: u64, to: u64 },
    /// The threads along one axis of the block.
    #[non_exhaustive]
    Block { axis: Axis, from: u64, to: u64 },
    /// The bytes of dynamic shared memory, which followed the block.
    #[non_exhaustive]
    Smem { from: u64, to: u64 },
    /// The blocks along one axis of the grid.
    #[non_exhaustive]
    Grid { axis: Axis, from: u64, to: u64 },
    /// The number of launches.
    #[non_exhaustive]
    Launches { from: u64, to: u64 },
    /// The variant, by name.
    #[non_exhaustive]
    Variant { from: String, to: String },
}

/// One change to the launch as written, with the rule that called for it. A reduction that the
/// grid policy asked for has the rule `residency`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Adjustment {
    /// The rule that the launch as written would have broken.
    pub rule: Rule,
    /// What was changed.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub change: Change,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (field, from, to) = match *self {
            Self::NumWarps { from, to } => ("num_warps".to_owned(), from, to),
            Self::Block { axis, from, to } => (format!("block.{axis}"), from, to),
            Self::Smem { from, to } => ("shared memory".to_owned(), from, to),
            Self::Grid { axis, from, to } => (format!("grid.{axis}"), from, to),
            Self::Launches { from, to } => ("launches".to_owned(), from, to),
            Self::Variant { ref from, ref to } => return write!(f, "variant `{from}` → `{to}`"),
        };
        write!(f, "{field} {} → {}", Grouped(from), Grouped(to))
    }
}

impl fmt::Display for Adjustment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "adjusted[{}]: {}", self.rule, self.change)
    }
}

impl Outline {
    #[inline]
    pub(crate) fn is_repaired(&self) -> bool {
        self.launch_count != 0 && (self.asked.is_some() || self.variant != 0)
    }

    pub(crate) fn adjustments(&self) -> Vec<Adjustment> {
        let mut all = Vec::new();
        self.each_adjustment(|adjustment| all.push(adjustment));
        all
    }

    pub(crate) fn each_adjustment(&self, mut take: impl FnMut(Adjustment)) {
        let Notes { passed_over, chosen, .. } = self.notes();
        let mut add = |cause: Option<Rule>, changed: bool, change| {
            if let Some(rule) = cause.filter(|_| changed) {
                take(Adjustment { rule, change });
            }
        };
        let broken = passed_over.iter().flat_map(|variant| &variant.violations).next();
        if let Some(first) = passed_over.first() {
            add(
                broken.map(|violation| violation.rule),
                true,
                Change::Variant { from: first.name.clone(), to: chosen.clone() },
            );
        }
        let Some(asked) = &self.asked else { return };
        for axis in AXES {
            let (from, to) = (asked.block[axis], self.block[axis]);
            let change = match asked.num_warps {
                Some(warps) => Change::NumWarps { from: warps, to: to / self.lanes },
                None => Change::Block { axis, from, to },
            };
            add(asked.block_cause, from != to, change);
        }
        add(
            asked.block_cause,
            self.asked_smem != self.smem,
            Change::Smem { from: self.asked_smem, to: self.smem },
        );
        for axis in AXES {
            let (from, to) = (self.asked_grid[axis], self.grid[axis]);
            add(
                asked.grid_causes[axis as usize].or(asked.block_cause),
                from != to,
                Change::Grid { axis, from, to },
            );
        }
        add(
            asked.slice_cause,
            self.launch_count > 1,
            Change::Launches { from: 1, to: self.launch_count },
        );
    }
}
