//! A kernel as straight-line code without branches.
//!
//! Each node is computed from earlier ones, by every thread, whether the kernel would reach it or
//! not. Where paths join there is a [`Select`](Op::Select), and each access has the condition under
//! which it happens. A loop's nodes lie between its two ends, and run at least once.
//!
//! Integers have no width. Sums, products and bit operations give the same low bits at any width,
//! so a width matters only where the code [reads](Op::Read) a value as signed or unsigned.

mod build;
mod op;
mod refine;

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

pub(crate) use build::{Builder, is_negative_in_disguise, odd_part};
pub(crate) use op::{Action, Builtin, Collective, Int, Misfit, Op, Space};

use crate::source::Site;

/// How many loop variables a fact is handed along before it is given up.
const MAX_SWEEPS: usize = 24;

/// The position of a node.
pub(crate) type Id = usize;

pub(crate) const FALSE: Id = 0;
pub(crate) const TRUE: Id = 1;
pub(crate) const ZERO: Id = FALSE;
/// What a register holds before it is written. Compilers leave it so on paths that never use it.
pub(crate) const UNDEFINED: Id = 2;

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
        let (mut marks, mut waiting) = (vec![false; self.nodes.len()], Vec::new());
        for _ in 0..MAX_SWEEPS {
            waiting.clear();
            for id in self.ids() {
                marks[id] = marks[id] || rule(id, &marks);
                // Only these refer to later nodes.
                if !marks[id] && matches!(self[id].op, Op::Carried | Op::Loop) {
                    waiting.push(id);
                }
            }
            if !waiting.iter().any(|&id| rule(id, &marks)) {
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
