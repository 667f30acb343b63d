//! One question to the model: can these conditions all hold?

use std::collections::VecDeque;

use super::atoms::Kind;
use super::eliminate::maximum;
use super::form::{Atom, Form};
use super::model::Model;
use super::range::{ENDLESS, Range};
use crate::graph::{Id, Op};

/// Beyond this many, an atom is known by its range alone.
const MAX_ATOMS: usize = 48;
/// The latest conditions of a guard that are used.
const MAX_CONDITIONS: usize = 96;
const MAX_CASES: usize = 160;
const MAX_SPLITS: usize = 24;

/// Something that holds in one of two ways.
#[derive(Clone, PartialEq)]
enum Split {
    Atom(Atom),
    Loop(Id),
    Condition(Id, bool),
}

#[derive(Clone)]
pub(super) struct Query<'m> {
    model: &'m Model<'m>,
    pub rows: Vec<Form>,
    pub atoms: Vec<Atom>,
    /// In the order in which they came up, so those of the first row come first.
    splits: VecDeque<Split>,
    made: Vec<Split>,
    is_false: bool,
}

impl Model<'_> {
    /// What a condition that is no `and` or `or` says.
    pub fn rows_of(&self, id: Id, truth: bool) -> Vec<Form> {
        let node = &self.program.graph[id];
        let form = |at: usize| &self.forms[node.args[at]];
        let rows = match (node.op, truth) {
            (Op::Less, true) => [form(1).minus(form(0)).and_then(|room| room.scaled(1, -1)), None],
            (Op::Less, false) => [form(0).minus(form(1)), None],
            (Op::IsZero, true) => [form(0).scaled(1, 0), form(0).scaled(-1, 0)],
            (Op::IsZero, false) => {
                let range = self.range(form(0));
                [(range.low >= 0, 1), (range.high <= 0, -1)]
                    .map(|(holds, sign)| form(0).scaled(sign, -1).filter(|_| holds))
            }
            (Op::Both | Op::Either, _) if self.forms[id].as_constant().is_none() => [None, None],
            (_, true) => [self.forms[id].scaled(1, -1), None],
            (_, false) => [self.forms[id].scaled(-1, 0), None],
        };
        rows.into_iter().flatten().collect()
    }
}

impl<'m> Query<'m> {
    pub fn new(model: &'m Model<'m>) -> Self {
        let (splits, made) = (VecDeque::new(), Vec::new());
        Self { model, rows: Vec::new(), atoms: Vec::new(), splits, made, is_false: false }
    }

    /// States that `row` is at least 0.
    pub fn add(&mut self, row: Option<Form>) {
        let Some(row) = row.filter(|_| self.model.fuel.burn(1)) else { return };
        let range = self.model.range(&row);
        self.is_false |= range.high < 0;
        if let Some(row) = self.model.expanded(&row).filter(|_| range.low < 0 && !self.is_false) {
            self.mention(&row);
            self.rows.push(row);
        }
    }

    pub fn bound(&mut self, form: &Form, range: Range) {
        for (sign, end) in [(1, range.low), (-1, range.high)] {
            let row = form.scaled(sign, -sign * end).filter(|_| end.abs() < ENDLESS);
            self.rows.extend(row.and_then(|row| self.model.expanded(&row)));
        }
    }

    /// Brings in what is known of the atoms of a form.
    pub fn mention(&mut self, form: &Form) {
        let model = self.model;
        for atom in form.atoms() {
            if self.atoms.contains(&atom) {
                continue;
            }
            self.atoms.push(atom);
            let (own, kind) = (Form::atom(atom), &model.kinds[atom]);
            self.bound(&own, model.ranges[atom]);
            if self.atoms.len() > MAX_ATOMS {
                continue;
            }
            match *kind {
                Kind::Turns(start) | Kind::Progress(start, ..) => self.offer(Split::Loop(start)),
                Kind::Carried(id) => self.offer(Split::Loop(model.program.graph[id].args[2])),
                Kind::Select(..) => self.offer(Split::Atom(atom)),
                _ if kind.cases(&own).is_some() => self.offer(Split::Atom(atom)),
                _ => {}
            }
            kind.facts(&own, &|form| model.range(form))
                .rows
                .into_iter()
                .for_each(|row| self.add(row));
        }
    }

    fn offer(&mut self, split: Split) {
        if !self.splits.contains(&split) && !self.made.contains(&split) {
            self.splits.push_back(split);
        }
    }

    pub fn assume(&mut self, condition: Id, truth: bool) {
        let graph = &self.model.program.graph;
        for (id, truth) in graph.conjuncts(condition, truth).take(MAX_CONDITIONS) {
            let rows = self.model.rows_of(id, truth);
            if rows.is_empty() && matches!(graph[id].op, Op::Both | Op::Either | Op::IsZero) {
                self.offer(Split::Condition(id, truth));
            }
            rows.into_iter().for_each(|row| self.add(Some(row)));
        }
    }

    pub fn in_later_turn(&mut self, start: Id) {
        self.made.push(Split::Loop(start));
        self.model.turns[&start].later.iter().for_each(|row| self.add(Some(row.clone())));
        self.assume(self.model.program.graph[start].args[0], true);
    }

    /// An upper bound on a form that was [mentioned](Self::mention), without splitting cases.
    pub fn maximum(&self, objective: &Form) -> i128 {
        let Some(objective) = self.model.expanded(objective) else { return ENDLESS };
        let bound = (!self.is_false).then(|| maximum(&self.rows, &objective, self.model.fuel));
        bound.flatten().unwrap_or(-ENDLESS)
    }

    pub fn range(&self, form: &Form) -> Range {
        let negated = form.scaled(-1, 0).map_or(ENDLESS, |negated| self.maximum(&negated));
        self.model.range(form).meet(Range::new(-negated, self.maximum(form)))
    }

    pub fn is_impossible(&self) -> bool {
        self.maximum(&Form::default()) < 0
    }

    /// Shows that the conditions cannot all hold, or gives a case in which they still might.
    pub fn refute(mut self) -> Result<(), Box<Self>> {
        if self.is_impossible() || self.tighten() && self.is_impossible() {
            return Ok(());
        }
        self.refute_by_cases(&mut { MAX_CASES })
    }

    fn refute_by_cases(mut self, cases_left: &mut usize) -> Result<(), Box<Self>> {
        let may_split = *cases_left > 0 && self.made.len() < MAX_SPLITS && self.model.fuel.burn(1);
        let Some(split) = self.splits.pop_front().filter(|_| may_split) else {
            let is_refuted = !self.made.is_empty() && self.tighten() && self.is_impossible();
            return if is_refuted { Ok(()) } else { Err(Box::new(self)) };
        };
        self.made.push(split.clone());
        // The later turns of a loop come first, since that is where a proof tends to fail.
        for is_first in [false, true] {
            *cases_left = cases_left.saturating_sub(1);
            let mut case = self.clone();
            case.take(&split, is_first);
            if !case.is_impossible() {
                case.refute_by_cases(cases_left)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, split: &Split, is_first: bool) {
        let (model, which) = (self.model, usize::from(!is_first));
        match *split {
            Split::Loop(start) if is_first => {
                model.turns[&start].first.iter().for_each(|row| self.add(Some(row.clone())));
            }
            Split::Loop(start) => self.in_later_turn(start),
            Split::Condition(id, truth) => match model.program.graph[id].args[..] {
                [difference] => self.add(model.forms[difference].scaled([1, -1][which], -1)),
                ref sides => self.assume(sides[which], truth),
            },
            Split::Atom(atom) => {
                let own = Form::atom(atom);
                if let Kind::Select(condition, then, otherwise) = &model.kinds[atom] {
                    let value = [then, otherwise][which];
                    self.add(own.minus(value));
                    self.add(value.minus(&own));
                    self.assume(*condition, is_first);
                }
                let cases = model.kinds[atom].cases(&own);
                cases.iter().flat_map(|cases| &cases[which]).for_each(|row| self.add(row.clone()));
            }
        }
    }

    /// Bounds each product and the like anew, by the ranges that its operands have here. Returns
    /// whether there is any.
    fn tighten(&mut self) -> bool {
        let model = self.model;
        let operands = |atom: Atom| match &model.kinds[atom] {
            Kind::Apply(op, a, b) if !matches!(op, Op::Min | Op::Max) => Some([a, b]),
            _ => None,
        };
        let mut at = 0;
        while let Some(&atom) = self.atoms.get(at).filter(|_| at < MAX_ATOMS) {
            let forms = operands(atom).into_iter().flatten().filter_map(|own| model.expanded(own));
            forms.for_each(|form| self.mention(&form));
            at += 1;
        }
        let mut atoms = self.atoms[..at].to_vec();
        atoms.retain(|&atom| operands(atom).is_some());
        atoms.sort_unstable();
        for &atom in &atoms {
            let own = Form::atom(atom);
            let range =
                |form: &Form| form.as_constant().map_or_else(|| self.range(form), Range::of);
            let facts = model.kinds[atom].facts(&own, &range);
            self.bound(&own, facts.range);
            facts.rows.into_iter().for_each(|row| self.add(row));
        }
        !atoms.is_empty()
    }
}
