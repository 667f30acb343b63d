//! Whether an index of one launch wraps.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Arguments, Input, Place};
use crate::{Axis, Dim3, IndexWidth};

/// A launch, as far as its indices go.
#[derive(Clone, Copy)]
pub struct Sizes<'a> {
    /// The logical grid, with no axis of 0.
    pub grid: Dim3,
    /// The block. A kernel that was compiled for one block is judged with that one.
    pub block: Dim3,
    /// The arguments.
    pub arguments: &'a dyn Arguments,
}

/// The index arithmetic of one kernel.
pub trait Indices: fmt::Debug + Send + Sync + std::panic::RefUnwindSafe {
    /// The integers among the parameters that an index depends on.
    fn inputs(&self) -> &[Input];

    /// Proves the launch safe, or finds a thread that wraps.
    fn judge(&self, launch: Sizes<'_>) -> Outcome;

    /// As [`judge`](Self::judge), for a launch path. It solves for a range of sizes around the
    /// launch, and answers for later ones in that range at once, with no allocation. Within a
    /// range it may say `Unknown` where `judge` knows more.
    fn judge_often(&self, launch: Sizes<'_>) -> Outcome;

    /// The range in which [`judge_often`](Self::judge_often) has an answer for this launch, if it
    /// has one yet.
    fn known(&self, _launch: Sizes<'_>) -> Option<Arc<Known>> {
        None
    }

    /// The largest size below a launch that wraps at which none does. This takes many proofs.
    fn safe_size(&self, launch: Sizes<'_>) -> Option<SafeSize>;

    /// The most blocks on `axis` before an index wraps, if the arguments that bound that axis grow
    /// with it. There is none if nothing wraps within the hardware's grid. This takes many proofs.
    fn most_blocks(&self, launch: Sizes<'_>, axis: Axis) -> Option<u64>;
}

/// Launches of one block that all have one outcome.
#[derive(Clone, Debug)]
pub struct Known {
    /// The blocks on x, y and z.
    pub grid: [RangeInclusive<u64>; 3],
    /// The inputs that matter, each with its values, or with `None` where its value is not known.
    pub values: Vec<(Input, Option<RangeInclusive<i128>>)>,
    /// The outcome.
    pub outcome: Outcome,
}

impl Known {
    /// Whether it holds a launch of its block.
    #[inline]
    pub fn holds(&self, grid: Dim3, arguments: &(impl Arguments + ?Sized)) -> bool {
        self.holds_grid(grid)
            && self.values.iter().all(|(input, range)| match (range, arguments.value(input)) {
                (Some(range), Some(value)) => range.contains(&value),
                (range, value) => range.is_none() && value.is_none(),
            })
    }

    /// The same, if the arguments are among its own.
    #[inline]
    pub fn holds_grid(&self, Dim3 { x, y, z }: Dim3) -> bool {
        self.grid[0].contains(&x) & self.grid[1].contains(&y) & self.grid[2].contains(&z)
    }
}

/// What is known of a launch's indices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// None can wrap, whatever the data.
    Safe,
    /// Neither a proof nor a thread was found.
    Unknown,
    /// One does.
    Wraps(Box<Wrap>),
}

/// A thread that accesses other global memory than it would with exact integers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wrap {
    /// Its `blockIdx`.
    pub block: Dim3,
    /// Its `threadIdx`.
    pub thread: Dim3,
    /// The index in words, such as `blockIdx.x × argument 2`.
    pub index: String,
    /// Its exact value.
    pub value: i128,
    /// The type that the code reads it as.
    pub width: IndexWidth,
    /// Where the value first grows too large.
    pub place: Option<Place>,
    /// Whether the access lies behind a branch on data, and so may never happen.
    pub needs_data: bool,
}

/// What to lower, all together, so that no index wraps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SafeSize {
    /// The blocks on one axis.
    pub blocks: Option<(Axis, u64)>,
    /// Arguments, with their values.
    pub arguments: Vec<(Input, i128)>,
    /// Whether that launch is proved safe. Otherwise only no thread was found that wraps.
    pub is_proved: bool,
}
