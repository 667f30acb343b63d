//! Values as polynomials in the block index and the grid of one axis.
//!
//! In a grid-stride loop, block `b` of `g` stands in for the blocks `b + m × g` of a larger grid.
//! A value is *at position* `m` if it is a function of `b + m × g`, and of nothing else that a cap
//! would change. Its *pattern* is that function.

use foldhash::HashMap;
use warpfit_core::Axis;

use super::Kernel;
use super::poly::{Atom, Monomial, Poly};
use crate::graph::{Builtin, Graph, Id, Op};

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
    pub changes_at: Id,
}

pub(super) struct Terms<'k> {
    pub kernel: &'k Kernel<'k>,
    pub atoms: Vec<Known>,
    /// The outermost loops whose end depends on the grid.
    pub stride_loops: Vec<Id>,
    /// With none, the blocks are numbered through all three axes.
    pub axis: Option<Axis>,
    /// Whether a node depends on the block or the grid.
    pub is_bound: Vec<bool>,
    /// Whether `blockDim.x` is taken to be a multiple of 32.
    pub has_whole_warps: bool,
    pub polys: HashMap<Id, Poly>,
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

    /// Whether an atom may hold what several turns of a stride loop added up.
    pub fn is_sum(&self, atom: Atom) -> bool {
        let Known { term, shape, .. } = &self.atoms[atom];
        *shape == Shape::Mixed
            && matches!(
                term,
                Term::State(_) | Term::Scratch(_) | Term::Apply(Op::Collective { .. }, _)
            )
    }

    /// For a polynomial that is not `Mixed`.
    pub fn pattern(&self, poly: &Poly) -> Poly {
        let still = poly.terms().iter().filter(|term| !term.0.contains(&GRID));
        let terms = still.map(|(own, factor)| {
            (own.iter().map(|&atom| self.atoms[atom].pattern).collect(), *factor)
        });
        Poly::of(terms).unwrap_or_default()
    }

    pub fn atom(&mut self, term: Term) -> Poly {
        Poly::atom(self.intern(term))
    }

    pub fn intern(&mut self, term: Term) -> Atom {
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

    pub fn literals(&mut self, conditions: impl Iterator<Item = (Id, bool)>) -> Vec<Poly> {
        conditions.map(|(id, truth)| self.literal(id, truth)).collect()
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
}
