//! Values as polynomials in the block index and the grid of one axis.
//!
//! In a grid-stride loop, block `b` of `g` stands in for the blocks `b + m × g` of a larger grid.
//! A value is *at position* `m` if it is a function of `b + m × g`, and of nothing else that a cap
//! would change. Its *pattern* is that function.

use foldhash::HashMap;
use warpfit_core::Axis;

use super::Kernel;
use super::poly::{Atom, Monomial, Poly, without};
use crate::graph::{Action, Builtin, Graph, Id, Op, Space};

const MAX_DEPTH: usize = 150;

pub(super) const BLOCK: Atom = 0;
pub(super) const GRID: Atom = 1;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Term {
    /// An operation of the graph that is no polynomial. `Less` says that its one operand is above 0.
    Apply(Op, Vec<Poly>),
    /// The finished turns of a loop.
    Turns(Id),
    /// A loop's variable that does not grow evenly.
    State(Id),
    /// What this node loads from scratch memory that changes.
    Scratch(Id),
    /// What an atomic gives this node. It depends on the order of the blocks in any grid, and a
    /// cap only picks among those orders.
    Ticket(Id),
    /// What is left of one axis, once the blocks are numbered through.
    Part(Builtin, Axis),
    /// A node of which nothing is known.
    Lost(Id),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// The same in every block of every grid.
    Free,
    At(Poly),
    Mixed,
}

impl Shape {
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Free, shape) | (shape, Self::Free) => shape,
            (own, other) if own == other => own,
            _ => Self::Mixed,
        }
    }
}

pub(super) struct Known {
    pub term: Term,
    pub shape: Shape,
    /// The atom that it is at position 0.
    pub pattern: Atom,
    /// It is the same in all turns of any loop that starts after this node.
    changes_at: Id,
}

pub(super) struct Terms<'k> {
    pub kernel: &'k Kernel<'k>,
    pub atoms: Vec<Known>,
    /// The outermost loops whose end depends on the grid.
    pub stride_loops: Vec<Id>,
    /// With none, the blocks are numbered through all three axes.
    axis: Option<Axis>,
    /// Whether a node depends on the block or the grid.
    is_bound: Vec<bool>,
    has_whole_warps: bool,
    polys: HashMap<Id, Poly>,
    known: HashMap<Term, Atom>,
    depth: usize,
}

impl<'k> Terms<'k> {
    pub fn new(
        kernel: &'k Kernel<'k>,
        axis: Option<Axis>,
        [by_block, by_grid]: [&[bool]; 2],
        has_whole_warps: bool,
    ) -> Self {
        let graph = kernel.graph;
        let strides = |&id: &Id| {
            graph[id].op == Op::Loop
                && by_grid[id]
                && !graph.loops_around(id).any(|own| by_grid[own])
        };
        let own = |pattern, shape| Known { term: Term::Lost(0), shape, pattern, changes_at: 0 };
        Self {
            kernel,
            atoms: vec![own(BLOCK, Shape::At(Poly::default())), own(GRID, Shape::Mixed)],
            stride_loops: graph.ids().filter(strides).collect(),
            axis,
            is_bound: by_block.iter().zip(by_grid).map(|(a, b)| a | b).collect(),
            has_whole_warps,
            polys: HashMap::default(),
            known: HashMap::default(),
            depth: 0,
        }
    }

    pub fn graph(&self) -> &'k Graph {
        self.kernel.graph
    }

    pub fn stride_loop_around(&self, id: Id) -> Option<Id> {
        self.graph().loops_around(id).find(|own| self.stride_loops.contains(own))
    }

    /// The position of everything in a stride loop that is not unrolled.
    pub fn position_in(&mut self, start: Id) -> Shape {
        Shape::At(self.atom(Term::Turns(start)))
    }

    pub fn shape(&self, poly: &Poly) -> Shape {
        let (moved, still) = poly.partition(|monomial, _| monomial.contains(&GRID));
        let others = still.atoms().filter(|&atom| atom != BLOCK);
        let shape =
            others.fold(Shape::Free, |shape, atom| shape.join(self.atoms[atom].shape.clone()));
        let (slope, moved) = (still.over(&[BLOCK], 1), moved.over(&[GRID], 1));
        let Some((monomial, factor)) = slope.terms().first() else {
            return if moved.terms().is_empty() { shape } else { Shape::Mixed };
        };
        let counts =
            |own: &Monomial, _| own.iter().all(|&atom| self.atoms[atom].shape != Shape::Free);
        let position = moved.over(monomial, *factor).partition(counts).0;
        let is_linear = !slope.has(BLOCK) && !position.has(BLOCK) && !position.has(GRID);
        match is_linear && slope.times(&position) == Some(moved) {
            true => shape.join(Shape::At(position)),
            false => Shape::Mixed,
        }
    }

    /// For a polynomial that is not `Mixed`.
    pub fn pattern(&self, poly: &Poly) -> Poly {
        let still = poly.terms().iter().filter(|term| !term.0.contains(&GRID));
        let terms = still.map(|(own, factor)| {
            (own.iter().map(|&atom| self.atoms[atom].pattern).collect(), *factor)
        });
        Poly::of(terms).unwrap_or_default()
    }

    fn atom(&mut self, term: Term) -> Poly {
        Poly::atom(self.intern(term))
    }

    fn intern(&mut self, term: Term) -> Atom {
        if let Some(&atom) = self.known.get(&term) {
            return atom;
        }
        let (mut pattern, graph) = (None, self.graph());
        let (shape, changes_at) = match &term {
            Term::Apply(op, operands) => {
                let shape =
                    operands.iter().fold(Shape::Free, |shape, own| shape.join(self.shape(own)));
                let patterns: Vec<_> = operands.iter().map(|own| self.pattern(own)).collect();
                if matches!(shape, Shape::At(_)) && patterns != *operands {
                    pattern = Some(self.intern(Term::Apply(*op, patterns)));
                }
                let atoms = operands.iter().flat_map(Poly::atoms);
                (shape, atoms.map(|atom| self.atoms[atom].changes_at).max().unwrap_or(0))
            }
            Term::Part(..) => (Shape::Mixed, 0),
            &Term::Lost(id) => (Shape::Mixed, id),
            // That these are at the loop's position is assumed here, and checked at the end.
            &(Term::Turns(id) | Term::State(id) | Term::Scratch(id) | Term::Ticket(id)) => {
                let anchor = if graph[id].op == Op::Carried { graph[id].args[2] } else { id };
                let shape = match self.stride_loop_around(anchor) {
                    Some(start) => self.position_in(start),
                    None if self.is_bound[id] || matches!(term, Term::Ticket(_)) => Shape::Mixed,
                    None => Shape::Free,
                };
                (shape, id)
            }
        };
        let atom = self.atoms.len();
        self.known.insert(term.clone(), atom);
        self.atoms.push(Known { term, shape, pattern: pattern.unwrap_or(atom), changes_at });
        atom
    }

    /// 1 if the condition has this truth, and otherwise 0.
    pub fn literal(&mut self, id: Id, truth: bool) -> Poly {
        let node = &self.graph()[id];
        let poly = match (node.op, truth) {
            (_, true) => Some(self.poly(id)),
            (Op::Less, false) => {
                let [a, b] = [0, 1].map(|at| self.poly(node.args[at]));
                let room = a.plus(&b, -1).and_then(|room| room.plus(&Poly::constant(1), 1));
                room.map(|room| self.atom(Term::Apply(Op::Less, vec![room])))
            }
            _ => Poly::constant(1).plus(&self.poly(id), -1),
        };
        poly.unwrap_or_else(|| self.atom(Term::Lost(id)))
    }

    pub fn poly(&mut self, id: Id) -> Poly {
        if let Some(poly) = self.polys.get(&id) {
            return poly.clone();
        }
        self.depth += 1;
        let poly = if self.depth < MAX_DEPTH { self.derive(id) } else { None };
        self.depth -= 1;
        let poly = poly.unwrap_or_else(|| self.atom(Term::Lost(id)));
        self.polys.insert(id, poly.clone());
        poly
    }

    /// Reads are left out: whether an index wraps is the prover's question.
    fn derive(&mut self, id: Id) -> Option<Poly> {
        let node = &self.graph()[id];
        match node.op {
            Op::Constant(value) => return Some(Poly::constant(value)),
            Op::Builtin(Builtin::Block, Axis::X) if self.axis.is_none() => {
                return self.first_axis();
            }
            Op::Builtin(builtin @ (Builtin::Block | Builtin::GridDim), axis)
                if self.axis.is_none() =>
            {
                return Some(self.atom(Term::Part(builtin, axis)));
            }
            Op::Builtin(Builtin::Block, axis) if Some(axis) == self.axis => {
                return Some(Poly::atom(BLOCK));
            }
            Op::Builtin(Builtin::GridDim, axis) if Some(axis) == self.axis => {
                return Some(Poly::atom(GRID));
            }
            Op::WarpSize if self.has_whole_warps => return Some(Poly::constant(32)),
            Op::Builtin(Builtin::BlockDim, Axis::X) if self.has_whole_warps => {
                return Poly::default().plus(&self.atom(Term::Apply(node.op, vec![])), 32);
            }
            Op::Volatile => return None,
            Op::Carried => return Some(self.carried(id)),
            Op::Loaded(..) => return self.loaded(id),
            Op::Not => return Some(self.literal(node.args[0], false)),
            _ => {}
        }
        let mut operands = Vec::with_capacity(node.args.len());
        for &arg in &node.args {
            operands.push(self.poly(arg));
        }
        self.combine(node.op, operands)
    }

    fn combine(&mut self, op: Op, operands: Vec<Poly>) -> Option<Poly> {
        let is_mixed = |terms: &Self| {
            operands.iter().fold(Shape::Free, |all, own| all.join(terms.shape(own))) == Shape::Mixed
        };
        let flat = match (op, &operands[..]) {
            (Op::Read { int, .. }, [a]) if int.bits >= 32 => Some(a.clone()),
            (Op::Add | Op::FloatAdd, [a, b]) => a.plus(b, 1),
            (Op::Mul, [a, b]) if !(a.has(BLOCK) && b.has(BLOCK)) => {
                a.times(b).and_then(|own| self.with_whole_grid(own))
            }
            // A factor of a sum of floats, which must not be taken for an integer.
            (Op::FloatMul, [a, b]) if is_mixed(self) => {
                let (sum, factor) = if self.shape(a) == Shape::Mixed { (a, b) } else { (b, a) };
                sum.times(&self.atom(Term::Apply(op, vec![factor.clone()])))
            }
            (Op::Less, [a, b]) => Some(self.atom(Term::Apply(op, vec![b.plus(a, -1)?]))),
            (Op::Select, [condition, a, b]) if is_mixed(self) => {
                b.plus(&condition.times(&a.plus(b, -1)?)?, 1)
            }
            (Op::Min | Op::Max, [a, b]) if is_mixed(self) => {
                b.plus(&self.atom(Term::Apply(op, vec![a.plus(b, -1)?, Poly::default()])), 1)
            }
            (Op::Floor | Op::Div | Op::Rem | Op::And, [a, b]) if a.has(BLOCK) => {
                self.divide(op, a, b)
            }
            _ => None,
        };
        flat.or_else(|| Some(self.atom(Term::Apply(op, operands))))
    }

    /// Whether it is made of the launch's own numbers alone, and so is never negative.
    pub fn is_count(&self, poly: &Poly) -> bool {
        let is_count = |atom: Atom| {
            atom <= GRID
                || matches!(self.atoms[atom].term, Term::Turns(_) | Term::Apply(Op::Builtin(..), _))
        };
        poly.atoms().all(is_count) && poly.terms().iter().all(|term| term.1 > 0)
    }

    /// Takes what a constant divides out of a division, as in `(b × 256 + t) / 32`.
    fn divide(&mut self, op: Op, dividend: &Poly, operand: &Poly) -> Option<Poly> {
        let divisor = operand.as_constant()? + i128::from(op == Op::And);
        if divisor.count_ones() != 1 || !self.is_count(dividend) {
            return None;
        }
        // The sign, which a signed division starts with.
        if op == Op::Floor && divisor == 1 << 31 {
            return Some(Poly::default());
        }
        let (whole, rest) = dividend.partition(|_, factor| factor % divisor == 0);
        let rest = Some(rest).filter(|rest| !rest.has(BLOCK))?;
        let rest = self.atom(Term::Apply(op, vec![rest, operand.clone()]));
        if matches!(op, Op::Rem | Op::And) {
            Some(rest)
        } else {
            whole.over(&[], divisor).plus(&rest, 1)
        }
    }

    /// `blockIdx.x`, as the block's number less what the other axes add to it.
    fn first_axis(&mut self) -> Option<Poly> {
        let [width, height] =
            [Axis::X, Axis::Y].map(|axis| self.intern(Term::Part(Builtin::GridDim, axis)));
        let [y, z] = [Axis::Y, Axis::Z].map(|axis| self.intern(Term::Part(Builtin::Block, axis)));
        let terms: [(&[Atom], _); 3] =
            [(&[BLOCK], 1), (&[width, y], -1), (&[width, height, z], -1)];
        Poly::of(terms.map(|(atoms, factor)| (atoms.into(), factor)))
    }

    /// With the product of the grid's three sizes as one atom.
    fn with_whole_grid(&mut self, poly: Poly) -> Option<Poly> {
        if self.axis.is_some() {
            return Some(poly);
        }
        let sizes =
            [Axis::X, Axis::Y, Axis::Z].map(|axis| self.intern(Term::Part(Builtin::GridDim, axis)));
        let whole = |own: &Monomial| {
            without(own, &sizes).map(|rest| rest.into_iter().chain([GRID]).collect())
        };
        Poly::of(
            poly.terms()
                .iter()
                .map(|(own, factor)| (whole(own).unwrap_or_else(|| own.clone()), *factor)),
        )
    }

    fn carried(&mut self, id: Id) -> Poly {
        let state = self.atom(Term::State(id));
        self.polys.insert(id, state.clone());
        self.even_growth(id).unwrap_or(state)
    }

    fn even_growth(&mut self, id: Id) -> Option<Poly> {
        let graph = self.graph();
        let [first, next, start] = [0, 1, 2].map(|at| graph[id].args[at]);
        let (first, turns) = (self.poly(first), self.intern(Term::Turns(start)));
        let step = match graph.addends(id) {
            Some(addends) => addends
                .iter()
                .try_fold(Poly::default(), |sum, &own| sum.plus(&self.poly(own), 1))?,
            // A copy of another variable, such as the same in 64 bits.
            None if graph.unread(next) != next || graph[next].op == Op::Add => {
                let next = self.poly(next);
                let step = next.over(&[turns], 1);
                let expected = first.plus(&step, 1)?.plus(&step.times(&Poly::atom(turns))?, 1)?;
                Some(step).filter(|_| next == expected)?
            }
            None => return None,
        };
        let is_fixed = step.atoms().all(|atom| self.atoms[atom].changes_at < start);
        first.plus(&step.times(&Poly::atom(turns)).filter(|_| is_fixed)?, 1)
    }

    fn loaded(&mut self, id: Id) -> Option<Poly> {
        let (graph, access) = (self.graph(), self.graph()[id].args[0]);
        let Op::Access(space, action) = graph[access].op else { return None };
        if action != Action::Load && space == Space::Global {
            return Some(self.atom(Term::Ticket(id)));
        }
        let changes = |write: Id| self.is_bound[write] || self.stride_loop_around(write).is_some();
        if self
            .kernel
            .scratch(access)
            .is_some_and(|own| action != Action::Load || self.kernel.writes_to(own).any(changes))
        {
            return Some(self.atom(Term::Scratch(id)));
        }
        let address = self.poly(graph[access].args[1]);
        Some(self.atom(Term::Apply(graph[id].op, vec![address])))
    }
}
