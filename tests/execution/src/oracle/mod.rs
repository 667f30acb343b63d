//! Holds each claim of a reading against execution.

mod axes;
mod compare;
mod indices;
mod tally;

use fastrand::Rng;
use warpfit_core::reading::Reading;

use crate::launch::Launch;
use crate::machine::{Call, Program};
use crate::memory::{Buffer, Memory};
use crate::source::Kernel;
pub use tally::{Claim, Fault, Tally};

/// A kernel, and a module that it was compiled into.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The source.
    pub kernel: &'a Kernel,
    /// The PTX.
    pub program: &'a Program,
}

impl Subject<'_> {
    /// Tests all that `reading` claims, and adds the evidence and the faults to `tally`.
    pub fn check(self, reading: &Reading, tally: &mut Tally) {
        let mut rng = Rng::with_seed(self.kernel.seed);
        tally.count("kernels");
        match &reading.indices {
            Some(indices) => self.check_indices(indices.as_ref(), &mut rng, tally),
            None => tally.count("kernels not followed"),
        }
        for (axis, claim) in reading.axes.iter().enumerate() {
            self.check_axis(axis, claim, &mut rng, tally);
        }
    }

    /// Runs the PTX for every thread of a small launch, unless that does not end.
    pub fn run_whole(self, launch: &Launch) -> Option<Memory> {
        self.call(launch).run_whole(5_000_000)
    }

    fn call<'a>(&'a self, launch: &'a Launch) -> Call<'a> {
        let parameters = self.kernel.parameter_bytes(launch, Buffer::ALL.map(|it| it.address(0)));
        Call { program: self.program, kernel: &self.kernel.name, parameters, launch }
    }

    fn fault(self, claim: Claim, launch: &Launch, detail: String, tally: &mut Tally) {
        let seed = self.kernel.seed;
        if !tally.faults.iter().any(|fault| (fault.seed, fault.claim) == (seed, claim)) {
            tally.faults.push(Fault { seed, claim, detail: format!("{launch:?}\n{detail}") });
        }
    }
}
