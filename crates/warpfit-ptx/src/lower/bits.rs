//! Shifts, masks and other ways to pick bits, some of which hide an overflow.

use smallvec::smallvec;

use super::{Lowering, Values};
use crate::flat::Term;
use crate::graph::{Id, Int, Misfit, Op, ZERO};

impl Lowering<'_> {
    pub(super) fn shift_right(&mut self, value: Id, amount: Id, int: Int) -> Id {
        let power = self.build.pow2(amount);
        let graph = &self.build.graph;
        let is_top = |power: Id| graph.constant(power) == Some(int.count() / 2);
        // Signed division takes the sign bit, or spreads it and shifts that.
        let takes_sign =
            is_top(power) || graph[value].op == Op::Floor && is_top(graph[value].args[1]);
        let misfit = if takes_sign { Misfit::WrapsUnlessNegative } else { Misfit::Wraps };
        let reduces = graph.constant(power).is_none_or(|power| power >= 1 << 8);
        let value = self.build.read(value, int, misfit, reduces);
        self.build.binary(Op::Floor, value, power)
    }

    /// A mask that keeps many low bits is a conversion to a narrower type in disguise.
    pub(super) fn mask(&mut self, value: Id, mask: i128) -> Id {
        let bits = (128 - mask.leading_zeros()) as u8;
        let is_short = mask > 0 && mask >> mask.trailing_zeros() == 0xffff && bits < 20;
        if !is_short && (mask < 0 || !(25..64).contains(&bits) || mask.count_ones() < 20) {
            return self.build.with(Op::And, value, mask);
        }
        let is_conversion = bits == 32 || mask.count_ones() == 32;
        let misfit = if is_conversion { Misfit::Wraps } else { Misfit::Doubtful };
        let value = self.build.read(value, Int::unsigned(bits), misfit, !is_conversion);
        self.build.with(Op::And, value, mask | -1 << bits)
    }

    /// Compilers write `x << 8 | y` as a permutation of bytes, so one of indices is followed.
    pub(super) fn permute(&mut self, sources: [Id; 2], selector: Id) -> Option<Id> {
        let graph = &self.build.graph;
        let is_index =
            |&own: &Id| !graph[graph.unread(own)].op.is_data() && graph.constant(own).is_none();
        let selector = graph.constant(selector).filter(|own| own & 0x8888 == 0)?;
        sources.iter().find(|own| is_index(own))?;
        let (bytes, mut sum, mut place) =
            ([0, 4, 8, 12].map(|at| (selector >> at & 7) as usize), ZERO, 0);
        for run in bytes.chunk_by(|a, b| a + 1 == *b && *b != 4) {
            let mut part = sources[run[0] / 4];
            if run[0] % 4 != 0 {
                let amount = self.build.constant(8 * (run[0] % 4) as i128);
                part = self.shift_right(part, amount, Int::unsigned(32));
            }
            // What a shift pushes out of the top byte is an overflow, and not masked.
            if place + run.len() < 4 {
                part = self.build.with(Op::And, part, (1 << (8 * run.len())) - 1);
            }
            let part = self.build.with(Op::Mul, part, 1 << (8 * place));
            (sum, place) = (self.build.binary(Op::Add, sum, part), place + run.len());
        }
        Some(sum)
    }

    /// The start and the length of a constant bit field that lies within its register.
    pub(super) fn field(&self, int: Int, start: Id, length: Id) -> Option<(u8, u8)> {
        let [start, length] =
            [start, length].map(|id| u8::try_from(self.build.graph.constant(id)?).ok());
        start.zip(length).filter(|&(start, length)| start.saturating_add(length) <= int.bits)
    }

    /// Splits a 64-bit value into its halves, or joins them.
    pub(super) fn halves(&mut self, results: &[Term], sources: &[Term]) -> Option<Values> {
        match (results, sources) {
            ([_, _], &[whole]) => {
                let (whole, amount) = (self.value(whole, 64), self.build.constant(32));
                Some(smallvec![whole, self.shift_right(whole, amount, Int::signed(64))])
            }
            ([_], &[low, high]) => {
                let [low, high] = [low, high].map(|half| self.value(half, 32));
                let low = self.build.read(low, Int::unsigned(32), Misfit::Doubtful, false);
                let high = self.build.with(Op::Mul, high, 1 << 32);
                Some(smallvec![self.build.binary(Op::Or, high, low)])
            }
            _ => None,
        }
    }
}
