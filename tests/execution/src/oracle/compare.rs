//! The accesses of the PTX beside the exact ones.

use super::Subject;
use crate::launch::{Launch, Point, points};
use crate::memory::{Data, Recorder, Trace};
use crate::source::exact;

/// In nodes of the tree: how far a thread is followed, and what a probe may cost on average.
const STEPS: u64 = 10_000;
const USUAL_STEPS: u64 = 2_000;

/// What happened to one thread.
pub(super) struct Compared {
    pub block: Point,
    pub thread: Point,
    pub data: Data,
    pub exact: Trace,
    /// There is none if the PTX ran for far longer than the source.
    pub machine: Option<Trace>,
    /// Whether a value of its source left its type.
    pub escapes: bool,
    /// What it took to evaluate its block.
    steps: u64,
}

impl Compared {
    /// A load that is missing does not count, since the compiler drops those that nothing needs.
    pub(super) fn differs(&self) -> bool {
        self.machine.as_ref().is_none_or(|machine| {
            let is_exact = |load| self.exact.loads.binary_search(load).is_ok();
            machine.writes != self.exact.writes || !machine.loads.iter().all(is_exact)
        })
    }

    pub(super) fn describe(&self) -> String {
        let Self { block, thread, data, exact, .. } = self;
        let only_in = |a: &Trace, b: &Trace| {
            let write = a.writes.iter().find(|write| !b.writes.contains(write));
            let load = a.loads.iter().find(|load| !b.loads.contains(load));
            format!("{} writes, alone with write {write:x?} and load {load:x?}", a.writes.len())
        };
        let what = match &self.machine {
            None => "the PTX does not end".to_owned(),
            Some(machine) if machine == exact => format!("the same {} writes", exact.writes.len()),
            Some(machine) => {
                format!("exact: {}; PTX: {}", only_in(exact, machine), only_in(machine, exact))
            }
        };
        format!("block {block:?}, thread {thread:?}, {data:?} keys: {what}")
    }
}

/// What the probes of a launch showed.
pub(super) enum Truth {
    /// With whether the source left a type all the same.
    Same(bool),
    Differs(Box<Compared>),
    /// Some probe was too long or too large to evaluate, and no other differed.
    Untold,
}

impl Subject<'_> {
    pub(super) fn kinds_of_data(self) -> &'static [Data] {
        &Data::ALL[..if self.kernel.reads_keys { Data::ALL.len() } else { 1 }]
    }

    /// Runs one thread both ways, with its whole block if it needs that.
    ///
    /// # Panics
    /// The two differ although nothing left its type, so one of them is wrong.
    pub(super) fn compare(
        self,
        launch: &Launch,
        (block, thread): (Point, Point),
        data: Data,
        patience: u64,
    ) -> Option<Vec<Compared>> {
        let threads: Vec<Point> =
            if self.kernel.cooperates { points(launch.block).collect() } else { vec![thread] };
        let most_steps = STEPS * patience * threads.len().div_ceil(8) as u64;
        let exact = exact::run(self.kernel, launch, (block, &threads), data, most_steps)?;
        let steps = exact.steps;
        let mut recorder = Recorder::new(data, threads.len());
        let fuel = 20 * steps + 500 * threads.len() as u64;
        let ends = self.call(launch).run(block, &threads, &mut recorder, fuel);
        let any_escapes = exact.escapes.contains(&true);
        let both = exact.traces.into_iter().zip(recorder.finish()).enumerate();
        let compared = both.map(|(at, (trace, machine))| {
            let (thread, escapes, machine) =
                (threads[at], exact.escapes[at], ends.then_some(machine));
            let compared = Compared { block, thread, data, exact: trace, machine, escapes, steps };
            assert!(
                any_escapes || !compared.differs(),
                "the evaluators disagree on\n{}{launch:?}\n{}",
                crate::module([self.kernel]),
                compared.describe()
            );
            compared
        });
        Some(compared.collect())
    }

    /// Runs up to `most` probes of a launch.
    pub(super) fn truth(self, launch: &Launch, kinds: &[Data], most: usize) -> Truth {
        let mut probes = launch.probes(most / 3);
        if self.kernel.cooperates {
            let mut seen = foldhash::HashSet::default();
            probes.retain(|probe| seen.insert(probe.0) && seen.len() <= 2 + most / 16);
        }
        let (mut escapes, mut untold, mut steps) = (false, 0, 0);
        for &probe in probes.iter().take(most) {
            for &data in kinds {
                let Some(threads) = self.compare(launch, probe, data, 1) else {
                    // Extreme keys soon leave 64 bits, which leaves the others worth trying.
                    untold += usize::from(data == Data::Small);
                    break;
                };
                steps += threads[0].steps / kinds.len() as u64;
                escapes |= threads.iter().any(|thread| thread.escapes);
                if let Some(thread) = threads.into_iter().find(Compared::differs) {
                    return Truth::Differs(Box::new(thread));
                }
            }
            if untold > 1 || steps > USUAL_STEPS * most as u64 {
                break;
            }
        }
        if untold > 0 { Truth::Untold } else { Truth::Same(escapes) }
    }
}
