//! Skips the turns of a loop in which nothing changes but evenly growing numbers.

use super::value::Value;
use super::witness::Run;
use crate::graph::{Id, Op};

pub(super) struct Skip {
    /// How far ahead the last turn lies that is like this one.
    pub turns: i128,
    /// For each run and each of the loop's variables, its growth in a turn, if that is even.
    steps: [Vec<Option<i128>>; 2],
}

/// How one run's values grow from this turn on.
struct Growth<'a> {
    run: &'a Run<'a>,
    which: usize,
    start: Id,
    /// For the loop's nodes. `None` is for growth that is not even.
    slopes: Vec<Option<i128>>,
    /// The turns for which no comparison changes, and for which no value leaves its type.
    until_comparison: Option<i128>,
    until_wrap: Option<i128>,
}

impl Run<'_> {
    /// At the end of a turn, how many are sure to follow. If data decides whether the loop goes on,
    /// it is followed only as far as something in it is compared with a bound.
    pub fn turns_to_skip(&self, start: Id, is_alive: [bool; 2], is_guess: bool) -> Option<Skip> {
        let mut skip = Skip { turns: 1 << 64, steps: Default::default() };
        for which in (0..2).filter(|&which| is_alive[which]) {
            let growth = Growth::of(self, which, start)?;
            let until = match is_guess {
                true => growth.until_comparison?.min(growth.until_wrap.unwrap_or(i128::MAX)),
                false => growth.until_comparison.into_iter().chain(growth.until_wrap).min()?,
            };
            skip.turns = skip.turns.min(until);
            skip.steps[which] =
                self.program.graph.carried(start).map(|id| growth.slope(id)).collect();
        }
        Some(skip)
    }

    pub fn skip(&mut self, start: Id, skip: &Skip, is_alive: [bool; 2]) {
        for which in (0..2).filter(|&which| is_alive[which]) {
            for (id, step) in self.program.graph.carried(start).zip(&skip.steps[which]) {
                let value = &mut self.slots[id].values[which];
                match step {
                    Some(step) => {
                        value.number = value.number.wrapping_add(step.wrapping_mul(skip.turns))
                    }
                    None => self.slots[id].values = [Value::UNKNOWN; 2],
                }
            }
        }
    }
}

impl<'a> Growth<'a> {
    /// There is none if the loop's end depends on something that grows unevenly.
    fn of(run: &'a Run<'a>, which: usize, start: Id) -> Option<Self> {
        let graph = &run.program.graph;
        let end = graph[start].args[1];
        let mut growth = Self {
            run,
            which,
            start,
            slopes: vec![None; end - start],
            until_comparison: None,
            until_wrap: None,
        };
        let carried: Vec<Id> = graph.carried(start).collect();
        for &id in &carried {
            let (now, next) = (growth.value(id), growth.value(graph[id].args[1]));
            growth.slopes[id - start] =
                next.number.checked_sub(now.number).filter(|_| now.is_known == next.is_known);
        }
        // A variable grows evenly if its next value grows as it does.
        for _ in 0..4 {
            (growth.until_comparison, growth.until_wrap) = (None, None);
            for id in start + 1 + carried.len()..end {
                growth.slopes[id - start] = growth.derive(id);
            }
            let is_wrong = |&&id: &&Id| {
                growth.slope(id).is_some() && growth.slope(id) != growth.slope(graph[id].args[1])
            };
            let wrong: Vec<Id> = carried.iter().filter(is_wrong).copied().collect();
            if wrong.is_empty() {
                return (growth.slope(graph.again(start)) == Some(0)).then_some(growth);
            }
            wrong.into_iter().for_each(|id| growth.slopes[id - start] = None);
        }
        None
    }

    fn value(&self, id: Id) -> Value {
        self.run.slots[id].values[self.which]
    }

    fn slope(&self, id: Id) -> Option<i128> {
        id.checked_sub(self.start).map_or(Some(0), |at| *self.slopes.get(at)?)
    }

    fn derive(&mut self, id: Id) -> Option<i128> {
        let node = &self.run.program.graph[id];
        if node.op.is_data() {
            return Some(0);
        }
        let [a, b, c] =
            [0, 1, 2].map(|at| node.args.get(at).map_or(Some(0), |&arg| self.slope(arg)));
        let [left, right] =
            [0, 1].map(|at| node.args.get(at).and_then(|&arg| self.value(arg).known()));
        match node.op {
            Op::Carried => None,
            Op::Add => a?.checked_add(b?),
            Op::Mul if a == Some(0) && left.is_some() => b?.checked_mul(left?),
            Op::Mul if b == Some(0) && right.is_some() => a?.checked_mul(right?),
            Op::Select if a == Some(0) && left.is_some() => {
                if left == Some(0) {
                    c
                } else {
                    b
                }
            }
            Op::Both | Op::Either => {
                let decisive = Some((node.op == Op::Either).into());
                let is_settled =
                    a == Some(0) && left == decisive || b == Some(0) && right == decisive;
                (is_settled || a.and(b).is_some()).then_some(0)
            }
            // What depends on data stays unknown, as long as that data does.
            _ if !self.value(id).is_known => a.and(b).and(c).map(|_| 0),
            Op::Read { int, .. } => {
                let own = self.value(id).number;
                if int.wrap(own) == own {
                    let room = if a? > 0 { int.max() - own } else { own - int.min() };
                    lower(&mut self.until_wrap, room, a?);
                }
                a
            }
            Op::Less | Op::Min | Op::Max | Op::IsZero => {
                // The answer is the sign of this gap. A test for 0 also ends on reaching it.
                let is_zero_test = node.op == Op::IsZero;
                let (gap, slope) = match is_zero_test {
                    true => (left?, a?),
                    false => (right?.checked_sub(left?)?, b?.checked_sub(a?)?),
                };
                match (gap.signum(), slope.signum()) {
                    (1, -1) => lower(&mut self.until_comparison, gap - 1, slope),
                    (0, _) if is_zero_test => lower(&mut self.until_comparison, 0, slope),
                    (..=0, 1) => lower(
                        &mut self.until_comparison,
                        gap.checked_neg()? - i128::from(is_zero_test),
                        slope,
                    ),
                    _ => {}
                }
                match node.op {
                    Op::Min | Op::Max => {
                        if (gap > 0) == (node.op == Op::Min) {
                            a
                        } else {
                            b
                        }
                    }
                    _ => Some(0),
                }
            }
            _ => [a, b, c].iter().all(|&slope| slope == Some(0)).then_some(0),
        }
    }
}

/// Lowers `turns` to those in which growth by `slope` stays within `room`.
fn lower(turns: &mut Option<i128>, room: i128, slope: i128) {
    if let Some(own) = slope.checked_abs().and_then(|slope| room.checked_div(slope)) {
        *turns = Some(turns.map_or(own, |turns| turns.min(own)));
    }
}
