//! A kernel as straight-line code without branches.
//!
//! Each node is computed from earlier ones, by every thread, whether the kernel would reach it or
//! not. Where paths join there is a [`Select`](Op::Select), and each access has the condition under
//! which it happens. A loop's nodes lie between its two ends, and run at least once.
//!
//! Integers have no width. Sums, products and bit operations give the same low bits at any width,
//! so a width matters only where the code [reads](Op::Read) a value as signed or unsigned.

mod build;
mod refine;

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;
use warpfit_core::Axis;
use warpfit_core::reading::Input;

pub(crate) use build::{Builder, is_negative_in_disguise};

use crate::source::Site;

/// The position of a node.
pub(crate) type Id = usize;

pub(crate) const FALSE: Id = 0;
pub(crate) const TRUE: Id = 1;
pub(crate) const ZERO: Id = FALSE;
/// What a register holds before it is written. Compilers leave it so on paths that never use it.
pub(crate) const UNDEFINED: Id = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Builtin {
    Thread,
    Block,
    BlockDim,
    GridDim,
}

/// An integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Int {
    pub bits: u8,
    pub is_signed: bool,
}

impl Int {
    pub const fn signed(bits: u8) -> Self {
        Self { bits, is_signed: true }
    }

    pub const fn unsigned(bits: u8) -> Self {
        Self { bits, is_signed: false }
    }

    pub const fn count(self) -> i128 {
        1 << self.bits
    }

    pub const fn min(self) -> i128 {
        if self.is_signed { -self.count() / 2 } else { 0 }
    }

    pub const fn max(self) -> i128 {
        self.min() + self.count() - 1
    }

    /// The number that the low bits of `value` stand for.
    pub const fn wrap(self, value: i128) -> i128 {
        (value.wrapping_sub(self.min()) & (self.count() - 1)) + self.min()
    }
}

/// What it means if a value does not fit the type that it is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Misfit {
    /// An overflow.
    Wraps,
    /// The same, but a negative number may be read as unsigned, as `0 <= i && i < n` compiles to.
    WrapsUnlessNegative,
    /// It may be meant, so it prevents a proof and is never reported.
    Doubtful,
    /// As `Doubtful`, for a difference that is compared with 0: any sign will do.
    Difference,
    /// It is meant: the value is data, a hash or a byte. 64 bits are taken to be enough.
    Meant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    Global,
    Shared,
    Local,
    Constant,
    /// A generic address of unknown origin.
    Any,
}

impl Space {
    pub fn may_be_global(self) -> bool {
        matches!(self, Self::Global | Self::Any)
    }

    /// Whether a thread may find in it what its own block stored.
    pub fn may_be_scratch(self) -> bool {
        matches!(self, Self::Shared | Self::Local | Self::Any)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self == other || self == Self::Any || other == Self::Any
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    Load,
    Store,
    AtomicAdd,
    /// Another atomic, by a hash of its opcode.
    Atomic(u32),
}

/// An operation among the lanes of a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Collective {
    /// `[value, source lane, width]`, as for the next three.
    Broadcast,
    Butterfly,
    Down,
    Up,
    /// A result with a bit for each lane.
    Ballot,
    Vote,
    Reduce,
    Matrix,
    /// A warp's barrier, or a mask of the lanes below or above.
    Other,
}

impl Collective {
    pub fn is_shuffle(self) -> bool {
        matches!(self, Self::Broadcast | Self::Butterfly | Self::Down | Self::Up)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Constant(i128),
    Builtin(Builtin, Axis),
    WarpSize,
    Lane,
    /// A scalar in the kernel's parameters.
    Input(Input),
    /// An input that is known to be an address.
    Pointer(Input),
    /// The address of a variable, and whether it is known to share its memory with no other.
    Variable(u32, bool),
    /// The address of a parameter.
    Parameter(u32),

    Add,
    Mul,
    /// 2 to the power of the argument.
    Pow2,
    And,
    Or,
    Xor,
    /// Rounds towards zero.
    Div,
    Rem,
    /// Divides by a power of two, and rounds down.
    Floor,
    Min,
    Max,
    /// `reduces` says that only a remainder or the top bits are wanted, as of a hash.
    Read {
        int: Int,
        misfit: Misfit,
        reduces: bool,
    },

    Less,
    IsZero,
    Not,
    Both,
    Either,
    /// `[condition, then, else]`.
    Select,

    FloatAdd,
    FloatMul,
    /// Some function of the arguments, told from others by a hash of its opcode.
    Opaque(u32, Int),
    /// As that, but not the same on every run.
    Volatile,
    Collective {
        kind: Collective,
        is_inline_asm: bool,
    },

    /// `[guard, address, value]`.
    Access(Space, Action),
    /// A part of what the argument, an access, gives.
    Loaded(u8, Int),
    /// `[guard]`.
    Barrier,
    /// `[whether it is entered, its end]`.
    Loop,
    /// `[whether it goes round again, its start]`.
    LoopEnd,
    /// `[first value, next value, the loop]`.
    Carried,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub op: Op,
    pub args: SmallVec<[Id; 3]>,
    pub site: Site,
    /// The innermost loop in which it was made.
    pub within: Option<Id>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    pub required_block: Option<[u32; 3]>,
    pub is_triton: bool,
    /// The first thing that is not modelled. With one, nothing is proved.
    pub gap: Option<String>,
}

impl Graph {
    pub fn ids(&self) -> std::ops::Range<Id> {
        0..self.nodes.len()
    }

    pub fn constant(&self, id: Id) -> Option<i128> {
        match self[id].op {
            Op::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The value beneath any reads of it.
    pub fn unread(&self, mut id: Id) -> Id {
        while let Op::Read { .. } = self[id].op {
            id = self[id].args[0];
        }
        id
    }

    /// The node that says whether the loop `start` goes round again.
    pub fn again(&self, start: Id) -> Id {
        self[self[start].args[1]].args[0]
    }

    /// The variables of the loop `start`.
    pub fn carried(&self, start: Id) -> impl Iterator<Item = Id> {
        (start + 1..self.nodes.len()).take_while(|&id| self[id].op == Op::Carried)
    }

    /// What is added to a loop's variable in each turn, if its next value is such a sum.
    pub fn addends(&self, carried: Id) -> Option<Vec<Id>> {
        let (mut addends, mut at) = (Vec::new(), self[carried].args[1]);
        while at != carried {
            at = match (self[at].op, &self[at].args[..]) {
                (Op::Read { misfit: Misfit::Wraps | Misfit::Doubtful, .. }, &[a]) => a,
                (Op::Read { int, .. }, &[a]) if int == Int::signed(64) => a,
                (Op::Add, &[a, b]) if addends.len() < 64 => {
                    let is_first = self.sums(a, carried, 64);
                    addends.push(if is_first { b } else { a });
                    if is_first { a } else { b }
                }
                _ => return None,
            };
        }
        Some(addends)
    }

    /// Whether `term` is among the terms of `sum`, as far as `steps` reach.
    fn sums(&self, sum: Id, term: Id, steps: usize) -> bool {
        let mut pending = vec![sum];
        let next = |_| {
            let id = pending.pop()?;
            if id > term && matches!(self[id].op, Op::Add | Op::Read { .. }) {
                pending.extend(&self[id].args);
            }
            Some(id)
        };
        (0..steps).map_while(next).any(|id| id == term)
    }

    /// The loops around a node, innermost first.
    pub fn loops_around(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(self[id].within, |&start| self[start].within)
    }

    /// The conditions that all hold if `condition` does, each with the truth that it has.
    pub fn conjuncts(&self, condition: Id, truth: bool) -> impl Iterator<Item = (Id, bool)> {
        self.conjuncts_beyond(condition, truth, TRUE)
    }

    /// The same, without those that come from `given`.
    pub fn conjuncts_beyond(
        &self,
        condition: Id,
        truth: bool,
        given: Id,
    ) -> impl Iterator<Item = (Id, bool)> {
        let mut pending: SmallVec<[_; 8]> = [(condition, truth)].into_iter().collect();
        let mut seen = foldhash::HashSet::default();
        std::iter::from_fn(move || {
            loop {
                let (id, truth) = pending.pop()?;
                let args = self[id].args.iter();
                match (self[id].op, truth) {
                    (_, true) if id == given => {}
                    (Op::Not, _) => pending.extend(args.map(|&arg| (arg, !truth))),
                    (Op::Both, true) | (Op::Either, false) => {
                        if seen.insert(id) {
                            pending.extend(args.map(|&arg| (arg, truth)));
                        }
                    }
                    (Op::Constant(value), _) if (value != 0) == truth => {}
                    _ => return Some((id, truth)),
                }
            }
        })
    }

    /// Marks `roots` and all that `follow` leads to from them.
    pub fn cone<I: IntoIterator<Item = Id>>(
        &self,
        roots: impl IntoIterator<Item = Id>,
        mut follow: impl FnMut(Id) -> I,
    ) -> Vec<bool> {
        let mut is_in = vec![false; self.nodes.len()];
        let mut pending: Vec<Id> = roots.into_iter().collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_in[id], true) {
                pending.extend(follow(id));
            }
        }
        is_in
    }

    /// The least marking in which `rule` marks no further node. It must never unmark one.
    pub fn spread(&self, rule: impl Fn(Id, &[bool]) -> bool) -> Vec<bool> {
        let mut marks = vec![false; self.nodes.len()];
        for _ in 0..MAX_SWEEPS {
            let mut is_settled = true;
            for id in self.ids() {
                if !marks[id] && rule(id, &marks) {
                    (marks[id], is_settled) = (true, false);
                }
            }
            if is_settled {
                return marks;
            }
        }
        // A value that is handed along more loop variables than that may be anything.
        for id in self.ids() {
            marks[id] |= matches!(self[id].op, Op::Carried | Op::Loop) || rule(id, &marks);
        }
        marks
    }

    /// Marks the nodes that pass `test`, and all that are computed from one.
    pub fn users_of(&self, test: impl Fn(Id) -> bool) -> Vec<bool> {
        self.spread(|id, marks| test(id) || self.operands(id).iter().any(|&arg| marks[arg]))
    }

    /// The arguments whose values flow into a node's own.
    pub fn operands(&self, id: Id) -> &[Id] {
        match self[id].op {
            Op::Loop | Op::LoopEnd | Op::Loaded(..) => &[],
            Op::Carried => &self[id].args[..2],
            _ => &self[id].args,
        }
    }

    /// The accesses that pass `test`.
    pub fn accesses(&self, test: impl Fn(Space, Action) -> bool) -> impl Iterator<Item = Id> {
        self.ids().filter(move |&id| matches!(self[id].op, Op::Access(s, a) if test(s, a)))
    }
}

const MAX_SWEEPS: usize = 24;

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl IndexMut<Id> for Graph {
    fn index_mut(&mut self, id: Id) -> &mut Node {
        &mut self.nodes[id]
    }
}
