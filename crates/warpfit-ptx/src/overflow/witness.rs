//! Runs single threads with exact integers and as the hardware does, and compares their accesses.

use warpfit_core::{Axis, Dim3};

use super::Launch;
use super::fuel::Fuel;
use super::program::{Program, is_data};
use crate::graph::{Builtin, Collective, Id, Int, Misfit, Op, is_negative_in_disguise};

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
    pub needs_data: bool,
}

/// The read at which the two runs parted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blame {
    pub int: Int,
    /// The node whose value first grew too large, and that value.
    pub origin: Id,
    pub value: i128,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Value {
    pub number: i128,
    /// Otherwise something is added to the number that is not known, such as a pointer.
    pub is_known: bool,
}

impl Value {
    pub const UNKNOWN: Self = Self { number: 0, is_known: false };

    fn of(number: impl Into<i128>) -> Self {
        Self { number: number.into(), is_known: true }
    }

    pub fn known(self) -> Option<i128> {
        self.is_known.then_some(self.number)
    }

    fn is_false(self) -> bool {
        self.known() == Some(0)
    }
}

/// The two runs, as positions in a pair.
pub(super) const EXACT: usize = 0;
const HARDWARE: usize = 1;

#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    pub values: [Value; 2],
    blame: Option<Blame>,
    /// Whether it differs from thread to thread.
    varies: bool,
    /// Whether it may be a hash, of which a remainder that wraps is meant.
    is_stirred: bool,
    /// Whether it holds a negative number as a large unsigned one, so that only its low bits count.
    is_modular: bool,
}

/// Where a thread stands.
#[derive(Clone, Copy)]
struct Path {
    /// Whether each run is still in the loops around.
    is_alive: [bool; 2],
    /// Why only one of them is.
    blame: Option<Blame>,
    needs_data: bool,
}

pub(super) struct Run<'a> {
    pub program: &'a Program,
    launch: &'a Launch,
    thread: Thread,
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
        run.run(program.graph.ids(), Path { is_alive: [true; 2], blame: None, needs_data: false });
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
                    id = graph[id].args[1];
                }
                _ => self.evaluate(id, path),
            }
            id += 1;
        }
    }

    fn run_loop(&mut self, start: Id, mut path: Path) {
        let graph = &self.program.graph;
        let (end, again) = (graph[start].args[1], graph.again(start));
        self.carry(start, 0, path);
        let (mut turn, mut is_last) = (0_u32, false);
        loop {
            self.run(start + 1..end, path);
            let Slot { values: goes_on, blame, .. } = self.slots[again];
            let is_alive =
                [EXACT, HARDWARE].map(|run| path.is_alive[run] && !goes_on[run].is_false());
            if is_last || self.is_over() || is_alive == [false; 2] {
                return;
            }
            let is_guess =
                [EXACT, HARDWARE].iter().any(|&run| is_alive[run] && !goes_on[run].is_known);
            path = Path {
                is_alive,
                blame: path.blame.or(blame.filter(|_| is_alive[0] != is_alive[1])),
                needs_data: path.needs_data || is_guess,
            };
            turn += 1;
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
        let [exact, hardware] = slot.values;
        let differs =
            exact.is_known != hardware.is_known || exact.number as u64 != hardware.number as u64;
        slot.blame = slot.blame.or(path.blame).filter(|_| differs);
        self.slots[id] = slot;
    }

    fn compare(&mut self, id: Id, path: Path) {
        let [guard, address] = [0, 1].map(|at| self.slots[self.program.graph[id].args[at]]);
        let happens =
            [EXACT, HARDWARE].map(|run| path.is_alive[run] && !guard.values[run].is_false());
        let blame = match happens {
            [false, false] => None,
            [true, true] => {
                address.blame.filter(|_| address.values[0].is_known == address.values[1].is_known)
            }
            _ => path.blame.or(guard.blame),
        };
        let is_guess = |run: usize| happens[run] && !guard.values[run].is_known;
        let needs_data = path.needs_data || is_guess(EXACT) || is_guess(HARDWARE);
        if let Some(blame) = blame.filter(|_| self.found.is_none() || !needs_data) {
            self.found = Some(Witness { thread: self.thread, blame, needs_data });
        }
    }

    fn evaluate(&mut self, id: Id, path: Path) {
        let node = &self.program.graph[id];
        if is_data(node.op) {
            self.slots[id] = Slot { varies: true, ..Slot::default() };
            return;
        }
        let args =
            [0, 1, 2].map(|at| node.args.get(at).map(|&arg| self.slots[arg]).unwrap_or_default());
        let [a, b, _] = args;
        // One side is the same in every thread, and large.
        let has_factor = |test: fn(i128) -> bool| {
            [(a, b), (b, a)]
                .iter()
                .any(|(own, other)| other.varies && !own.varies && test(own.values[EXACT].number))
        };
        let mut slot = Slot {
            values: [EXACT, HARDWARE]
                .map(|run| self.value(node.op, args.map(|arg| arg.values[run]))),
            blame: args.iter().find_map(|arg| arg.blame),
            varies: args.iter().any(|arg| arg.varies)
                || matches!(node.op, Op::Builtin(Builtin::Thread | Builtin::Block, _) | Op::Lane),
            is_modular: args.iter().any(|arg| arg.is_modular)
                || matches!(node.op, Op::Constant(own) if is_negative_in_disguise(own, 32)),
            is_stirred: args.iter().any(|arg| arg.is_stirred)
                || node.op == Op::Xor
                || node.op == Op::Mul
                    && has_factor(|factor| factor & 1 == 1 && factor.unsigned_abs() > 1 << 10)
                || node.op == Op::Add && has_factor(|seed| seed.unsigned_abs() >= 1 << 30),
        };
        match node.op {
            Op::Read { int, misfit, reduces } => {
                let exact = a.values[EXACT].number;
                let is_negative_unsigned = !int.is_signed && (-int.count() / 2..0).contains(&exact);
                let is_reported =
                    !a.is_modular && matches!(misfit, Misfit::Wraps | Misfit::WrapsUnlessNegative);
                slot.is_modular = is_negative_unsigned || int.bits == 64 && a.is_modular;
                if a.values[EXACT].is_known
                    && int.wrap(exact) != exact
                    && is_reported
                    && !is_negative_unsigned
                {
                    slot.values[EXACT] = a.values[EXACT];
                    slot.blame = a.blame.or_else(|| Some(self.blame(node.args[0], int)));
                    if reduces && a.is_stirred && a.blame.is_none() {
                        slot.values = [Value::UNKNOWN; 2];
                    }
                }
                slot.is_stirred &= !reduces || int.bits == 64;
            }
            // A product with something unknown may be anything, and the same in both runs.
            Op::Mul
                if !a.values[EXACT].is_known && b.blame.is_some()
                    || !b.values[EXACT].is_known && a.blame.is_some() =>
            {
                slot.values = [Value::UNKNOWN; 2];
            }
            Op::Collective { .. } if !a.varies => (slot.values, slot.varies) = (a.values, false),
            _ => {}
        }
        self.store(id, slot, path);
    }

    /// Follows a value that does not fit back to the first that did not.
    fn blame(&self, mut origin: Id, int: Int) -> Blame {
        let (graph, value) = (&self.program.graph, |id: Id| self.slots[id].values[EXACT]);
        let is_too_large = |id: Id| {
            value(id)
                .known()
                .is_some_and(|own| int.wrap(own) != own && own.unsigned_abs() >= 1 << 31)
        };
        while matches!(graph[origin].op, Op::Add | Op::Mul | Op::Select | Op::Or | Op::Read { .. })
            && let Some(&earlier) = graph[origin]
                .args
                .iter()
                .find(|&&arg| is_too_large(arg) && graph.constant(arg).is_none())
        {
            origin = earlier;
        }
        Blame { int, origin, value: value(origin).number }
    }

    fn value(&self, op: Op, [a, b, c]: [Value; 3]) -> Value {
        let (Launch { grid, block, values }, thread) = (self.launch, self.thread.thread);
        let lane = || {
            let [x, y, z, width, height] =
                [thread.x, thread.y, thread.z, block.x, block.y].map(|own| own % 32);
            (x + width * (y + height * z)) % 32
        };
        let known = match op {
            Op::Constant(value) => Some(value),
            Op::Builtin(Builtin::Thread, axis) => Some(thread[axis].into()),
            Op::Builtin(Builtin::Block, axis) => Some(self.thread.block[axis].into()),
            Op::Builtin(Builtin::BlockDim, axis) => Some(block[axis].into()),
            Op::Builtin(Builtin::GridDim, axis) => Some(grid[axis].into()),
            Op::WarpSize => Some(32),
            Op::Lane => Some(lane().into()),
            Op::Input(input) => values[self.program.slot(input)],
            Op::Add => {
                return Value {
                    number: a.number.wrapping_add(b.number),
                    is_known: a.is_known && b.is_known,
                };
            }
            Op::Mul if a.is_false() || b.is_false() => Some(0),
            Op::Mul if a.is_known || b.is_known => {
                return Value {
                    number: a.number.wrapping_mul(b.number),
                    is_known: a.is_known && b.is_known,
                };
            }
            Op::Pow2 => a.known().map(|amount| 1 << amount.clamp(0, 64)),
            Op::Read { int, .. } => a.known().map(|value| int.wrap(value)),
            Op::IsZero => a.known().map(|value| (value == 0).into()),
            Op::Not => a.known().map(|value| (value == 0).into()),
            Op::Both if a.is_false() || b.is_false() => Some(0),
            Op::Either if a.known() == Some(1) || b.known() == Some(1) => Some(1),
            Op::Both | Op::Either => a.known().and(b.known()),
            Op::Select => match a.known() {
                Some(0) => return c,
                Some(_) => return b,
                None => b.known().filter(|_| b == c),
            },
            // The lane that everyone reads knows its own value.
            Op::Collective { kind: Collective::Broadcast, .. } => {
                a.known().filter(|_| b.known() == Some(lane().into()) && c.known() == Some(31))
            }
            op => a.known().zip(b.known()).and_then(|(a, b)| op.apply(a, b)),
        };
        known.map_or(Value::UNKNOWN, Value::of)
    }
}
