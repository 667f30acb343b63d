//! The value of a node in one thread, with exact integers and on the hardware.

use super::Launch;
use super::program::SPILLED;
use super::witness::Run;
use crate::graph::{Builtin, Collective, Id, Int, Misfit, Op, is_negative_in_disguise, odd_part};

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

    pub fn is_false(self) -> bool {
        self.known() == Some(0)
    }
}

/// The two runs, as positions in a pair.
pub(super) const EXACT: usize = 0;
pub(super) const HARDWARE: usize = 1;

#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    pub values: [Value; 2],
    pub blame: Option<Blame>,
    /// Whether it differs from thread to thread.
    pub varies: bool,
    /// Whether it may be a hash, of which a remainder that wraps is meant.
    is_stirred: bool,
    /// Whether only its low bits count, as of a negative number that is held as a large one.
    is_modular: bool,
    /// Whether it depends on something that is not known, and yet may be no data.
    pub is_spilled: bool,
}

impl Run<'_> {
    pub fn evaluate(&self, id: Id) -> Slot {
        let node = &self.program.graph[id];
        if node.op.is_data() {
            let is_spilled = matches!(node.op, Op::Opaque(SPILLED, _));
            return Slot { varies: true, is_spilled, ..Slot::default() };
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
            is_spilled: args.iter().any(|arg| arg.is_spilled),
            is_modular: args.iter().any(|arg| arg.is_modular)
                || matches!(node.op, Op::Constant(own) if is_negative_in_disguise(own, 32)),
            is_stirred: args.iter().any(|arg| arg.is_stirred)
                || node.op == Op::Xor
                || node.op == Op::Mul && has_factor(|factor| odd_part(factor) > 1 << 10)
                || node.op == Op::Add && has_factor(|seed| seed.unsigned_abs() >= 1 << 30),
        };
        match node.op {
            Op::Read { int, misfit, reduces } => {
                let exact = a.values[EXACT].number;
                let is_negative_unsigned = !int.is_signed && (-int.count() / 2..0).contains(&exact);
                let is_reported =
                    !a.is_modular && matches!(misfit, Misfit::Wraps | Misfit::WrapsUnlessNegative);
                let was_cut = misfit == Misfit::Doubtful && int.wrap(exact) != exact;
                slot.is_modular = is_negative_unsigned
                    || was_cut
                    || misfit == Misfit::Guessed
                    || int.bits == 64 && a.is_modular;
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
        slot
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
