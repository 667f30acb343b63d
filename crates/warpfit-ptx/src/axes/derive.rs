//! The polynomial of each kind of node.

use warpfit_core::Axis;

use super::poly::{Atom, Monomial, Poly, without};
use super::terms::{BLOCK, GRID, Shape, Term, Terms};
use crate::graph::{Action, Builtin, Id, Misfit, Op, Space, UNDEFINED};

impl Terms<'_> {
    /// Reads are left out: whether an index wraps is the prover's question.
    pub fn derive(&mut self, id: Id) -> Option<Poly> {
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
            // A running sum that is widened may wrap in fewer blocks, and not in more.
            (Op::Read { misfit: Misfit::Wraps, .. }, [a])
                if a.atoms().any(|own| self.is_sum(own)) =>
            {
                None
            }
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
            // `a | b` is 0 when their sum is, which shows more.
            (Op::IsZero, [a]) => match a.as_atom().map(|atom| &self.atoms[atom].term) {
                Some(Term::Apply(Op::Or, sides)) if sides.iter().all(|own| self.is_count(own)) => {
                    sides[0].plus(&sides[1], 1).map(|sum| self.atom(Term::Apply(op, vec![sum])))
                }
                _ => None,
            },
            (Op::Less, [a, b]) => Some(self.atom(Term::Apply(op, vec![b.plus(a, -1)?]))),
            (Op::Select, [condition, a, b]) if is_mixed(self) => {
                b.plus(&condition.times(&a.plus(b, -1)?)?, 1)
            }
            (Op::Min | Op::Max, [a, b]) if is_mixed(self) => {
                b.plus(&self.atom(Term::Apply(op, vec![a.plus(b, -1)?, Poly::default()])), 1)
            }
            (Op::Floor | Op::Div | Op::Rem | Op::And, [a, b]) => self.divide(op, a, b),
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
        let rest = Some(rest).filter(|rest| !rest.has(BLOCK) && !rest.has(GRID))?;
        let rest = match rest.as_constant() {
            Some(rest) => Poly::constant(op.apply(rest, operand.as_constant()?)?),
            None => self.atom(Term::Apply(op, vec![rest, operand.clone()])),
        };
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
        // Any position is some block's first turn, so what is undefined there cannot matter.
        let [first, start] = [0, 2].map(|at| self.graph()[id].args[at]);
        if first == UNDEFINED && self.stride_loops.contains(&start) {
            return self.poly(first);
        }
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
        let changes = |write: Id| self.is_bound[write];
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
