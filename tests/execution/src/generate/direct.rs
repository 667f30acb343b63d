//! Kernels that need a block for each piece of their work.

use super::builder::Builder;
use crate::memory::Buffer;
use crate::source::expression::Special::{BlockDim, BlockIdx, GridDim, ThreadIdx};
use crate::source::expression::{Expr, Type};
use crate::source::{Element, Statement};

impl Builder {
    /// A thread for each item.
    pub(super) fn elementwise(&mut self) {
        let shape = self.idiom(&[
            "flat",
            "flat",
            "flat",
            "flat",
            "constant block",
            "folded grid",
            "passed on",
            "no guard",
            "guarded block",
            "vector",
        ]);
        let axis = if shape == "flat" { self.pick(&[0, 0, 0, 0, 0, 1, 2]) } else { 0 };
        let (end, thread) = (self.size(130..=260), ThreadIdx.on(0));
        self.line_of_threads(axis, shape == "passed on");
        self.kernel.extents[axis].work = Some((end, BlockDim.on(axis)));
        let index = match shape {
            "constant block" => {
                self.kernel.extents[0].blocks = vec![64];
                let block = BlockIdx.on(0).to(self.kind());
                let index = self.pick(&[block * 64 + thread, block << 6 | thread.to(block.kind)]);
                self.name(index)
            }
            "folded grid" => {
                self.kernel.extents[0].work = Some((end, BlockDim.on(0) * 3));
                self.kernel.extents[1].work = Some((3.into(), 1.into()));
                let block = self.product(BlockIdx.on(1), GridDim.on(0)) + BlockIdx.on(0);
                let index = self.product(block, BlockDim.on(0)) + thread;
                self.name(index)
            }
            "guarded block" => {
                let first = self.product(BlockIdx.on(0), BlockDim.on(0));
                let first = self.name(first);
                self.leave_if(first.ge(end), Statement::Return);
                let left = self.name((end - first).min(BlockDim.on(0)));
                return self.guard(thread, left, |builder| {
                    let index = builder.name(first + thread);
                    builder.access(index, end);
                });
            }
            _ => self.global_index(axis),
        };
        let index = if shape == "passed on" { self.passed_on(index) } else { index };
        match shape {
            "no guard" => self.access(index, end),
            "vector" => {
                self.kernel.extents[0].work = Some((end, BlockDim.on(0) * 4));
                self.kernel.parameters[0].small = 600..=900;
                let (last, end) = self.pick(&[(index, end / 4), (index * 4 + 3, end)]);
                self.guard(last, end, |builder| builder.push(Statement::CopyFour(index)));
            }
            _ => self.guard(index, end, |builder| builder.access(index, end)),
        }
    }

    /// Two or three axes.
    pub(super) fn volume(&mut self) {
        let mut places = Vec::new();
        for axis in 0..self.rng.usize(2..=3) {
            let end = self.size([9..=17, 4..=7, 3..=4][axis].clone());
            let blocks = [[4, 8, 8, 32], [2, 3, 1, 8], [1, 2, 1, 4]][axis];
            self.kernel.extents[axis].blocks = blocks.into();
            self.kernel.extents[axis].work = Some((end, BlockDim.on(axis)));
            places.push((self.global_index(axis), end));
        }
        if self.one_in(4) {
            places.reverse();
        }
        let inside = places.iter().map(|&(at, end)| at.lt(end)).reduce(Expr::and).expect("an axis");
        let when =
            self.idiom(&["guard, then product", "product, then guard", "guard on the product"]);
        if when == "guard, then product" {
            places.iter().for_each(|&(at, end)| self.leave_if(at.ge(end), Statement::Return));
        }
        let (mut index, mut total) = places.pop().expect("an axis");
        for (at, end) in places.into_iter().rev() {
            (index, total) = (self.product(index, end) + at, self.product(total, end));
        }
        let index = self.name(index);
        let copy = |builder: &mut Self| match builder.one_in(3) {
            true => builder.access(index, total),
            false => builder.store(Buffer::Out.at(index), Buffer::In.at(index).load()),
        };
        match when {
            "product, then guard" => self.when(inside, copy),
            "guard on the product" => self.when(index.lt(total), copy),
            _ => copy(self),
        }
    }

    /// A block or a warp for each row.
    pub(super) fn rows(&mut self) {
        let (rows, columns) = (self.size(3..=6), self.bounded(20..=150, 3000));
        let pitch = if self.one_in(3) { columns } else { self.size(150..=160) };
        let shape = self.idiom(&["block a row", "block a row", "warp a row", "row sum"]);
        self.line_of_threads(0, shape != "block a row");
        let (row, first, step) = if shape == "warp a row" {
            self.kernel.extents[0].work = Some((rows, BlockDim.on(0) / 32));
            (self.global_index(0) / 32, ThreadIdx.on(0) % 32, 32.into())
        } else {
            let axis = self.pick(&[0, 0, 0, 1, 2]);
            self.kernel.extents[axis].work = Some((rows, 1.into()));
            (BlockIdx.on(axis), ThreadIdx.on(0), BlockDim.on(0))
        };
        let (kind, counter) = (self.kind(), self.kind());
        let row = self.declare(kind, row);
        if self.rng.bool() {
            self.leave_if(row.ge(rows), Statement::Return);
        }
        let (base, moves_pointer) = (self.product(row, pitch), self.rng.bool());
        let base = if self.rng.bool() { self.name(base) } else { base };
        let at = |buffer, column| match moves_pointer {
            true => Element(buffer, vec![base, column]),
            false => buffer.at(base + column),
        };
        let head = |column: Expr| (column.lt(columns), column + step);
        let sum = self.declare(Type::Word, 0);
        if shape == "row sum" {
            self.repeat(first.to(counter), head, |builder, column| {
                builder.assign(sum, sum + at(Buffer::In, column).load());
            });
            let by_shuffles = self.rng.bool();
            self.reduce(sum, by_shuffles);
        }
        self.repeat(first.to(counter), head, |builder, column| {
            builder.store(at(Buffer::Out, column), at(Buffer::In, column).load() + sum);
        });
    }

    /// A loop in each thread.
    pub(super) fn chunks(&mut self) {
        let end = self.size(400..=700);
        let each =
            if self.rng.bool() { self.bounded(2..=5, 24) } else { self.pick(&[2, 4, 5]).into() };
        self.line_of_threads(0, false);
        self.kernel.extents[0].work = Some((end, BlockDim.on(0) * each));
        let thread = self.global_index(0);
        let first = self.product(thread, each);
        let first = self.name(first);
        let copy = |builder: &mut Self, index: Expr| {
            builder.store(Buffer::Out.at(index), Buffer::In.at(index).load());
        };
        let copy_inside = |builder: &mut Self, index: Expr| {
            let index = builder.name(index);
            builder.when(index.lt(end), |builder| copy(builder, index));
        };
        match self.idiom(&[
            "chunk",
            "chunk to a minimum",
            "chunk with a break",
            "interleaved",
            "descending",
            "halving",
            "doubling",
            "nested",
            "running offset",
            "until equal",
        ]) {
            "chunk" => self.count(each, |builder, at| {
                let index = builder.name(first + at);
                builder.guard(index, end, |builder| builder.access(index, end));
            }),
            "chunk to a minimum" => {
                let last = self.name((first + each).min(end));
                self.repeat(first, |at| (at.lt(last), at + 1), copy);
            }
            "chunk with a break" => self.count(each, |builder, at| {
                builder.leave_if((first + at).ge(end), Statement::Break);
                copy(builder, first + at);
            }),
            "interleaved" => {
                let tile = self.product(BlockIdx.on(0), BlockDim.on(0) * each);
                let tile = self.name(tile + ThreadIdx.on(0));
                self.count(each, |builder, at| copy_inside(builder, tile + at * BlockDim.on(0)));
            }
            "descending" if self.rng.bool() => {
                let last = (each - 1).to(self.pick(&[Type::Int, Type::Long]));
                self.repeat(last, |at| (at.ge(0), at - 1), |it, at| copy_inside(it, first + at));
            }
            "descending" => {
                let last = self.name((first + each).min(end));
                self.repeat(last, |at| (first.lt(at), at - 1), |it, at| copy(it, at - 1));
            }
            idiom @ ("halving" | "doubling") => {
                let span = self.size(2..=40);
                let body = |builder: &mut Self, step| copy_inside(builder, first + step);
                let one = Expr::from(1).to(self.kind());
                match idiom {
                    "halving" => self.repeat(span, |step| (step.ge(1), step / 2), body),
                    _ => self.repeat(one, |step| (step.lt(span), step * 2), body),
                }
            }
            "nested" => {
                let (planes, pitch) = (self.bounded(1..=3, 6), self.size(700..=800));
                self.count(planes, |builder, plane| {
                    let base = builder.product(plane, pitch);
                    builder.count(each, |builder, at| {
                        builder.when((first + at).lt(end), |it| copy(it, base + first + at));
                    });
                });
            }
            "running offset" => self.guard(first, end, |builder| {
                let (pitch, kind) = (builder.size(700..=800), builder.kind());
                let (offset, sum) = (builder.declare(kind, first), builder.declare(Type::Word, 0));
                builder.count(each, |builder, _| {
                    builder.assign(sum, sum + Buffer::In.at(offset).load());
                    builder.assign(offset, offset + pitch);
                });
                builder.store(Buffer::Out.at(thread), sum);
            }),
            _ => self.guard(first, end, |builder| {
                let last = builder.declare(first.kind, first + each);
                builder.repeat(first, |at| (at.ne(last), at + 1), copy);
            }),
        }
    }
}
