//! Whether an index of a launch wraps.
//!
//! A launch *wraps* if some thread accesses other global memory than it would with exact integers.
//! Two engines decide that, and neither guesses:
//!
//! - The prover shows that, with exact integers, every value fits the type that it is read as,
//!   wherever an access depends on it. The hardware then does the same.
//! - The witness runs single threads both ways, and compares their accesses.

mod answers;
mod atoms;
mod eliminate;
mod form;
mod fuel;
mod loops;
mod memo;
mod model;
mod program;
mod prove;
mod query;
mod range;
mod relays;
mod sizes;
mod skip;
mod value;
mod witness;
mod words;

use std::fmt;
use std::sync::Arc;

use warpfit_core::reading::{Indices, Input, Known, Outcome, SafeSize, Sizes};
use warpfit_core::{Axis, Dim3};

use crate::graph::Graph;
use crate::source::Sources;
use answers::Answers;
use fuel::Fuel;
use memo::Memo;
use program::Program;
use prove::Proof;
use range::Range;

pub(crate) struct Overflow {
    program: Program,
    sources: Arc<Sources>,
    memo: Memo,
    outcomes: Answers<Launch, Outcome>,
    safe_sizes: Answers<Launch, Option<SafeSize>>,
    headrooms: Answers<(Launch, Axis), Option<u64>>,
}

/// One launch.
#[derive(Clone, Debug, PartialEq)]
struct Launch {
    grid: Dim3,
    block: Dim3,
    /// For each of the program's inputs.
    values: Vec<Option<i128>>,
}

/// Every launch whose sizes lie within some ranges.
#[derive(Clone, Debug)]
struct Region {
    grid: [Range; 3],
    block: Dim3,
    values: Vec<Option<Range>>,
}

impl Launch {
    fn region(&self) -> Region {
        Region {
            grid: [Axis::X, Axis::Y, Axis::Z].map(|axis| Range::of(self.grid[axis].into())),
            block: self.block,
            values: self.values.iter().map(|value| value.map(Range::of)).collect(),
        }
    }
}

impl Overflow {
    pub fn of(graph: &Graph, sources: Arc<Sources>) -> Self {
        Self {
            program: Program::of(graph),
            sources,
            memo: Memo::default(),
            outcomes: Answers::default(),
            safe_sizes: Answers::default(),
            headrooms: Answers::default(),
        }
    }

    fn launch(&self, Sizes { grid, block, arguments }: Sizes) -> Launch {
        let required = self.program.graph.required_block;
        let block = required.map_or(block, |[x, y, z]| Dim3::new(x.into(), y.into(), z.into()));
        // No parameter is wider, and larger numbers would overflow the prover's own.
        let value = |input| arguments.value(input).filter(|value| value.unsigned_abs() >> 64 == 0);
        Launch { grid, block, values: self.program.inputs.iter().map(value).collect() }
    }

    fn decide(&self, launch: &Launch, fuel: &Fuel) -> Outcome {
        if launch.grid.product() == 0 || launch.block.product() == 0 {
            return Outcome::Unknown;
        }
        let suspects =
            match fuel.lend(|fuel| prove::prove(&self.program, &launch.region(), true, fuel)) {
                Proof::Holds if self.program.graph.gap.is_none() => return Outcome::Safe,
                Proof::Holds => return Outcome::Unknown,
                Proof::Fails(suspects) => suspects,
            };
        match fuel.lend(|fuel| witness::find(&self.program, launch, suspects, fuel)) {
            Some(witness) => Outcome::Wraps(Box::new(self.describe(witness))),
            None => Outcome::Unknown,
        }
    }

    /// There is no answer once a search has used up its fuel.
    fn wraps(&self, launch: &Launch, fuel: &Fuel) -> Option<bool> {
        (fuel.left() > 0).then(|| matches!(self.decide(launch, fuel), Outcome::Wraps(_)))
    }
}

impl Indices for Overflow {
    fn inputs(&self) -> &[Input] {
        &self.program.inputs
    }

    fn judge(&self, launch: Sizes<'_>) -> Outcome {
        self.outcomes.to(self.launch(launch), |launch| self.decide(launch, &Fuel::new(0)))
    }

    fn judge_often(&self, launch: Sizes<'_>) -> Outcome {
        self.recall(launch, |known| known.outcome.clone()).unwrap_or_else(|| self.learn(launch))
    }

    fn known(&self, launch: Sizes<'_>) -> Option<Arc<Known>> {
        self.recall(launch, Arc::clone)
    }

    fn safe_size(&self, launch: Sizes<'_>) -> Option<SafeSize> {
        let fuel = &Fuel::new(Fuel::FOR_A_SEARCH);
        self.safe_sizes.to(self.launch(launch), |launch| self.largest_below(launch, fuel))
    }

    fn most_blocks(&self, launch: Sizes<'_>, axis: Axis) -> Option<u64> {
        let fuel = &Fuel::new(Fuel::FOR_A_SEARCH);
        self.headrooms.to((self.launch(launch), axis), |(own, _)| self.headroom(own, axis, fuel))
    }
}

impl fmt::Debug for Overflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Overflow({} nodes)", self.program.graph.nodes.len())
    }
}
