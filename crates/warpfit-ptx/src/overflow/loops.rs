//! What the prover knows of a loop: a thread is in its first turn, or the turn before went on.

use foldhash::HashMap;

use super::atoms::Kind;
use super::form::{Atom, Form};
use super::model::Model;
use super::query::Query;
use super::range::{ENDLESS, Range};
use crate::graph::{Id, Op};

/// How deep an expression is followed into the turn before.
const MAX_DEPTH: usize = 24;
/// The variables and the conditions of one loop that are.
const MAX_FOLLOWED: usize = 32;

#[derive(Default)]
pub(super) struct Turn {
    /// The finished turns.
    pub count: Form,
    /// What holds in the first turn, and also if the loop is never entered.
    pub first: Vec<Form>,
    /// What holds in any later turn.
    pub later: Vec<Form>,
    /// Differences that were not 0 in any turn before, each as of the last of them.
    counters: Vec<Form>,
    /// Each atom that changes, as of the turn before.
    before: HashMap<Atom, Form>,
}

impl Model<'_> {
    pub fn open_loop(&mut self, start: Id) -> Form {
        let count = self.atom(Kind::Turns(start));
        self.turns.insert(start, Turn { count: count.clone(), ..Turn::default() });
        count
    }

    pub fn carried(&mut self, id: Id, first: Form) -> Option<Form> {
        let Some(addends) = self.program.steps.get(&id) else {
            return Some(self.atom(Kind::Carried(id)));
        };
        let start = self.program.graph[id].args[2];
        let step =
            addends.iter().try_fold(Form::default(), |sum, &own| sum.plus(&self.forms[own]))?;
        let count = self.forms[start].clone();
        match step.as_constant() {
            Some(step) => first.combine(1, &count, step),
            None => first.plus(&self.atom(Kind::Progress(start, count.terms[0].0, step))),
        }
    }

    pub fn close_loop(&mut self, start: Id) -> Form {
        let (graph, mut turn) =
            (&self.program.graph, self.turns.remove(&start).unwrap_or_default());
        let equal = |a: &Form, b: &Form| [a.minus(b), b.minus(a)].into_iter().flatten();
        turn.first.extend(turn.count.scaled(-1, 0));
        turn.later.extend(turn.count.scaled(1, -1));
        for id in graph
            .carried(start)
            .filter(|id| !self.program.steps.contains_key(id))
            .take(MAX_FOLLOWED)
        {
            let [own, first, next] =
                [id, graph[id].args[0], graph[id].args[1]].map(|at| self.forms[at].clone());
            turn.first.extend(equal(&own, &first));
            self.before(&own, start, &mut turn, 0);
            let next = self.before(&next, start, &mut turn, 0);
            turn.later.extend(next.iter().flat_map(|next| equal(&own, next)));
        }
        let own = graph.conjuncts(graph.again(start), true).filter(|&(id, _)| id > start);
        for (id, truth) in own.take(MAX_FOLLOWED) {
            for row in self.rows_of(id, truth) {
                let row = self.before(&row, start, &mut turn, 0);
                turn.later.extend(row);
            }
            if graph[id].op == Op::IsZero && !truth {
                let difference = self.forms[graph[id].args[0]].clone();
                let difference = self.before(&difference, start, &mut turn, 0);
                turn.counters.extend(difference);
            }
        }
        self.turns.insert(start, turn);
        Form::default()
    }

    /// The value that `form` had in the turn before.
    fn before(&mut self, form: &Form, start: Id, turn: &mut Turn, depth: usize) -> Option<Form> {
        let first = turn.count.terms[0].0;
        let mut is_lost = false;
        let before = form.substituted(|atom| {
            // Whatever the loop does not change was made before it.
            if atom >= first && !turn.before.contains_key(&atom) {
                let before = self.atom_before(atom, start, turn, depth + 1);
                is_lost |= before.is_none();
                turn.before.insert(atom, before?);
            }
            turn.before.get(&atom).cloned()
        });
        before.filter(|_| !is_lost)
    }

    fn atom_before(
        &mut self,
        atom: Atom,
        start: Id,
        turn: &mut Turn,
        depth: usize,
    ) -> Option<Form> {
        let (own, kind) = (Form::atom(atom), self.kinds[atom].clone());
        let mut before = |form: &Form| self.before(form, start, turn, depth);
        let kind = match kind {
            Kind::Turns(of) if of == start => return own.scaled(1, -1),
            Kind::Progress(of, _, step) if of == start => return own.minus(&step),
            _ if depth > MAX_DEPTH => Kind::Like(start, own),
            Kind::Quotient(form, divisor) => Kind::Quotient(before(&form)?, divisor),
            Kind::Sign(form) => Kind::Sign(before(&form)?),
            Kind::Apply(op, a, b) => Kind::Apply(op, before(&a)?, before(&b)?),
            Kind::Within(form, ..) => return before(&form),
            _ => Kind::Like(start, own),
        };
        Some(self.atom(kind))
    }

    /// Draws in the range of an atom that a loop changes.
    pub fn bound_by_loop(&mut self, atom: Atom) {
        let (graph, own) = (&self.program.graph, Form::atom(atom));
        let (start, first) = match self.kinds[atom] {
            Kind::Turns(start) | Kind::Progress(start, ..) => (start, Range::of(0)),
            Kind::Carried(id) => (graph[id].args[2], self.range(&self.forms[graph[id].args[0]])),
            _ => return,
        };
        if !self.fuel.burn(1) {
            return;
        }
        if let Kind::Turns(_) = self.kinds[atom] {
            self.bound_counters(start);
        }
        for sign in [-1, 1] {
            let signed = |range: Range| range.times(Range::of(sign)).high;
            let Some(objective) =
                own.scaled(sign, 0).filter(|_| signed(self.ranges[atom]) > signed(first))
            else {
                continue;
            };
            let mut later = Query::new(self);
            later.in_later_turn(start);
            later.mention(&objective);
            // A variable that starts within a bound may stay within it, as one that halves does.
            let before = self.turns[&start]
                .before
                .get(&atom)
                .filter(|_| matches!(self.kinds[atom], Kind::Carried(_)));
            let stays_within = |&bound: &i128| {
                before.is_some_and(|before| {
                    let mut query = later.clone();
                    query.bound(before, self.ranges[atom]);
                    query.add(before.scaled(-sign, bound));
                    query.add(own.scaled(sign, -bound - 1));
                    bound < ENDLESS && query.refute().is_ok()
                })
            };
            let kept = [signed(first), signed(first).max(0)].into_iter().find(stays_within);
            let most = kept.unwrap_or_else(|| later.maximum(&objective).max(signed(first)));
            let bound = Range::new(-ENDLESS, most).times(Range::of(sign));
            self.ranges[atom] = self.ranges[atom].meet(bound);
        }
    }

    /// A loop that ends when a difference is 0 ends before that changes sign, if the difference
    /// starts on the side that it moves away from, at a multiple of its step.
    fn bound_counters(&mut self, start: Id) {
        let turn = &self.turns[&start];
        let count = turn.count.terms[0].0;
        let bound = |difference: &Form| {
            let difference = self.expanded(difference)?;
            let step = difference.coefficient(count);
            let left = difference.scaled(-step.signum(), 0).filter(|_| step != 0)?;
            let is_fixed = |&(atom, factor): &(Atom, i128)| atom <= count && factor % step == 0;
            if !left.terms.iter().all(is_fixed) || left.constant % step != 0 {
                return None;
            }
            let at_first = left.substituted(|atom| (atom == count).then(|| 1.into()))?;
            let mut query = Query::new(self);
            query.add(at_first.scaled(-1, -1));
            query.assume(self.program.graph[start].args[0], true);
            query.refute().ok().and_then(|()| left.scaled(1, -1))
        };
        let rows: Vec<Form> = turn.counters.iter().filter_map(bound).collect();
        self.turns.entry(start).or_default().later.extend(rows);
    }
}
