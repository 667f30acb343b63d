//! Safe launches, witnesses and safe sizes.

use fastrand::Rng;
use warpfit_core::reading::{Indices, Outcome, Sizes, Wrap};
use warpfit_core::{Dim3, IndexWidth};

use super::compare::{Compared, Truth};
use super::{Claim, Subject, Tally};
use crate::launch::{Launch, Series, any_size};
use crate::memory::{Data, Trace};

const SERIES: usize = 3;
const PROBES: usize = 64;

impl Subject<'_> {
    pub(super) fn check_indices(self, indices: &dyn Indices, rng: &mut Rng, tally: &mut Tally) {
        let mut asked_for_a_size = false;
        for launch in self.launches(rng) {
            let arguments = self.kernel.arguments(&launch, rng.bool());
            let sizes = Sizes {
                grid: launch.grid.into(),
                block: launch.block.into(),
                arguments: &arguments,
            };
            let truth = self.truth(&launch, self.kinds_of_data(), PROBES);
            let (once, often) = (indices.judge(sizes), indices.judge_often(sizes));
            tally.count("launches");
            match (&once, &truth) {
                (Outcome::Safe, _) => self.check_safe(Claim::Safe, &launch, &truth, tally),
                (Outcome::Wraps(wrap), _) => self.check_witness(wrap, &launch, tally),
                (Outcome::Unknown, Truth::Same(_)) => tally.count("unknown, but safe"),
                (Outcome::Unknown, Truth::Differs(_)) => tally.count("unknown, but wraps"),
                (Outcome::Unknown, Truth::Untold) => tally.count("unknown, and too long to run"),
            }
            if !matches!(truth, Truth::Untold) {
                let what = if matches!(truth, Truth::Same(_)) { "safe launches" } else { "wraps" };
                tally.attempt(what, self.kernel, &launch, once != Outcome::Unknown);
            }
            match &often {
                Outcome::Safe => self.check_safe(Claim::SafeInARange, &launch, &truth, tally),
                Outcome::Wraps(wrap) if often != once => self.check_witness(wrap, &launch, tally),
                _ => {}
            }
            if matches!(once, Outcome::Wraps(_)) && (!asked_for_a_size || rng.u8(..6) == 0) {
                asked_for_a_size = true;
                self.check_safe_size(indices, sizes, &launch, tally);
            }
        }
    }

    /// Each series rises through its boundaries and then jumps about, so that a range which was
    /// solved for one launch is tried on its neighbours.
    fn launches(self, rng: &mut Rng) -> Vec<Launch> {
        let mut launches = vec![self.kernel.small_launch(rng)];
        for _ in 0..SERIES {
            let series = self.kernel.series(rng);
            let mut sizes = Vec::new();
            let escapes = self.boundary(&series, |truth| !matches!(truth, Truth::Same(false)));
            let differs =
                escapes.and_then(|_| self.boundary(&series, |it| !matches!(it, Truth::Same(_))));
            for first in escapes.into_iter().chain(differs.filter(|_| differs != escapes)) {
                let near = rng.i128(2..=2048);
                sizes.extend([
                    first * 3 / 4,
                    first - near,
                    first - 1,
                    first,
                    first + 1,
                    first + near,
                ]);
            }
            sizes.extend([series.most, any_size(rng, series.most)]);
            launches.extend(sizes.into_iter().map(|size| series.at(self.kernel, size)));
        }
        launches.dedup();
        launches.retain(|launch| !self.kernel.takes_struct || launch.has_plain_bits());
        launches
    }

    /// A size at which `is_past` holds, although it does not for the size before.
    fn boundary(self, series: &Series, is_past: fn(&Truth) -> bool) -> Option<i128> {
        let is_past = |size| match self.truth(&series.at(self.kernel, size), &[Data::Small], 8) {
            Truth::Untold => None,
            truth => Some(is_past(&truth)),
        };
        // A small grid can make a loop too long to run, so the search starts at a size that is not.
        let sizes = (0..10).map(|power| series.most.min(1 << (4 * power)));
        let mut sizes = sizes.skip_while(|&size| is_past(size) != Some(false));
        let (mut low, mut high) = (sizes.next()?, sizes.next()?);
        while !is_past(high)? {
            (low, high) = (high, sizes.next()?);
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            *if is_past(middle)? { &mut high } else { &mut low } = middle;
        }
        Some(high)
    }

    fn check_safe(self, claim: Claim, launch: &Launch, truth: &Truth, tally: &mut Tally) {
        match truth {
            Truth::Same(_) => tally.confirm(claim),
            Truth::Differs(thread) => self.fault(claim, launch, thread.describe(), tally),
            Truth::Untold => tally.count("safe, and too long to run"),
        }
    }

    fn check_safe_size(
        self,
        indices: &dyn Indices,
        sizes: Sizes<'_>,
        launch: &Launch,
        tally: &mut Tally,
    ) {
        let Some(size) = indices.safe_size(sizes).filter(|size| size.is_proved) else { return };
        match self.kernel.lowered(launch, &size).filter(|lower| !lower.grid.contains(&0)) {
            Some(lower) => {
                let truth = self.truth(&lower, self.kinds_of_data(), PROBES);
                self.check_safe(Claim::SafeSize, &lower, &truth, tally);
            }
            None => self.fault(Claim::SafeSize, launch, format!("{size:?} is no launch"), tally),
        }
    }

    fn check_witness(self, wrap: &Wrap, launch: &Launch, tally: &mut Tally) {
        let claim = if wrap.needs_data { Claim::WrapsOnSomeData } else { Claim::Wraps };
        let [block, thread] = [wrap.block, wrap.thread].map(|Dim3 { x, y, z }| [x, y, z]);
        let exists = (0..3).all(|at| block[at] < launch.grid[at] && thread[at] < launch.block[at]);
        let fits = match wrap.width {
            IndexWidth::I32 => i32::try_from(wrap.value).is_ok(),
            IndexWidth::U32 => u32::try_from(wrap.value).is_ok(),
            _ => true,
        };
        if !exists || fits {
            return self.fault(claim, launch, format!("{wrap:?} contradicts itself"), tally);
        }
        let run = |&data: &Data| {
            let threads = self.compare(launch, (block, thread), data, 400)?;
            // An index may have left its type in the thread that passed it on.
            let escapes = threads.iter().any(|it| it.escapes);
            let mut own = threads.into_iter().find(|it| it.thread == thread)?;
            own.escapes = escapes;
            Some(own)
        };
        let runs: Vec<Compared> = self.kinds_of_data().iter().filter_map(run).collect();
        let Some(first) = runs.first() else { return tally.count("wraps, and too long to run") };
        let shows = |run: &Compared| {
            // A wrap may also lose a load, or make a loop go over the same addresses again.
            let is_other =
                |it: &Trace| it.loads != run.exact.loads || it.accesses > run.exact.accesses;
            run.differs() || run.escapes && run.machine.as_ref().is_some_and(is_other)
        };
        let refutation = match wrap.needs_data {
            true => (!runs.iter().any(|run| run.escapes)).then_some(first),
            false => runs.iter().find(|run| !shows(run)),
        };
        match refutation {
            Some(_) if wrap.needs_data && runs.len() < self.kinds_of_data().len() => {
                tally.count("wraps, and too long to run")
            }
            Some(run) => self.fault(claim, launch, format!("{wrap:?}\n{}", run.describe()), tally),
            None => tally.confirm(claim),
        }
    }
}
