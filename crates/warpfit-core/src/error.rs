//! The core's errors.

use crate::{Plan, Report, Uncompiled};

/// Input that has no meaning, such as an unknown device name or a granule of zero.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidInput(Box<str>);

impl InvalidInput {
    /// An error that says `message`.
    #[doc(hidden)]
    #[cold]
    pub fn new(message: impl Into<Box<str>>) -> Self {
        Self(message.into())
    }
}

/// Why [`LaunchPlanner::plan`](crate::LaunchPlanner::plan) gave nothing to launch.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// No allowed repair fits, or a stated need cannot be decided. The report says which.
    #[error(transparent)]
    Refused(Box<Report>),
    /// It fits with a block that is chosen before compiling. Compile for that block, then plan
    /// again with the new kernel's facts.
    #[error("compile the kernel with num_warps = {}, then plan again", .0.num_warps())]
    Recompile(Box<Plan<Uncompiled>>),
    /// The request has no meaning for this kernel.
    #[error(transparent)]
    Invalid(#[from] InvalidInput),
}

impl PlanError {
    /// The violations behind a refusal.
    pub fn report(&self) -> Option<&Report> {
        match self {
            Self::Refused(report) => Some(report),
            _ => None,
        }
    }
}

/// The same as `Display`, because `unwrap` and `main` show errors this way.
impl std::fmt::Debug for PlanError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl From<Report> for PlanError {
    #[cold]
    fn from(report: Report) -> Self {
        Self::Refused(Box::new(report))
    }
}
