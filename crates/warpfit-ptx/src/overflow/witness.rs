//! Runs single threads with exact integers and as the hardware does, and compares their accesses.

use warpfit_core::{Axis, Dim3};

use super::Launch;
use super::fuel::Fuel;
use super::program::Program;
use super::value::{Blame, EXACT, HARDWARE, Slot};
use crate::graph::{Id, Op};

/// Nodes that may be evaluated for one thread.
const STEPS_A_THREAD: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Thread {
    pub block: Dim3,
    pub thread: Dim3,
}

pub(super) struct Witness {
    pub thread: Thread,
    pub blame: Blame,
    /// The access that differs.
    pub access: Id,
    pub needs_data: bool,
}

/// Where a thread stands.
#[derive(Clone, Copy)]
struct Path {
    /// Whether each run is still in the loops around.
    is_alive: [bool; 2],
    /// Why only one of them is.
    blame: Option<Blame>,
    needs_data: bool,
    is_spilled: bool,
}

pub(super) struct Run<'a> {
    pub program: &'a Program,
    pub launch: &'a Launch,
    pub thread: Thread,
    pub slots: Vec<Slot>,
    steps: usize,
    found: Option<Witness>,
}

/// Tries `suspects`, then the corners of the launch.
pub(super) fn find(
    program: &Program,
    launch: &Launch,
    mut suspects: Vec<Thread>,
    fuel: &Fuel,
) -> Option<Witness> {
    let last = |size: Dim3| Dim3::new(size.x - 1, size.y - 1, size.z - 1);
    let (first, end) = (Dim3::new(0, 0, 0), last(launch.grid));
    let inner = Dim3::new(end.x.saturating_sub(1), end.y.saturating_sub(1), end.z);
    for block in [end, inner, first] {
        suspects.extend([first, last(launch.block)].map(|thread| Thread { block, thread }));
    }
    let is_inside = |at: Dim3, size: Dim3| Axis::ALL.iter().all(|&axis| at[axis] < size[axis]);
    let mut found = None;
    for (at, &thread) in suspects.iter().enumerate() {
        if suspects[..at].contains(&thread)
            || !is_inside(thread.block, launch.grid)
            || !is_inside(thread.thread, launch.block)
        {
            continue;
        }
        let (slots, steps) =
            (vec![Slot::default(); program.graph.nodes.len()], fuel.left().min(STEPS_A_THREAD));
        let mut run = Run { program, launch, thread, slots, steps, found: None };
        run.run(
            program.graph.ids(),
            Path { is_alive: [true; 2], blame: None, needs_data: false, is_spilled: false },
        );
        fuel.burn(steps - run.steps);
        match run.found {
            Some(witness) if !witness.needs_data => return Some(witness),
            guessed => found = found.or(guessed),
        }
    }
    found
}

impl Run<'_> {
    fn is_over(&self) -> bool {
        self.steps == 0 || self.found.as_ref().is_some_and(|witness| !witness.needs_data)
    }

    fn run(&mut self, nodes: std::ops::Range<Id>, path: Path) {
        let (graph, mut id) = (&self.program.graph, nodes.start);
        while id < nodes.end && !self.is_over() {
            self.steps -= 1;
            match graph[id].op {
                Op::Carried => {}
                Op::Access(space, _) if space.may_be_global() => self.compare(id, path),
                Op::Access(..) => {}
                Op::Loop => {
                    self.run_loop(id, path);
                    // Threads that leave in different turns leave with different values.
                    let (end, varies) = (graph[id].args[1], self.slots[graph.again(id)].varies);
                    self.slots[id..end].iter_mut().for_each(|slot| slot.varies |= varies);
                    id = end;
                }
                _ => self.store(id, self.evaluate(id), path),
            }
            id += 1;
        }
    }

    fn run_loop(&mut self, start: Id, mut path: Path) {
        let graph = &self.program.graph;
        let (end, again) = (graph[start].args[1], graph.again(start));
        self.carry(start, 0, path);
        let (mut turn, mut is_last, mut was_guessed) = (0_u32, false, false);
        loop {
            self.run(start + 1..end, path);
            let Slot { values: goes_on, blame, is_spilled, .. } = self.slots[again];
            let is_alive =
                [EXACT, HARDWARE].map(|run| path.is_alive[run] && !goes_on[run].is_false());
            if is_last || self.is_over() || is_alive == [false; 2] && !was_guessed {
                return;
            }
            if is_alive == [false; 2] {
                // Data may have ended it sooner, so what it leaves behind is not known.
                graph.carried(start).for_each(|id| self.slots[id] = Slot::default());
                is_last = true;
                continue;
            }
            let is_guess =
                [EXACT, HARDWARE].iter().any(|&run| is_alive[run] && !goes_on[run].is_known);
            path = Path {
                is_alive,
                blame: path.blame.or(blame.filter(|_| is_alive[0] != is_alive[1])),
                needs_data: path.needs_data || is_guess,
                is_spilled: path.is_spilled || is_spilled,
            };
            turn += 1;
            was_guessed |= is_guess;
            // A failed try costs as much as a turn, so it is not made in every one.
            let tries = is_guess || turn % 2 == 0 && (turn < 32 || turn % 32 == 0);
            let skip = if tries { self.turns_to_skip(start, is_alive, is_guess) } else { None };
            self.steps = self.steps.saturating_sub(usize::from(tries) * (end - start));
            is_last = is_guess && skip.is_none();
            match skip {
                Some(skip) if skip.turns > 1 => self.skip(start, &skip, is_alive),
                _ => self.carry(start, 1, path),
            }
            if is_last {
                graph.carried(start).for_each(|id| self.slots[id] = Slot::default());
            }
        }
    }

    /// Sets the variables of a loop from one of their arguments, all at once.
    fn carry(&mut self, start: Id, argument: usize, path: Path) {
        let graph = &self.program.graph;
        let slots: Vec<Slot> =
            graph.carried(start).map(|id| self.slots[graph[id].args[argument]]).collect();
        graph.carried(start).zip(slots).for_each(|(id, slot)| self.store(id, slot, path));
    }

    /// A run that has left a loop keeps the values that it left with.
    fn store(&mut self, id: Id, mut slot: Slot, path: Path) {
        for run in [EXACT, HARDWARE].into_iter().filter(|&run| !path.is_alive[run]) {
            slot.values[run] = self.slots[id].values[run];
        }
        slot.blame =
            slot.blame.or(path.blame).filter(|_| slot.values[EXACT] != slot.values[HARDWARE]);
        self.slots[id] = slot;
    }

    fn compare(&mut self, id: Id, path: Path) {
        let [guard, address] = [0, 1].map(|at| self.slots[self.program.graph[id].args[at]]);
        let happens =
            [EXACT, HARDWARE].map(|run| path.is_alive[run] && !guard.values[run].is_false());
        let blame = match happens {
            [false, false] => None,
            [true, true] => address.blame.filter(|_| {
                let [exact, hardware] = address.values;
                exact.is_known == hardware.is_known && exact.number as u64 != hardware.number as u64
            }),
            _ => path.blame.or(guard.blame),
        };
        let is_guess = |run: usize| happens[run] && !guard.values[run].is_known;
        let needs_data = path.needs_data || is_guess(EXACT) || is_guess(HARDWARE);
        let is_news = !needs_data || self.found.is_none() && !guard.is_spilled && !path.is_spilled;
        if let Some(blame) = blame.filter(|_| is_news) {
            self.found = Some(Witness { thread: self.thread, blame, access: id, needs_data });
        }
    }
}
