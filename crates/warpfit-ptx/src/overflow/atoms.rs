//! The prover's unknowns: whatever is not linear in other unknowns, with what is known of it.

use super::form::{Atom, Form};
use super::range::{ENDLESS, Range};
use crate::graph::{Id, Op};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// Nothing is known but its range. It was made for this node.
    Free(Id),
    /// The value of the form in another thread or another turn: only its range carries over.
    Like(Id, Form),
    /// The form divided by a constant, and rounded down.
    Quotient(Form, i128),
    /// The form, which is known to lie between two numbers. Intervals alone would not show that.
    Within(Form, i128, i128),
    /// 1 if the form is negative, and otherwise 0.
    Sign(Form),
    /// An operation of the graph that is not linear.
    Apply(Op, Form, Form),
    Select(Id, Form, Form),
    /// The turns that this loop has finished.
    Turns(Id),
    /// Those turns, the atom, times a step that is not constant.
    Progress(Id, Atom, Form),
    /// A loop's variable that does not grow evenly.
    Carried(Id),
}

/// What follows for an atom from the ranges of its operands.
pub(super) struct Facts {
    pub range: Range,
    /// `None` stands for a row whose numbers grew too large.
    pub rows: Vec<Option<Form>>,
}

fn at_most(a: &Form, b: &Form) -> Option<Form> {
    b.minus(a)
}

impl Kind {
    /// `range` bounds a form.
    pub fn facts(&self, own: &Form, range: &dyn Fn(&Form) -> Range) -> Facts {
        let (range, rows) = match self {
            Self::Free(_) | Self::Carried(_) => (Range::ALL, vec![]),
            Self::Turns(_) => (Range::new(0, ENDLESS), vec![]),
            Self::Like(_, form) => (range(form), vec![]),
            Self::Within(form, low, high) => (Range::new(*low, *high).meet(range(form)), vec![]),
            Self::Select(_, a, b) => (range(a).hull(range(b)), vec![]),
            Self::Sign(form) => {
                let form = range(form);
                (Range::new((form.high < 0).into(), (form.low < 0).into()), vec![])
            }
            Self::Quotient(form, divisor) => {
                let rest = form.combine(1, own, -divisor);
                let room = rest.as_ref().and_then(|rest| rest.scaled(-1, divisor - 1));
                (range(form).floor(Range::of(*divisor)), vec![rest, room])
            }
            Self::Progress(_, turns, step) => {
                let (turns, step) = (Form::atom(*turns), range(step));
                let rows = [(1, step.low), (-1, step.high)].into_iter();
                let rows = rows.filter(|(_, bound)| bound.abs() < ENDLESS);
                let rows = rows.map(|(sign, bound)| own.combine(sign, &turns, -sign * bound));
                (range(&turns).times(step), rows.collect())
            }
            Self::Apply(op, a, b) => apply(*op, own, [a, b], [range(a), range(b)]),
        };
        Facts { range, rows }
    }

    /// The cases into which it can be split, each with its rows. `Select` and loops have their own.
    pub fn cases(&self, own: &Form) -> Option<[Vec<Option<Form>>; 2]> {
        let is_negative = |form: &Form| form.scaled(-1, -1);
        let equal = |a: &Form, b: &Form| [at_most(a, b), at_most(b, a)];
        Some(match self {
            Self::Sign(form) => [
                vec![Some(form.clone()), own.scaled(-1, 0)],
                vec![is_negative(form), own.scaled(1, -1)],
            ],
            Self::Apply(Op::Min | Op::Max, a, b) => [equal(own, a).into(), equal(own, b).into()],
            Self::Apply(Op::Div, a, b) => {
                let rest = a.combine(1, own, -b.as_constant().filter(|&divisor| divisor > 0)?)?;
                [
                    vec![Some(a.clone()), Some(rest.clone())],
                    vec![is_negative(a), rest.scaled(-1, 0)],
                ]
            }
            _ => return None,
        })
    }
}

fn apply(
    op: Op,
    own: &Form,
    [a, b]: [&Form; 2],
    [left, right]: [Range; 2],
) -> (Range, Vec<Option<Form>>) {
    let is_natural = left.low >= 0 && right.low >= 0;
    let around_zero = |reach: i128| Range::new(-reach, reach);
    // Every number that needs no more bits than the operands do.
    let bits = 128 - left.reach().max(right.reach()).leading_zeros();
    let same_bits = Range::new(if is_natural { 0 } else { -1 << bits }, (1 << bits) - 1);
    match op {
        Op::Mul if a == b => (left.times(right).meet(Range::new(0, ENDLESS)), vec![]),
        Op::Mul => (left.times(right), vec![]),
        Op::Pow2 => (Range::new(1 << left.low.clamp(0, 64), 1 << left.high.clamp(0, 64)), vec![]),
        Op::Min => (
            Range::new(left.low.min(right.low), left.high.min(right.high)),
            vec![at_most(own, a), at_most(own, b)],
        ),
        Op::Max => (
            Range::new(left.low.max(right.low), left.high.max(right.high)),
            vec![at_most(a, own), at_most(b, own)],
        ),
        // A divisor of 0 is another bug, and is left aside.
        Op::Div | Op::Floor if is_natural => {
            let mut rows = vec![a.combine(1, own, -right.low.max(1))];
            if (1..ENDLESS).contains(&right.high) {
                let most = own.scaled(right.high, right.high - 1);
                rows.push(most.and_then(|most| at_most(a, &most)));
            }
            (left.floor(right), rows)
        }
        Op::Floor => (left.floor(right), vec![]),
        Op::Div => match b.as_constant().filter(|&divisor| divisor > 0) {
            Some(divisor) => {
                let rest = a.combine(1, own, -divisor).unwrap_or_default();
                let floor = left.floor(right);
                let rows = vec![rest.scaled(1, divisor - 1), rest.scaled(-1, divisor - 1)];
                (
                    floor.hull(
                        floor.plus(Range::of(1)).meet(Range::new(-ENDLESS, floor.high.max(0))),
                    ),
                    rows,
                )
            }
            None => (around_zero(left.reach()), vec![]),
        },
        Op::Rem => {
            let most = if right.reach() == ENDLESS { ENDLESS } else { (right.reach() - 1).max(0) };
            let below = own.scaled(1, 1).and_then(|next| at_most(&next, b));
            let rows = [(left.low >= 0, at_most(own, a)), (right.low >= 1, below)];
            let rows = rows.into_iter().filter(|(holds, _)| *holds).map(|(_, row)| row);
            (around_zero(most).meet(left.hull(Range::of(0))), rows.collect())
        }
        Op::And => {
            let (mut range, mut rows) = (same_bits, vec![]);
            for (form, bounds, other) in [(a, left, right), (b, right, left)] {
                if bounds.low >= 0 {
                    range = range.meet(Range::new(0, bounds.high));
                    rows.push(at_most(own, form));
                }
                // A negative mask clears no more than the bits that it lacks.
                if other.high < 0 && other.low > -ENDLESS {
                    rows.push(form.scaled(1, other.low + 1).and_then(|least| at_most(&least, own)));
                }
            }
            (range, rows)
        }
        Op::Or | Op::Xor => {
            let (mut range, mut rows) = (same_bits, vec![]);
            for (form, bounds, added, by) in [(a, left, b, right), (b, right, a, left)] {
                if by.low >= 0 {
                    let cleared = if op == Op::Or { 0 } else { -1 };
                    range = range.meet(bounds.plus(Range::new(cleared * by.high, by.high)));
                    rows.push(form.plus(added).and_then(|most| at_most(own, &most)));
                    rows.push(
                        form.combine(1, added, cleared).and_then(|least| at_most(&least, own)),
                    );
                }
            }
            (range, rows)
        }
        _ => (Range::ALL, vec![]),
    }
}
