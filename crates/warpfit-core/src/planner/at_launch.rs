//! Index overflow for a backend, which has the arguments only after the plan is made.

use std::sync::Arc;

use super::LaunchPlanner;
use crate::reading::{Arguments, Indices, Outcome, Reading, Sizes};
use crate::{Dim3, Kernel, Plan, Report, Rule, RuleSet, Violation, Warning};

impl LaunchPlanner {
    /// Judges the indices of a launch whose plan has this logical `grid` and this `block`. It
    /// allocates nothing unless one wraps, and gives a warning if that depends on the data. A kernel
    /// whose author wrote it for slices is not judged. See [`Kernel::judged_at_launch`].
    ///
    /// # Errors
    /// A thread's index wraps.
    #[doc(hidden)]
    #[inline]
    pub fn judge_launch(
        &self,
        kernel: &Kernel,
        grid: Dim3,
        block: Dim3,
        allowed: RuleSet,
        arguments: &dyn Arguments,
    ) -> Result<Option<Box<Warning>>, Box<Report>> {
        let outcome = kernel.overflow_at_launch(grid, block, allowed, arguments);
        let (Outcome::Wraps(wrap), Some(indices)) = (outcome, indices(kernel)) else {
            return Ok(None);
        };
        let launch = Sizes { grid, block, arguments };
        match wrap.at_launch(indices, launch, &self.device) {
            Ok(warning) => Ok(Some(Box::new(warning))),
            Err(violation) => Err(refusal(*violation, kernel, launch)),
        }
    }
}

impl Kernel {
    /// What [`judge_launch`](LaunchPlanner::judge_launch) goes by, not yet in words.
    #[doc(hidden)]
    #[inline]
    pub fn overflow_at_launch(
        &self,
        grid: Dim3,
        block: Dim3,
        allowed: RuleSet,
        arguments: &dyn Arguments,
    ) -> Outcome {
        let reading = self.reading_at_launch(grid, block, allowed);
        let indices = reading.and_then(|reading| reading.indices.as_deref());
        indices.map_or(Outcome::Unknown, |own| own.judge_often(Sizes { grid, block, arguments }))
    }

    /// The reading that judges a [plain launch](Plan::plain_launch), which has no zero and no slice.
    #[doc(hidden)]
    #[inline(always)]
    pub fn reading_of_plain_launch(&self, allowed: RuleSet) -> Option<&Arc<Reading>> {
        self.reading().filter(|_| !allowed.contains(Rule::IndexWidth))
    }

    /// The reading, unless the indices of this launch are not to be judged.
    #[doc(hidden)]
    #[inline(always)]
    pub fn reading_at_launch(
        &self,
        grid: Dim3,
        block: Dim3,
        allowed: RuleSet,
    ) -> Option<&Arc<Reading>> {
        let is_passed_over =
            grid.has_zero() || block.has_zero() || self.contract().reads_its_slice();
        self.reading_of_plain_launch(allowed).filter(|_| !is_passed_over)
    }
}

impl Plan {
    /// The rules that its request switched off.
    #[doc(hidden)]
    #[inline]
    pub fn allowed(&self) -> RuleSet {
        self.outline.allowed
    }

    /// Takes back what it says for want of the arguments, once they are proved safe.
    #[doc(hidden)]
    #[inline]
    pub fn settle_index_width(&mut self) {
        self.outline.cautions.settle_index_width();
        self.outline.unchecked = self.outline.unchecked.without(Rule::IndexWidth);
    }
}

#[inline]
fn indices(kernel: &Kernel) -> Option<&dyn Indices> {
    kernel.reading()?.indices.as_deref()
}

#[cold]
fn refusal(violation: Violation, kernel: &Kernel, launch: Sizes) -> Box<Report> {
    Box::new(Report {
        violations: vec![violation],
        undecided: None,
        unchecked: kernel.unstated().without(Rule::IndexWidth),
        block: Some(launch.block),
        grid: Some(launch.grid),
        ..Report::unjudged(String::new())
    })
}
