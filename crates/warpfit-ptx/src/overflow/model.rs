//! A program with exact integers, for one region of launches: each value as a linear form.

use foldhash::HashMap;

use super::Region;
use super::atoms::Kind;
use super::form::{Atom, Form, gcd};
use super::fuel::Fuel;
use super::loops::Turn;
use super::program::Program;
use super::range::Range;
use crate::graph::{Builtin, Id, Int, Misfit, Op};

const MAX_TERMS: usize = 32;

pub(super) struct Model<'p> {
    pub program: &'p Program,
    /// For each node. That of a condition is 0 or 1.
    pub forms: Vec<Form>,
    pub kinds: Vec<Kind>,
    pub ranges: Vec<Range>,
    pub turns: HashMap<Id, Turn>,
    pub fuel: &'p Fuel,
    known: HashMap<Kind, Atom>,
}

impl<'p> Model<'p> {
    pub fn of(program: &'p Program, region: &Region, fuel: &'p Fuel) -> Self {
        fuel.burn(4 * program.graph.nodes.len());
        let mut model = Self {
            program,
            forms: Vec::with_capacity(program.graph.nodes.len()),
            kinds: Vec::new(),
            ranges: Vec::new(),
            turns: HashMap::default(),
            fuel,
            known: HashMap::default(),
        };
        for id in program.graph.ids() {
            let form = match model.form_of(id, region) {
                Some(form) if form.terms.len() <= MAX_TERMS => form,
                Some(form) => model.atom(Kind::Like(id, form)),
                None => model.free(id, Range::ALL),
            };
            model.forms.push(form);
        }
        // What bounds a loop stands at its end, so only now can the ranges be drawn in.
        if !model.turns.is_empty() {
            for atom in 0..model.kinds.len() {
                let facts = model.kinds[atom].facts(&Form::atom(atom), &|form| model.range(form));
                model.ranges[atom] = model.ranges[atom].meet(facts.range);
                model.bound_by_loop(atom);
            }
        }
        model
    }

    pub fn range(&self, form: &Form) -> Range {
        let term = |&(atom, factor): &(Atom, i128)| self.ranges[atom].times(Range::of(factor));
        form.terms.iter().map(term).fold(Range::of(form.constant), Range::plus)
    }

    /// The form in the atoms that elimination works with.
    pub fn expanded(&self, form: &Form) -> Option<Form> {
        form.substituted(|atom| match &self.kinds[atom] {
            Kind::Within(form, ..) => {
                form.substituted(|atom| self.ranges[atom].single().map(Form::from))
            }
            _ => self.ranges[atom].single().map(Form::from),
        })
    }

    pub fn atom(&mut self, kind: Kind) -> Form {
        self.atom_in(kind, Range::ALL)
    }

    fn free(&mut self, id: Id, range: Range) -> Form {
        self.atom_in(Kind::Free(id), range)
    }

    fn atom_in(&mut self, kind: Kind, range: Range) -> Form {
        if let Some(&atom) = self.known.get(&kind) {
            return Form::atom(atom);
        }
        let own = Form::atom(self.kinds.len());
        let range = range.meet(kind.facts(&own, &|form| self.range(form)).range);
        if let Some(value) = range.single() {
            return value.into();
        }
        self.known.insert(kind.clone(), self.kinds.len());
        self.kinds.push(kind);
        self.ranges.push(range);
        own
    }

    fn form_of(&mut self, id: Id, region: &Region) -> Option<Form> {
        let node = &self.program.graph[id];
        let operand = |at: usize| node.args.get(at).and_then(|&arg| self.forms.get(arg)).cloned();
        let [a, b] = [0, 1].map(|at| operand(at).unwrap_or_default());
        let truth = |model: &mut Self, is_true: bool, is_false: bool| {
            model.free(id, Range::new(is_true.into(), (!is_false).into()))
        };
        Some(match node.op {
            Op::Constant(value) => value.into(),
            Op::Builtin(builtin, axis) => {
                let (grid, block) = (region.grid[axis as usize], i128::from(region.block[axis]));
                let range = match builtin {
                    Builtin::Thread => Range::new(0, block - 1),
                    Builtin::Block => Range::new(0, grid.high - 1),
                    Builtin::BlockDim => Range::of(block),
                    Builtin::GridDim => grid,
                };
                self.free(id, range)
            }
            Op::WarpSize => 32.into(),
            Op::Lane => self.free(id, Range::new(0, 31)),
            Op::Input(input) => {
                let any = Range::of_type(Int::signed(8 * input.bytes as u8));
                self.free(id, region.values[self.program.slot(input)].unwrap_or(any))
            }
            Op::Pointer(_) => self.free(id, Range::new(0, 1 << 62)),
            Op::Variable(..) | Op::Parameter(_) => self.free(id, Range::new(0, 1 << 30)),
            Op::Opaque(_, int) | Op::Loaded(_, int) => self.free(id, Range::of_type(int)),
            Op::Collective { kind, .. } if kind.is_shuffle() => self.atom(Kind::Like(id, a)),
            Op::Collective { .. } | Op::Volatile | Op::FloatAdd | Op::FloatMul => {
                self.free(id, Range::of_type(Int::signed(64)))
            }
            Op::Add => a.plus(&b)?,
            Op::Read { int, misfit, .. } => self.read(id, a, int, misfit)?,
            Op::Less => {
                let room = self.range(&b.minus(&a)?);
                truth(self, room.low > 0, room.high <= 0)
            }
            Op::IsZero => {
                let own = self.range(&a);
                truth(self, own.single() == Some(0), own.low > 0 || own.high < 0)
            }
            Op::Not => a.scaled(-1, 1)?,
            Op::Both | Op::Either => {
                let [a, b] = [&a, &b].map(Form::as_constant);
                let (any, all) = (|own| a == own || b == own, |own| a == own && b == own);
                match node.op {
                    Op::Both => truth(self, all(Some(1)), any(Some(0))),
                    _ => truth(self, any(Some(1)), all(Some(0))),
                }
            }
            Op::Select => match (a.as_constant(), operand(2)?) {
                (Some(0), otherwise) => otherwise,
                (None, otherwise) if otherwise != b => self.select(node.args[0], b, otherwise)?,
                _ => b,
            },
            Op::Carried => self.carried(id, a)?,
            Op::Loop => self.open_loop(id),
            Op::LoopEnd => self.close_loop(node.args[1]),
            Op::Access(..) | Op::Barrier => Form::default(),
            op => self.apply(op, a, b)?,
        })
    }

    fn select(&mut self, condition: Id, then: Form, otherwise: Form) -> Option<Form> {
        let test = &self.program.graph[condition];
        let sides = (test.op == Op::Less).then(|| [0, 1].map(|at| &self.forms[test.args[at]]));
        match sides {
            Some(sides) if sides == [&then, &otherwise] => self.apply(Op::Min, then, otherwise),
            Some(sides) if sides == [&otherwise, &then] => self.apply(Op::Max, then, otherwise),
            _ => Some(self.atom(Kind::Select(condition, then, otherwise))),
        }
    }

    fn read(&mut self, id: Id, value: Form, int: Int, misfit: Misfit) -> Option<Form> {
        let range = self.range(&value);
        let is_wide = int.bits == 64;
        let fits_either = range.is_within(Range::new(-int.count(), int.max()));
        let keeps_sign = match misfit {
            Misfit::Meant if !is_wide && !range.is_within(Range::of_type(int)) => {
                if int.is_signed || !fits_either {
                    return Some(self.free(id, Range::of_type(int)));
                }
                false
            }
            Misfit::Meant | Misfit::WrapsUnlessNegative => int.is_signed || range.low >= 0,
            _ => true,
        };
        if keeps_sign {
            return Some(value);
        }
        let sign = self.atom(Kind::Sign(value.clone()));
        let unsigned = self.expanded(&value.combine(1, &sign, int.count())?)?;
        Some(match fits_either {
            true => self.atom(Kind::Within(unsigned, 0, int.max())),
            false => unsigned,
        })
    }

    pub fn apply(&mut self, op: Op, a: Form, b: Form) -> Option<Form> {
        let (left, right) = (self.range(&a), self.range(&b));
        Some(match (op, a.as_constant(), b.as_constant()) {
            (Op::Mul, Some(factor), _) => b.scaled(factor, 0)?,
            (Op::Mul, _, Some(factor)) => a.scaled(factor, 0)?,
            (Op::Mul, ..) => self.product(a, b)?,
            (Op::Pow2, ..) => self.atom(Kind::Apply(op, a, b)),
            (_, Some(a), Some(b)) => op.apply(a, b)?.into(),
            (Op::Floor, _, Some(divisor)) => self.quotient(&a, divisor)?,
            (Op::Div, _, Some(divisor @ 1..)) if left.low >= 0 => self.quotient(&a, divisor)?,
            (Op::Rem, _, Some(divisor @ 1..)) if left.low >= 0 => self.remainder(&a, divisor)?,
            (Op::And, Some(_), _) => self.apply(op, b, a)?,
            (Op::And, _, Some(mask)) if is_one_run(mask) => self.masked(&a, mask)?,
            (Op::Min | Op::Max, ..) if left.high <= right.low || right.high <= left.low => {
                if (left.high <= right.low) == (op == Op::Min) { a } else { b }
            }
            _ => self.atom(Kind::Apply(op, a, b)),
        })
    }

    fn product(&mut self, a: Form, b: Form) -> Option<Form> {
        let split = |form: Form| {
            let factor = gcd(form.divisor(), form.constant) * form.terms[0].1.signum();
            (factor, form.divided(factor))
        };
        let [(own, a), (theirs, b)] = [a, b].map(split);
        let factor = own.checked_mul(theirs)?;
        // `x - x / d * d` is how a compiler finds a remainder once it has the quotient.
        for (quotient, other) in [(&a, &b), (&b, &a)] {
            if let ([(atom, _)], 0) = (&quotient.terms[..], quotient.constant)
                && let Kind::Apply(Op::Div, dividend, divisor) = self.kinds[*atom].clone()
                && !divisor.terms.is_empty()
                && let (scale, base) = split(divisor.clone())
                && base == *other
                && factor % scale == 0
            {
                let rest = self.apply(Op::Rem, dividend.clone(), divisor)?;
                return dividend.minus(&rest)?.scaled(factor / scale, 0);
            }
        }
        let (a, b) = if a <= b { (a, b) } else { (b, a) };
        self.atom(Kind::Apply(Op::Mul, a, b)).scaled(factor, 0)
    }

    /// `form` as `divisor × whole + rest`, with as much in `whole` as divides.
    fn split(form: &Form, divisor: i128) -> (Form, Form) {
        let (whole, rest) = form.terms.iter().copied().partition(|term| term.1 % divisor == 0);
        let whole = Form { terms: whole, constant: form.constant }.divided(divisor);
        (whole, Form { terms: rest, constant: form.constant.rem_euclid(divisor) })
    }

    pub fn quotient(&mut self, form: &Form, divisor: i128) -> Option<Form> {
        if let Some((form, divisor)) = self.plain_division(form, divisor) {
            return self.quotient(&form, divisor);
        }
        let (whole, rest) = Self::split(form, divisor);
        whole.plus(&self.atom(Kind::Quotient(rest, divisor)))
    }

    /// Compilers divide by a constant by multiplying with its reciprocal and shifting.
    fn plain_division(&self, form: &Form, shift: i128) -> Option<(Form, i128)> {
        if let ([(atom, 1)], 0) = (&form.terms[..], form.constant)
            && let Kind::Quotient(inner, first) = &self.kinds[*atom]
        {
            return Some((
                inner.clone(),
                first.checked_mul(shift).filter(|&both| both < 1 << 100)?,
            ));
        }
        let reciprocal = gcd(form.divisor(), form.constant);
        let value = Some(form).filter(|_| reciprocal > 1)?.clone().divided(reciprocal);
        let (divisor, range) = ((shift - 1) / reciprocal + 1, self.range(&value));
        let error = divisor * reciprocal - shift;
        let is_exact = error == 0 || range.low >= 0 && error.checked_mul(range.high)? < shift;
        is_exact.then_some((value, divisor))
    }

    fn remainder(&mut self, form: &Form, divisor: i128) -> Option<Form> {
        let rest = Self::split(form, divisor).1;
        let quotient = self.quotient(&rest, divisor)?;
        let remainder = rest.combine(1, &quotient, -divisor)?;
        Some(match quotient.terms.is_empty() {
            true => remainder,
            false => self.atom(Kind::Within(self.expanded(&remainder)?, 0, divisor - 1)),
        })
    }

    fn masked(&mut self, form: &Form, mask: i128) -> Option<Form> {
        let low = mask & mask.wrapping_neg();
        let shifted = self.quotient(form, low)?;
        let kept = if mask < 0 { shifted } else { self.remainder(&shifted, mask / low + 1)? };
        kept.scaled(low, 0)
    }
}

/// Whether its ones are all next to each other.
fn is_one_run(mask: i128) -> bool {
    mask != 0 && (mask | (mask - 1)).wrapping_add(1) & mask == 0
}
