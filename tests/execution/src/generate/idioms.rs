//! The pieces that kernels of every shape are made of.

use super::builder::{Builder, MOST_THREADS};
use crate::memory::{Buffer, Effect};
use crate::source::expression::Special::{BlockDim, BlockIdx, ThreadIdx};
use crate::source::expression::{Expr, Node, Type};
use crate::source::{Exchange, Statement};

impl Builder {
    fn outlined(&mut self, value: Expr) -> Expr {
        let attribute = match self.one_in(7) {
            true => self.idiom(&["__noinline__", "__forceinline__"]),
            false => return value,
        };
        Expr::new(Node::Outlined(attribute, value), value.kind)
    }

    /// `a × b`, with a cast in time, too late, or not at all.
    pub(super) fn product(&mut self, a: Expr, b: impl Into<Expr>) -> Expr {
        let (b, kind) = (b.into(), self.kind());
        let wide = self.pick(&[Type::Long, Type::Size]);
        let product = match self.rng.u8(..10) {
            0..=2 => a * b,
            3..=5 => a.to(kind) * b,
            6 => a.to(kind) * b.to(kind),
            7 => (a * b).to(wide),
            8 => a * b.to(wide),
            _ => (a * b).to(kind),
        };
        self.outlined(product)
    }

    /// The thread's place in the grid, along one axis.
    pub(super) fn global_index(&mut self, axis: usize) -> Expr {
        let first = self.product(BlockIdx.on(axis), BlockDim.on(axis));
        let thread = ThreadIdx.on(axis);
        let index = first + if self.one_in(3) { thread.to(first.kind) } else { thread };
        let (index, kind) = (self.outlined(index), self.kind());
        self.declare(kind, index)
    }

    /// Runs `body` for an index below `end`. It may return from the kernel.
    pub(super) fn guard(&mut self, index: Expr, end: Expr, body: impl FnOnce(&mut Self)) {
        let unsigned = if index.kind.bytes() == 8 { Type::Size } else { Type::Unsigned };
        let choices = ["if", "if", "return", "return", "at most", "range check", "remaining"];
        let condition = match self.idiom(&choices) {
            "return" => {
                self.leave_if(index.ge(end), Statement::Return);
                return body(self);
            }
            "at most" => index.le(end - 1),
            "range check" if self.rng.bool() => index.to(unsigned).lt(end.to(unsigned)),
            "range check" => index.ge(0).and(index.lt(end)),
            "remaining" if index.kind.max(end.kind).range().start < 0 => (end - index).ge(1),
            _ => index.lt(end),
        };
        self.when(condition, body);
    }

    /// Another thread's index, by way of shared memory or a shuffle.
    pub(super) fn passed_on(&mut self, index: Expr) -> Expr {
        let thread = ThreadIdx.on(0);
        match self.idiom(&["shared index", "shared base", "shuffled index", "broadcast index"]) {
            "shuffled index" => {
                let (how, by) = (self.pick(&[Exchange::Xor, Exchange::Down]), self.pick(&[1, 16]));
                self.shuffle(index, how, by)
            }
            "broadcast index" => {
                let first = self.shuffle(index, Exchange::From, 0);
                self.name(first + (thread % 32).to(first.kind))
            }
            idiom => {
                let kind = self.kind();
                let array = self.array(kind, MOST_THREADS, true);
                let other = if idiom == "shared base" {
                    self.when(thread.eq(0), |builder| builder.put(array, 0, index));
                    self.item(array, 0) + thread.to(kind)
                } else {
                    self.put(array, thread, index);
                    self.item(array, BlockDim.on(0) - 1 - thread)
                };
                self.push(Statement::Barrier);
                self.name(other)
            }
        }
    }

    /// A mix that wraps on purpose.
    fn hash(&mut self, index: Expr) -> Expr {
        let seed = index.to(Type::Word);
        match self.rng.u8(..4) {
            0 => seed * Expr::word(2_654_435_761),
            1 => seed * Expr::word(1_664_525) + Expr::word(1_013_904_223),
            2 => (seed ^ Expr::word(2_166_136_261)) * Expr::word(16_777_619),
            _ => {
                let first = self.declare(Type::Word, seed * Expr::word(0x85eb_ca6b));
                let second =
                    self.declare(Type::Word, (first ^ first >> 13) * Expr::word(0xc2b2_ae35));
                second ^ second >> 16
            }
        }
    }

    /// Another index, made from one that is meant to be below `end`.
    pub(super) fn derived(&mut self, index: Expr, end: Expr) -> Expr {
        let constant = self.pick(&[2, 3, 4, 7, 10, 64, 768, 1000, 4096, 50_257]);
        let bits = self.rng.i32(1..8);
        let value = match self.idiom(&[
            "times a constant",
            "times an argument",
            "times an argument",
            "offset",
            "transposed",
            "split by a constant",
            "shift and mask",
            "reversed",
            "clamped",
            "ternary",
            "periodic",
            "local array",
            "gather",
            "gathered row",
            "hashed index",
            "triangle",
        ]) {
            "times a constant" => self.product(index, constant) + self.rng.i32(0..constant),
            "times an argument" => {
                let pitch = self.size(1..=9);
                self.product(index, pitch)
            }
            "offset" if self.rng.bool() => index + self.parameter(Type::Int, -9..=9, 1 << 31),
            "offset" => index + self.size(0..=9),
            "transposed" => {
                let (columns, pitch) = (self.size(2..=9), self.size(40..=70));
                let row = self.name(index / columns);
                let column = if self.rng.bool() { index % columns } else { index - row * columns };
                let column = self.name(column);
                let (major, minor) = self.pick(&[(row, column), (column, row)]);
                self.product(major, pitch) + minor
            }
            "split by a constant" => {
                let pitch = self.size(1..=9);
                self.product(index / constant, pitch) + index % constant
            }
            "shift and mask" => {
                let (high, low) =
                    (index >> bits << (bits + self.rng.i32(1..4)), index & ((1 << bits) - 1));
                if self.rng.bool() { high | low } else { high + low }
            }
            "reversed" => end - 1 - index,
            "clamped" if self.rng.bool() => (index + constant).min(end - 1),
            "clamped" => (index - bits).max(0),
            "ternary" if self.rng.bool() => index.ge(bits).select(index - bits, index + end - bits),
            "ternary" => (index & 1).ne(0).select(self.product(index, constant), index / 2),
            "periodic" => (index + self.pick(&[end - 1, constant.into()])) % end,
            "local array" => {
                let kind = self.kind();
                let array = self.array(kind, 4, false);
                self.count(4.into(), |builder, at| builder.put(array, at, index + at * end));
                self.name(self.item(array, ThreadIdx.on(0) & 3))
            }
            "gather" => self.key(index),
            "gathered row" => {
                let (row, pitch) = (self.key(index), self.size(1..=9));
                self.product(row, pitch) + (index & 7)
            }
            "hashed index" => {
                let (hash, buckets) =
                    (self.hash(index), self.parameter(Type::Unsigned, 5..=99, 1 << 20));
                self.pick(&[hash >> 20, hash % buckets, hash >> 8 & 1023])
            }
            _ => self.product(index, index + 1) / 2,
        };
        let value = self.outlined(value);
        self.name(value)
    }

    /// Loads and writes for the item `index`.
    pub(super) fn access(&mut self, index: Expr, end: Expr) {
        let mut other = index;
        for _ in 0..self.pick(&[0, 0, 1, 1, 1, 2]) {
            other = self.derived(other, end);
        }
        let (to, from) = self.pick(&[(index, other), (index, other), (other, index)]);
        let (out, value) = (Buffer::Out.at(to), Buffer::In.at(from).load());
        match self.idiom(&[
            "copy",
            "copy",
            "copy",
            "atomic",
            "stored hash",
            "stored product",
            "branch on data",
            "stencil",
            "second guard",
            "outlined write",
        ]) {
            "atomic" => self.write(out, Effect::Add, value),
            "stored hash" => {
                let hash = self.hash(to);
                self.store(out, value ^ hash);
            }
            "stored product" => self.store(out, value + to.to(Type::Word) * end * 31),
            "branch on data" => {
                let key = self.key(index);
                self.when(key.ge(2), |builder| builder.store(out, value));
            }
            "stencil" => {
                let by = self.pick(&[-2, -1, 1, 5]);
                let next = self.name(from + by);
                let kind = if next.kind.bytes() == 8 { Type::Size } else { Type::Unsigned };
                let inside = next.to(kind).lt(end.to(kind));
                self.store(out, value + inside.select(Buffer::In.at(next).load(), Expr::word(0)));
            }
            "second guard" => {
                let limit = self.size(1 << 20..=1 << 21);
                self.when(other.lt(limit), |builder| builder.store(out, value));
            }
            "outlined write" => {
                let body = self.nested(|builder| builder.store(out, value));
                self.push(Statement::Outlined(body));
            }
            _ => self.store(out, value),
        }
    }

    /// Sums a variable over the warp or the block, and returns who then has the sum.
    pub(super) fn reduce(&mut self, sum: Expr, by_shuffles: bool) -> Expr {
        let thread = ThreadIdx.on(0);
        let halving = |step: Expr| (step.ge(1), step >> 1);
        if by_shuffles {
            let how = self.pick(&[Exchange::Down, Exchange::Xor]);
            self.repeat(16.into(), halving, |builder, step| {
                let other = builder.shuffle(sum, how, step);
                builder.assign(sum, sum + other);
            });
            return (thread % 32).eq(0);
        }
        let array = self.array(Type::Word, MOST_THREADS, true);
        self.put(array, thread, sum);
        self.push(Statement::Barrier);
        self.repeat(BlockDim.on(0) / 2, halving, |builder, step| {
            let both = builder.item(array, thread) + builder.item(array, thread + step);
            builder.when(thread.lt(step), |builder| builder.put(array, thread, both));
            builder.push(Statement::Barrier);
        });
        self.assign(sum, self.item(array, 0));
        thread.eq(0)
    }
}
