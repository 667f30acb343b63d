//! Index overflow for a backend, which has the arguments only after the plan is made.

use super::LaunchPlanner;
use crate::reading::{Arguments, Outcome, Sizes};
use crate::{Dim3, Kernel, Report, Rule, RuleSet, Violation, Warning};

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
        let Some(indices) = kernel.reading().and_then(|reading| reading.indices.as_deref()) else {
            return Ok(None);
        };
        if allowed.contains(Rule::IndexWidth)
            || grid.has_zero()
            || block.has_zero()
            || kernel.contract().reads_its_slice()
        {
            return Ok(None);
        }
        let launch = Sizes { grid, block, arguments };
        let Outcome::Wraps(wrap) = indices.judge_often(launch) else { return Ok(None) };
        match wrap.at_launch(indices, launch, &self.device) {
            Ok(warning) => Ok(Some(Box::new(warning))),
            Err(violation) => Err(refusal(*violation, kernel, launch)),
        }
    }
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
