//! Axes that stride, are direct or are unused.

use fastrand::Rng;
use warpfit_core::reading::{AxisReading, AxisUse};

use super::{Claim, Subject, Tally};
use crate::launch::{Launch, points};
use crate::memory::{Data, Recorder};

impl Subject<'_> {
    pub(super) fn check_axis(
        self,
        axis: usize,
        claim: &AxisReading,
        rng: &mut Rng,
        tally: &mut Tally,
    ) {
        let loops = self.kernel.extents[axis].loops;
        let over_warps = self.kernel.idioms.contains(&"by warps");
        let mut launch = self.launch_along(axis, over_warps, rng);
        if loops && self.kernel.strides {
            tally.attempt("strides", self.kernel, &launch, claim.usage == AxisUse::Stride);
        }
        match claim.usage {
            AxisUse::Stride => match self.changed_by_a_cap(axis, claim.needs_whole_warps, 5, rng) {
                Some((launch, detail)) => self.fault(Claim::Stride, &launch, detail, tally),
                None => tally.confirm(Claim::Stride),
            },
            AxisUse::Direct => match self.changed_by_a_cap(axis, false, 40, rng) {
                Some(_) => tally.confirm(Claim::Direct),
                None => {
                    self.fault(Claim::Direct, &launch, format!("no cap on {axis} matters"), tally)
                }
            },
            AxisUse::Unused => {
                launch.grid[axis] = launch.grid[axis].max(4);
                match self.changed_by_the_block(axis, &launch) {
                    Some(detail) => self.fault(Claim::Unused, &launch, detail, tally),
                    None => tally.confirm(Claim::Unused),
                }
            }
            _ => tally.count("axes unknown"),
        }
        // The generator's own labels are tested too, or the near misses might all be harmless.
        if loops && claim.usage != AxisUse::Stride {
            let change = self.changed_by_a_cap(axis, over_warps, 2, rng);
            assert!(!self.kernel.strides || change.is_none(), "{}: {change:?}", self.kernel.name);
            if change.is_some() {
                tally.count("false strides not believed");
            }
        }
    }

    fn launch_along(self, axis: usize, whole_warps: bool, rng: &mut Rng) -> Launch {
        let mut launch = self.kernel.small_launch(rng);
        launch.grid[axis] = launch.grid[axis].max(2);
        if whole_warps {
            launch.block[0] = launch.block[0].next_multiple_of(32);
        }
        launch
    }

    /// A small launch whose result some cap changes, among so many `tries`.
    fn changed_by_a_cap(
        self,
        axis: usize,
        whole_warps: bool,
        tries: usize,
        rng: &mut Rng,
    ) -> Option<(Launch, String)> {
        (0..tries).find_map(|_| {
            let launch = self.launch_along(axis, whole_warps, rng);
            let whole = self.run_whole(&launch);
            let detail = (1..launch.grid[axis]).find_map(|cap| {
                let mut capped = launch.clone();
                capped.grid[axis] = cap;
                let change = match (&whole, self.run_whole(&capped)) {
                    (Some(whole), Some(capped)) => format!("{:#x}", whole.difference(&capped)?),
                    _ => "all, since one of the two does not end".to_owned(),
                };
                Some(format!("a cap of {cap} on axis {axis} changes the memory at {change}"))
            })?;
            Some((launch, detail))
        })
    }

    fn changed_by_the_block(self, axis: usize, launch: &Launch) -> Option<String> {
        let (call, threads) = (self.call(launch), Vec::from_iter(points(launch.block)));
        let writes = |at| {
            let (mut block, mut recorder) = ([0; 3], Recorder::new(Data::Small, threads.len()));
            block[axis] = at;
            call.run(block, &threads, &mut recorder, 5_000_000);
            Vec::from_iter(recorder.finish().into_iter().map(|trace| trace.writes))
        };
        let first = writes(0);
        let other = [1, launch.grid[axis] - 1].into_iter().find(|&at| writes(at) != first)?;
        Some(format!("blocks 0 and {other} of axis {axis} write differently"))
    }
}
