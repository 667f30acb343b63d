//! Proves that a smaller grid gives the same result.
//!
//! That is so if each write is at some position, and a thread makes each kind of write exactly once
//! for every position up to the first that fails the loop's test. A sum over those positions may
//! also be added to memory. Compilers peel and unroll such loops, so that count is left to
//! [`schedule`](super::schedule).

use warpfit_core::Axis;

use super::poly::{Atom, Poly};
use super::schedule::{Effect, Schedule};
use super::terms::{BLOCK, Shape, Term, Terms};
use super::{Kernel, Scratch};
use crate::graph::{Action, Builtin, Id, Int, Op};

/// A kernel with more is not a plain stride loop.
const MAX_LOOPS: usize = 16;
const MAX_WRITES: usize = 1024;

pub(super) fn is_proved(
    kernel: &Kernel,
    axis: Option<Axis>,
    marks: [&[bool]; 2],
    has_whole_warps: bool,
) -> bool {
    if !kernel.conditions.keys().any(|&start| marks[1][start]) || kernel.writes.len() > MAX_WRITES {
        return false;
    }
    let by_ticket = kernel.graph.users_of(|id| kernel.is_ticket(id));
    let terms = Terms::new(kernel, axis, marks, has_whole_warps);
    terms.stride_loops.len() <= MAX_LOOPS
        && Proof { terms, by_block: marks[0], by_ticket, schedules: Vec::new(), sums: Vec::new() }
            .run()
            .is_some()
}

struct Proof<'k> {
    terms: Terms<'k>,
    by_block: &'k [bool],
    /// Whether a node depends on what an atomic gave.
    by_ticket: Vec<bool>,
    /// One for each test, such as `i < n`.
    schedules: Vec<Schedule>,
    /// The writes that add up what the loops found, each with that value.
    sums: Vec<(Id, Poly)>,
}

pub(super) fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

impl Proof<'_> {
    fn run(mut self) -> Option<()> {
        for start in self.terms.stride_loops.clone() {
            self.add_loop(start)?;
        }
        for &write in &self.terms.kernel.writes {
            self.add_write(write)?;
        }
        let mut pending: Vec<Poly> = self.sums.iter().map(|(_, value)| value.clone()).collect();
        let mut followed = Vec::new();
        while let Some(sum) = pending.pop() {
            self.add_sum(sum, &mut pending, &mut followed)?;
        }
        self.terms.check_assumptions()?;
        require(self.schedules.iter().all(|schedule| schedule.is_complete(&self.terms)))
    }

    /// The `n - i` of a condition `i < n` at some position.
    fn test_of(&self, literal: &Poly) -> Option<Poly> {
        let atom = literal.as_atom()?;
        match (&self.terms.atoms[atom].term, &self.terms.atoms[atom].shape) {
            (Term::Apply(Op::Less, room), Shape::At(_)) if room[0].has(BLOCK) => {
                Some(self.terms.pattern(&room[0]))
            }
            _ => None,
        }
    }

    fn add_loop(&mut self, start: Id) -> Option<()> {
        let (kernel, graph) = (self.terms.kernel, self.terms.graph());
        let conditions = || {
            kernel.conditions[&start]
                .iter()
                .copied()
                .chain(graph.conjuncts(graph[start].args[0], true))
        };
        let mut literals = self.terms.literals(conditions());
        let (test, (compare, _)) = literals
            .iter()
            .zip(conditions())
            .find_map(|(own, id)| Some((self.test_of(own)?, id)))?;
        // Compared as unsigned, an index that starts below 0 ends the loop of its block alone.
        for &side in &graph[compare].args {
            let poly = self.terms.poly(side);
            let is_unsigned =
                matches!(graph[side].op, Op::Read { int: Int { is_signed: false, .. }, .. });
            require(
                !(is_unsigned && poly.has(BLOCK) && poly.terms().iter().any(|term| term.1 < 0)),
            )?;
        }
        // A condition that only a later turn must meet would have to be the same in the first.
        let entry = literals.split_off(kernel.conditions[&start].len());
        literals.retain(|own| !entry.contains(own));
        literals.extend(entry.into_iter().filter(|own| self.terms.shape(own) != Shape::Free));
        let at = match self.schedules.iter().position(|schedule| schedule.test == test) {
            Some(at) => at,
            None => {
                self.schedules.push(Schedule::new(&self.terms, test)?);
                self.schedules.len() - 1
            }
        };
        self.schedules[at].add_loop(start, literals);
        Some(())
    }

    fn add_write(&mut self, write: Id) -> Option<()> {
        let graph = self.terms.graph();
        let (Op::Access(space, action), &[guard, address, value]) =
            (graph[write].op, &graph[write].args[..])
        else {
            return None;
        };
        let within = self.terms.stride_loop_around(write);
        let payload = [address, value].map(|id| self.terms.poly(id));
        let [place, content] = payload.each_ref().map(|poly| self.terms.shape(poly));
        let mut literals = self.terms.literals(graph.conjuncts(guard, true));
        // The loops around it decide how often it happens.
        let others = graph.loops_around(write).filter(|&own| Some(own) != within);
        let turns = others.fold(Shape::Free, |all, start| all.join(self.terms.turns_shape(start)));
        let mut shape = place.clone().join(content.clone()).join(turns.clone());
        if within.is_none() && self.is_of_first_block(&literals, &shape) {
            return Some(());
        }
        let is_unguarded = literals.iter().all(|own| self.terms.shape(own) == Shape::Free);
        if within.is_none() && is_unguarded && place == Shape::Free && turns == Shape::Free {
            let is_local = !space.may_be_global();
            if content == Shape::Mixed
                && (matches!(action, Action::AtomicAdd(_)) || is_local && action == Action::Store)
            {
                self.sums.push((write, payload[1].clone()));
                return Some(());
            }
            // Every block stores the same.
            return require(
                content == Shape::Free
                    && (is_local || action == Action::Store && self.is_fixed(&payload[1])),
            );
        }
        // Which of several blocks stores last depends on the grid.
        require(
            !space.may_be_global()
                || action != Action::Store
                || content == Shape::Free
                || self.by_block[address]
                || self.by_ticket[address],
        )?;

        let is_test = |own: &Poly| {
            self.test_of(own)
                .and_then(|room| self.schedules.iter().position(|own| own.decides(&room)))
        };
        let at = match within {
            Some(start) => self.schedules.iter().position(|schedule| schedule.has_loop(start)),
            None => literals.iter().find_map(is_test),
        }?;
        if shape == Shape::Free {
            let others = literals
                .iter()
                .filter(|own| is_test(own) != Some(at))
                .map(|own| self.terms.shape(own));
            shape =
                others.into_iter().find(|own| matches!(own, Shape::At(_))).unwrap_or(Shape::Free);
        }
        require(shape != Shape::Mixed)?;
        let is_own = |own: &mut Poly| {
            is_test(own) != Some(at) && shape.clone().join(self.terms.shape(own)) == shape
        };
        let mut own: Vec<Poly> =
            literals.extract_if(.., is_own).map(|own| self.terms.pattern(&own)).collect();
        own.sort();
        own.dedup();
        own.extend(payload.iter().map(|poly| self.terms.pattern(poly)));
        let position = match shape {
            Shape::At(position) => Some(position),
            _ => None,
        };
        let is_idempotent = action == Action::Store && self.is_fixed(&payload[1]);
        self.schedules[at].add_effect(Effect {
            within,
            kind: (graph[write].op, own),
            position,
            is_idempotent,
            conditions: literals,
        });
        Some(())
    }

    /// Whether a value follows from the arguments alone, so that storing it twice changes nothing.
    fn is_fixed(&self, value: &Poly) -> bool {
        let is_given = |atom: usize| {
            matches!(self.terms.atoms[atom].term, Term::Apply(Op::Input(_) | Op::Builtin(..), _))
        };
        value.atoms().all(is_given)
    }

    /// Whether only block 0 makes a write, and in the same way in any grid.
    fn is_of_first_block(&self, literals: &[Poly], shape: &Shape) -> bool {
        let (terms, start) = (&self.terms, Shape::At(Poly::default()));
        // A multiple of the block by another index would be 0 in other blocks too.
        let is_size = |&atom: &Atom| {
            matches!(
                terms.atoms[atom].term,
                Term::Apply(Op::Builtin(Builtin::BlockDim | Builtin::GridDim, _), _)
            )
        };
        let picks_it = |literal: &Poly| match literal.as_atom().map(|atom| &terms.atoms[atom].term)
        {
            Some(Term::Apply(Op::IsZero, index)) => {
                let slope = index[0].over(&[BLOCK], 1);
                slope.terms().iter().any(|term| term.0.iter().all(is_size))
                    && terms.is_count(&index[0])
            }
            _ => false,
        };
        let all = literals.iter().fold(shape.clone(), |all, own| all.join(terms.shape(own)));
        all == start && literals.iter().any(picks_it)
    }

    /// Follows a sum back through shuffles, scratch memory and other loops, all of which must keep
    /// it linear, to the variables of the stride loops.
    fn add_sum(
        &mut self,
        sum: Poly,
        pending: &mut Vec<Poly>,
        followed: &mut Vec<usize>,
    ) -> Option<()> {
        let graph = self.terms.graph();
        let mut atoms: Vec<_> = sum.atoms().collect();
        while let Some(atom) = atoms.pop() {
            if self.terms.atoms[atom].shape != Shape::Mixed || followed.contains(&atom) {
                continue;
            }
            followed.push(atom);
            match self.terms.atoms[atom].term.clone() {
                Term::Apply(Op::Collective { kind, .. }, operands) => {
                    require(
                        kind.is_shuffle()
                            && operands[1..].iter().all(|own| self.terms.shape(own) == Shape::Free),
                    )?;
                    pending.push(operands[0].clone());
                }
                Term::Scratch(id) => {
                    require(self.is_wide_enough(id))?;
                    let address = self.terms.poly(graph[graph[id].args[0]].args[1]);
                    require(self.terms.shape(&address) == Shape::Free)?;
                    self.holds_only_sums(self.terms.kernel.scratch(graph[id].args[0])?)?;
                }
                Term::State(id) => {
                    let (values, start) =
                        ([0, 1].map(|at| self.terms.poly(graph[id].args[at])), graph[id].args[2]);
                    if self.terms.stride_loops.contains(&start) {
                        atoms.extend(values.iter().flat_map(Poly::atoms));
                        self.schedules.first_mut()?.add_variable(start, atom, values);
                    } else {
                        require(self.terms.turns_shape(start) == Shape::Free)?;
                        pending.extend(values);
                    }
                }
                _ => {}
            }
        }
        self.schedules.first_mut().map(|schedule| schedule.add_sum(sum))
    }

    /// A sum that is loaded in fewer bits than it is added in may wrap in fewer blocks, and not in more.
    fn is_wide_enough(&self, loaded: Id) -> bool {
        let graph = self.terms.graph();
        self.sums.iter().all(|&(write, _)| match (graph[write].op, graph[loaded].op) {
            (Op::Access(_, Action::AtomicAdd(bits)), Op::Loaded(_, int)) => int.bits >= bits,
            _ => true,
        })
    }

    fn holds_only_sums(&self, scratch: Scratch) -> Option<()> {
        let graph = self.terms.graph();
        require(self.terms.kernel.writes_to(scratch).all(|write| {
            match self.terms.stride_loop_around(write) {
                Some(_) => matches!(graph[write].op, Op::Access(_, Action::AtomicAdd(_))),
                None => {
                    graph.constant(graph[write].args[2]) == Some(0) && !self.terms.is_bound[write]
                        || self.sums.iter().any(|sum| sum.0 == write)
                }
            }
        }))
    }
}
