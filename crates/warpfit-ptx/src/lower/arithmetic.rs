//! Instructions on integers and predicates, and the sums and products of floats.

use smallvec::smallvec;

use super::{Lowering, Values, int_of};
use crate::flat::{Instruction, Operand, Term};
use crate::graph::{FALSE, Id, Int, Misfit, Op, TRUE};

impl Lowering<'_> {
    pub(super) fn arithmetic(
        &mut self,
        at: &Instruction,
        results: &[Term],
        sources: &[Operand],
    ) -> Option<Values> {
        let (opcode, kind) = (at.opcode(), at.parts().next_back()?);
        let (int, is_float) = (int_of(kind), matches!(kind, "f32" | "f64"));
        let bits = match kind {
            "pred" => 1,
            "f32" => 32,
            _ => int.map_or(64, |int| int.bits),
        };
        if opcode == "mov" && results.len() + sources.first()?.terms.len() > 2 {
            return self.halves(results, &sources[0].terms).filter(|_| kind == "b64");
        }
        if sources.iter().any(|own| own.is_address || own.terms.len() != 1) || at.has("sat") {
            return None;
        }
        let bits_at = |place: usize| match (opcode, place) {
            ("selp" | "setp", 2) => 1,
            ("mad", 2) if at.has("wide") => 2 * bits,
            ("shl" | "shr", 1) | ("bfe", 1..) | ("bfi", 2..) => 32,
            _ => bits,
        };
        let args: Values = sources
            .iter()
            .enumerate()
            .map(|(place, own)| self.scalar(own, bits_at(place)))
            .collect();
        let build = &mut self.build;
        let value = match (opcode, &args[..]) {
            ("mov", &[a]) => a,
            ("selp", &[a, b, condition]) => build.select(condition, a, b),
            ("setp", _) => return self.compare(at, int?, &args),
            ("cvt", &[a]) => self.convert(at, int?, a, *results.first()?)?,
            ("and", &[a, b]) if bits == 1 => build.both(a, b),
            ("or", &[a, b]) if bits == 1 => build.either(a, b),
            ("not", &[a]) if bits == 1 => build.not(a),
            ("xor", &[a, b]) if bits == 1 => {
                let not_a = build.not(a);
                build.select_truth(b, not_a, a)
            }
            ("add", &[a, b]) if is_float => build.push(Op::FloatAdd, &[a, b]),
            ("mul", &[a, b]) if is_float => build.push(Op::FloatMul, &[a, b]),
            ("fma" | "mad", &[a, b, c]) if is_float => {
                let product = build.push(Op::FloatMul, &[a, b]);
                build.push(Op::FloatAdd, &[product, c])
            }
            _ if at.has("cc") || at.has("relu") => return None,
            _ => self.integer(at, int?, &args)?,
        };
        Some(smallvec![value])
    }

    fn integer(&mut self, at: &Instruction, int: Int, args: &[Id]) -> Option<Id> {
        let build = &mut self.build;
        let mut both_read = |a, b, misfit, reduces| {
            [build.read(a, int, misfit, reduces), build.read(b, int, misfit, false)]
        };
        Some(match (at.opcode(), args) {
            ("div" | "rem", &[a, b]) => {
                let op = if at.opcode() == "div" { Op::Div } else { Op::Rem };
                let [a, b] = both_read(a, b, Misfit::Wraps, op == Op::Rem);
                build.binary(op, a, b)
            }
            // The result keeps its sign, since compilers write `min(a, b)` as `~max(~a, ~b)`.
            ("min" | "max", &[a, b]) if !int.is_signed => {
                let reads = both_read(a, b, Misfit::WrapsUnlessNegative, false);
                let is_less = build.binary(Op::Less, reads[0], reads[1]);
                let [a, b] =
                    [(a, reads[0]), (b, reads[1])].map(|(own, read)| match build.graph[own].op {
                        Op::Constant(value) if value < -(1 << 24) => read,
                        op if op.is_data() => read,
                        _ => own,
                    });
                if at.opcode() == "min" {
                    build.select(is_less, a, b)
                } else {
                    build.select(is_less, b, a)
                }
            }
            ("min" | "max", &[a, b]) => {
                let [a, b] = both_read(a, b, Misfit::WrapsUnlessNegative, false);
                build.binary(if at.opcode() == "min" { Op::Min } else { Op::Max }, a, b)
            }
            ("add", &[a, b]) => build.binary(Op::Add, a, b),
            ("sub", &[a, b]) => build.subtract(a, b),
            ("neg", &[a]) => build.with(Op::Mul, a, -1),
            ("not", &[a]) => build.with(Op::Xor, a, -1),
            ("or", &[a, b]) => build.binary(Op::Or, a, b),
            ("xor", &[a, b]) => build.binary(Op::Xor, a, b),
            ("and", &[a, b]) => match (build.graph.constant(a), build.graph.constant(b)) {
                (None, Some(mask)) => self.mask(a, mask),
                (Some(mask), None) => self.mask(b, mask),
                _ => build.binary(Op::And, a, b),
            },
            ("mul" | "mul24", &[a, b]) => self.product(at, int, a, b)?,
            ("mad" | "mad24", &[a, b, c]) => {
                let product = self.product(at, int, a, b)?;
                self.build.binary(Op::Add, product, c)
            }
            ("abs", &[a]) => {
                let a = build.read(a, int, Misfit::Wraps, false);
                let negated = build.with(Op::Mul, a, -1);
                build.binary(Op::Max, a, negated)
            }
            ("shl", &[a, amount]) => {
                let power = build.pow2(amount);
                build.product(a, power, int.bits)
            }
            ("shr", &[a, amount]) => self.shift_right(a, amount, int),
            ("bfe", &[a, start, length]) => {
                let (_, length) = self.field(int, start, length)?;
                let shifted = self.shift_right(a, start, int);
                match int.is_signed {
                    true if (1..=32).contains(&length) => {
                        self.build.read(shifted, Int::signed(length), Misfit::Wraps, false)
                    }
                    true => return None,
                    false => self.mask(shifted, (1 << length) - 1),
                }
            }
            ("bfi", &[inserted, base, start, length]) => {
                let (start, length) = self.field(int, start, length)?;
                let mask = Int::signed(int.bits).wrap(((1 << length) - 1) << start);
                let shifted = self.build.with(Op::Mul, inserted, 1 << start);
                let [own, rest] = [self.mask(shifted, mask), self.mask(base, !mask)];
                self.build.binary(Op::Or, own, rest)
            }
            ("prmt", &[a, b, selector]) => self.permute([a, b], selector)?,
            _ => return None,
        })
    }

    fn product(&mut self, at: &Instruction, int: Int, a: Id, b: Id) -> Option<Id> {
        let (build, is_narrow) = (&mut self.build, at.opcode().ends_with("24"));
        let factor = build.graph.constant(b);
        if at.has("lo") && !is_narrow {
            // Multiplying by an inverse divides exactly, but only modulo the width.
            let is_inverse = |c: i128| (3..1024).step_by(2).any(|d| int.wrap(c * d) == 1);
            let divides = factor.is_some_and(|c| c & 1 == 1 && c.abs() > 1 << 20 && is_inverse(c));
            return (!divides).then(|| build.product(a, b, int.bits));
        }
        // A large constant factor is the first step of a division by a small one.
        let reduces = at.has("hi") || factor.is_some_and(|factor| factor.abs() >= 1 << 28);
        let int = Int { bits: if is_narrow { 24 } else { int.bits }, ..int };
        let a = build.read(a, int, Misfit::Wraps, reduces);
        let b = build.read(b, int, Misfit::Wraps, at.has("hi"));
        let product = build.binary(Op::Mul, a, b);
        match at.has("hi") {
            true => (!is_narrow).then(|| build.with(Op::Floor, product, int.count())),
            false => Some(product),
        }
    }

    fn convert(&mut self, at: &Instruction, from: Int, value: Id, result: Term) -> Option<Id> {
        let to = int_of(at.parts().nth_back(1)?)?;
        let value = match to.bits > from.bits {
            true => self.build.read(value, from, Misfit::Wraps, false),
            // The low half of data is other data.
            false if to.bits == 32 && from.bits == 64 && self.is_loaded(value) => {
                self.build.read(value, Int::signed(32), Misfit::Meant, false)
            }
            false => value,
        };
        Some(self.extended(value, to, result))
    }

    /// Whether it comes straight from a load, which may have been masked.
    fn is_loaded(&self, value: Id) -> bool {
        let graph = &self.build.graph;
        match (graph[value].op, &graph[value].args[..]) {
            (Op::Select, &[_, a, b]) => {
                [a, b].iter().all(|&own| graph[own].op.is_data() || graph.constant(own).is_some())
            }
            (op, _) => op.is_data(),
        }
    }

    /// A value of type `int` as it arrives in a register that may be wider.
    pub(super) fn extended(&mut self, value: Id, int: Int, result: Term) -> Id {
        match self.width(result) > int.bits {
            true => self.build.read(value, int, Misfit::Wraps, false),
            false => value,
        }
    }

    fn compare(&mut self, at: &Instruction, int: Int, args: &[Id]) -> Option<Values> {
        let (&[a, b] | &[a, b, _]) = args else { return None };
        let build = &mut self.build;
        let (swaps, negates) = match at.parts().nth(1)? {
            "lt" | "lo" | "eq" => (false, false),
            "gt" | "hi" => (true, false),
            "le" | "ls" => (true, true),
            "ge" | "hs" | "ne" => (false, true),
            _ => return None,
        };
        let holds = if at.has("eq") || at.has("ne") {
            build.equal(a, b, int.bits)
        } else {
            let [a, b] = [a, b].map(|own| build.read(own, int, Misfit::WrapsUnlessNegative, false));
            if swaps { build.binary(Op::Less, b, a) } else { build.binary(Op::Less, a, b) }
        };
        let fails = build.not(holds);
        let truths = if negates { [fails, holds] } else { [holds, fails] };
        let combined = |truth| match args.get(2) {
            None => Some(truth),
            Some(&other) if at.has("and") => Some(build.both(truth, other)),
            Some(&other) => at.has("or").then(|| build.either(truth, other)),
        };
        truths.into_iter().map(combined).collect()
    }

    /// Compilers divide 64-bit values in 32 bits if the upper halves are zero. Both ways give
    /// the same, so the long way is always taken.
    pub(super) fn without_division_shortcut(&self, block: usize, is_taken: Id) -> Id {
        let (graph, flat) = (&self.build.graph, self.flat);
        let is_negated = graph[is_taken].op == Op::Not;
        let test = if is_negated { graph[is_taken].args[0] } else { is_taken };
        let (Op::IsZero, Some(taken), Some((_, other))) =
            (graph[test].op, flat.blocks[block].taken, flat.blocks[block].condition)
        else {
            return is_taken;
        };
        let upper = &graph[graph.unread(graph[test].args[0])];
        let has = |op, constant| upper.op == op && graph.constant(upper.args[1]) == Some(constant);
        let divides = |mut block: usize, bits: &str| {
            for _ in 0..3 {
                match (&flat.blocks[block], flat.blocks[block].taken) {
                    (own, Some(next)) if own.instructions.is_empty() => block = next,
                    _ => break,
                }
            }
            let mut instructions =
                flat.instructions[flat.blocks[block].instructions.clone()].iter();
            instructions
                .any(|own| matches!(own.opcode(), "div" | "rem") && own.head.ends_with(bits))
        };
        let (short, long) = if is_negated { (other, taken) } else { (taken, other) };
        match (has(Op::And, -1 << 32) || has(Op::Floor, 1 << 32))
            && divides(short, "u32")
            && divides(long, "64")
        {
            true if is_negated => TRUE,
            true => FALSE,
            false => is_taken,
        }
    }
}
