//! Counts the positions at which a thread makes each kind of write.
//!
//! What steers a peeled or unrolled loop may depend only on the room left below the bound, on the
//! step, and on small constants. It then repeats with the number of turns, and so it is enough to
//! run it for each number up to a few times those constants.

use foldhash::HashMap;

use super::poly::{Atom, Monomial, Poly, without};
use super::stride::require;
use super::terms::{BLOCK, GRID, Shape, Term, Terms};
use crate::graph::{Id, Op};

/// No compiler unrolls further.
const MAX_CONSTANT: i128 = 64;
const MAX_DEPTH: usize = 32;
const MAX_WORK: usize = 400_000;

/// An access, and the patterns of its conditions, its address and its value.
type Kind = (Op, Vec<Poly>);

pub(super) struct Effect {
    pub within: Option<Id>,
    pub kind: Kind,
    /// `None` if it is the same at every position.
    pub position: Option<Poly>,
    pub is_idempotent: bool,
    /// Those that are not part of its kind.
    pub conditions: Vec<Poly>,
}

struct Loop {
    start: Id,
    /// For another turn.
    conditions: Vec<Poly>,
    /// Each running sum, with its first and its next value.
    variables: Vec<(Atom, [Poly; 2])>,
}

/// The loops and the writes that follow one test.
pub(super) struct Schedule {
    /// The room below the bound at position 0: the test holds while this is above 0.
    pub test: Poly,
    /// The test falls by `factor × unit` with each block.
    unit: Monomial,
    factor: i128,
    loops: Vec<Loop>,
    effects: Vec<Effect>,
    sums: Vec<Poly>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum When {
    At(i128),
    EachTurn,
    /// At least once, if there is any turn.
    AtAll,
    /// Another sum, which is counted by itself.
    Once,
}

/// How often each product of atoms occurs.
type Tally = HashMap<(Monomial, When), i128>;

impl Schedule {
    /// There is none unless the room falls evenly with the block index.
    pub fn new(terms: &Terms, test: Poly) -> Option<Self> {
        let slope = test.over(&[BLOCK], -1);
        let [(unit, factor @ 1..)] = slope.terms() else { return None };
        let is_fixed =
            test.atoms().all(|atom| atom == BLOCK || terms.atoms[atom].shape == Shape::Free);
        let (unit, factor) = (unit.clone(), *factor);
        (is_fixed && factor < 1 << 40).then_some(Self {
            test,
            unit,
            factor,
            loops: Vec::new(),
            effects: Vec::new(),
            sums: Vec::new(),
        })
    }

    /// Whether a comparison of this pattern with 0 is the test, or its opposite.
    pub fn decides(&self, room: &Poly) -> bool {
        *room == self.test || room.plus(&self.test, 1) == Some(Poly::constant(1))
    }

    pub fn add_loop(&mut self, start: Id, conditions: Vec<Poly>) {
        self.loops.push(Loop { start, conditions, variables: Vec::new() });
    }

    pub fn has_loop(&self, start: Id) -> bool {
        self.loops.iter().any(|own| own.start == start)
    }

    pub fn add_variable(&mut self, start: Id, atom: Atom, values: [Poly; 2]) {
        if let Some(own) = self.loops.iter_mut().find(|own| own.start == start) {
            own.variables.push((atom, values));
        }
    }

    pub fn add_effect(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn add_sum(&mut self, sum: Poly) {
        self.sums.push(sum);
    }

    /// Whether a thread with any number of turns does at each position what one with a single
    /// turn does at its only one.
    pub fn is_complete(&self, terms: &Terms) -> bool {
        let mut kinds = HashMap::default();
        let kind = |effect| {
            let next = kinds.len();
            *kinds.entry(effect).or_insert(next)
        };
        let kinds = self.effects.iter().map(|effect| &effect.kind).map(kind).collect();
        let mut run = Run {
            schedule: self,
            terms,
            kinds,
            room: 0,
            step: 0,
            turns: HashMap::default(),
            variables: HashMap::default(),
            largest: 1,
            work: 0,
        };
        run.try_all().is_some()
    }
}

struct Run<'a> {
    schedule: &'a Schedule,
    terms: &'a Terms<'a>,
    /// For each effect, a number that those of its kind share.
    kinds: Vec<usize>,
    /// The value of the test at position 0, and of `unit × grid`.
    room: i128,
    step: i128,
    turns: HashMap<Id, i128>,
    variables: HashMap<Atom, Tally>,
    /// The largest constant that a count was combined with.
    largest: i128,
    work: usize,
}

impl Run<'_> {
    fn try_all(&mut self) -> Option<()> {
        (self.room, self.step) = (1, 1);
        let (single, mut count) = (self.tallies()?, 0);
        while count <= 3 * self.largest + 2 {
            let expected = |tally: &Tally| {
                let spread = |((atoms, when), &times): (&(Monomial, When), &i128)| match *when {
                    When::At(_) => {
                        (0..count).map(|at| ((atoms.clone(), When::At(at)), times)).collect()
                    }
                    When::EachTurn => vec![((atoms.clone(), *when), times.saturating_mul(count))],
                    When::AtAll => vec![((atoms.clone(), *when), count.min(1))],
                    When::Once => vec![((atoms.clone(), *when), times)],
                };
                tally.iter().flat_map(spread).filter(|(_, times)| *times != 0).collect::<Tally>()
            };
            let expected: Vec<Tally> = single.iter().map(expected).collect();
            for (step, is_nearly_full) in [(1, false), (2, false), (1000, false), (1000, true)] {
                let stride = step * self.schedule.factor;
                self.room = if is_nearly_full { count * stride } else { (count - 1) * stride + 1 };
                self.step = step;
                Some(()).filter(|()| self.tallies().as_ref() == Some(&expected))?;
            }
            count += 1;
        }
        Some(())
    }

    /// Runs one thread. Gives the tally of its effects, and that of each sum.
    fn tallies(&mut self) -> Option<Vec<Tally>> {
        let (schedule, mut effects) = (self.schedule, Tally::default());
        self.turns = schedule.loops.iter().map(|own| (own.start, 0)).collect();
        for own in &schedule.loops {
            for turn in 0.. {
                // No thread is given so many positions, so this loop does not follow its test.
                require(turn <= 4 * MAX_CONSTANT)?;
                let next = own
                    .variables
                    .iter()
                    .map(|(atom, values)| Some((*atom, self.sum(&values[usize::from(turn > 0)])?)));
                let next: Vec<_> = next.collect::<Option<_>>()?;
                self.variables.extend(next);
                self.turns.insert(own.start, turn);
                self.count(Some(own.start), &mut effects)?;
                if !self.all_hold(&own.conditions)? {
                    break;
                }
            }
        }
        self.count(None, &mut effects)?;
        [Some(effects)].into_iter().chain(schedule.sums.iter().map(|sum| self.sum(sum))).collect()
    }

    fn count(&mut self, within: Option<Id>, tally: &mut Tally) -> Option<()> {
        for (at, effect) in
            self.schedule.effects.iter().enumerate().filter(|(_, own)| own.within == within)
        {
            if self.all_hold(&effect.conditions)? {
                let when = match &effect.position {
                    Some(position) => When::At(self.value(position, 0)?),
                    None if effect.is_idempotent => When::AtAll,
                    None => When::EachTurn,
                };
                let times =
                    tally.entry(([self.kinds[at]].into_iter().collect(), when)).or_default();
                *times = if when == When::AtAll { 1 } else { *times + 1 };
            }
        }
        Some(())
    }

    /// Each is evaluated, so that one which cannot be is never passed over.
    fn all_hold(&mut self, conditions: &[Poly]) -> Option<bool> {
        self.spend()?;
        conditions.iter().try_fold(true, |all, own| Some(all & (self.value(own, 0)? != 0)))
    }

    fn spend(&mut self) -> Option<()> {
        self.work += 1;
        (self.work < MAX_WORK).then_some(())
    }

    fn value(&mut self, poly: &Poly, depth: usize) -> Option<i128> {
        self.spend().filter(|()| depth < MAX_DEPTH)?;
        let Schedule { test, unit, factor, .. } = self.schedule;
        let rooms = poly.over(&[BLOCK], -factor).coefficient(unit);
        let rest = poly.plus(test, -rooms)?;
        // A room or a step is compared with no constant but the 1 between `<` and `<=`.
        require(rooms == 0 && !rest.has(GRID) || rest.coefficient(&[]).abs() <= 2)?;
        let mut sum = rooms.checked_mul(self.room)?;
        for (monomial, coefficient) in rest.terms() {
            let counts = without(monomial, &[GRID]).and_then(|own| without(&own, unit));
            let (scale, size) = if counts.is_some() {
                (self.step, coefficient / factor)
            } else {
                (1, *coefficient)
            };
            self.largest = self.largest.max(Some(size.abs()).filter(|&size| size <= MAX_CONSTANT)?);
            let mut term = coefficient.checked_mul(scale)?;
            for &atom in counts.as_ref().unwrap_or(monomial) {
                term = term.checked_mul(self.atom(atom, depth)?)?;
            }
            sum = sum.checked_add(term)?;
        }
        Some(sum)
    }

    fn atom(&mut self, atom: Atom, depth: usize) -> Option<i128> {
        match &self.terms.atoms[atom].term {
            Term::Turns(start) => self.turns.get(start).copied(),
            Term::Apply(op, operands) => {
                let values: Vec<_> =
                    operands.iter().map(|own| self.value(own, depth + 1)).collect::<Option<_>>()?;
                match (op, &values[..]) {
                    (Op::Less, &[room]) => Some((room > 0).into()),
                    (Op::IsZero, &[value]) => Some((value == 0).into()),
                    (Op::Both, &[a, b]) => Some(a & b),
                    (Op::Either, &[a, b]) => Some(a | b),
                    (Op::Read { int, .. }, &[value]) => Some(int.wrap(value)),
                    (Op::Select, &[condition, a, b]) => Some(if condition != 0 { a } else { b }),
                    // Only whole steps may be counted, and only a count may be taken apart.
                    (Op::Div, &[a, b]) if operands[1].has(GRID) => op.apply(a, b),
                    (Op::Min | Op::Max, &[a, b]) => op.apply(a, b),
                    (Op::And | Op::Floor | Op::Rem, &[a, b])
                        if !operands[0].has(BLOCK) && !operands[0].has(GRID) =>
                    {
                        op.apply(a, b)
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// What a running sum holds.
    fn sum(&mut self, poly: &Poly) -> Option<Tally> {
        let mut tally = Tally::default();
        for (monomial, coefficient) in poly.terms() {
            self.spend()?;
            let (mut times, mut factors, mut shape, mut carriers) =
                (*coefficient, Monomial::new(), Shape::Free, Vec::new());
            for &atom in monomial {
                let known = &self.terms.atoms[atom];
                match known.shape {
                    _ if atom <= GRID => return None,
                    _ if self.terms.is_sum(atom) => carriers.push(atom),
                    Shape::Mixed => times = times.checked_mul(self.atom(atom, 0)?)?,
                    Shape::At(_) if self.is_test(atom) => times *= self.atom(atom, 0)?,
                    _ => {
                        shape = shape.join(known.shape.clone());
                        factors.push(known.pattern);
                    }
                }
            }
            let own = |atoms: &[Atom], when| Tally::from_iter([((atoms.into(), when), 1)]);
            let parts = match (&carriers[..], shape) {
                ([], Shape::Free) => own(&[], When::EachTurn),
                ([], Shape::At(position)) => own(&[], When::At(self.value(&position, 0)?)),
                ([carrier], Shape::Free) => {
                    match (self.variables.get(carrier), &self.terms.atoms[*carrier].term) {
                        (Some(tally), _) => tally.clone(),
                        (None, Term::State(id))
                            if self
                                .terms
                                .stride_loops
                                .contains(&self.terms.graph()[*id].args[2]) =>
                        {
                            return None;
                        }
                        (None, _) => own(&carriers, When::Once),
                    }
                }
                _ => return None,
            };
            self.work += parts.len();
            for ((mut atoms, when), count) in parts {
                atoms.extend_from_slice(&factors);
                atoms.sort_unstable();
                let total = tally.entry((atoms, when)).or_default();
                *total = total.checked_add(count.checked_mul(times)?)?;
            }
        }
        tally.retain(|_, times| *times != 0);
        Some(tally)
    }

    /// Whether the atom is the loop's test, or its opposite, at some position.
    fn is_test(&self, atom: Atom) -> bool {
        let Term::Apply(Op::Less, room) = &self.terms.atoms[atom].term else { return false };
        self.schedule.decides(&self.terms.pattern(&room[0]))
    }
}
