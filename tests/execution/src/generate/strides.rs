//! Grid-stride loops, and loops that only look like one.

use super::builder::{Builder, MOST_THREADS};
use super::sums::FLAWS_OF_A_SUM;
use crate::memory::Buffer::{Aux, In, Out};
use crate::memory::Effect;
use crate::source::Statement;
use crate::source::expression::Special::{BlockDim, BlockIdx, GridDim, ThreadIdx};
use crate::source::expression::{Expr, Type};

const FLAWS_OF_ANY_LOOP: [&str; 30] = [
    "double step",
    "step plus one",
    "step without the grid",
    "step without the block",
    "step of another axis",
    "step for one block size",
    "start without the block",
    "bound by the grid",
    "write outside",
    "count of blocks",
    "first items only",
    "early blocks only",
    "leaks blockIdx",
    "leaks gridDim",
    "leaks the round",
    "leaks the start",
    "branch on blockIdx",
    "carried in a register",
    "carried in shared memory",
    "carried in a local array",
    "break on data",
    "return on data",
    "bounded rounds",
    "skips on data",
    "break on the index",
    "bounded below",
    "start past the grid",
    "pitch of the grid",
    "pairs without a tail",
    "leaks the last index",
];

/// One loop over the work.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    pub axis: usize,
    unit: &'static str,
    pub flaw: &'static str,
    cooperates: bool,
    start: Expr,
    step: Expr,
    end: Expr,
    /// For a unit that is a row.
    columns: Option<Expr>,
}

impl Builder {
    pub(super) fn stride(&mut self, is_flawed: bool) {
        let sums = self.one_in(3);
        let flaw = match is_flawed {
            true if sums && !self.one_in(4) => self.idiom(&FLAWS_OF_A_SUM),
            true => self.idiom(&FLAWS_OF_ANY_LOOP),
            false => "",
        };
        self.kernel.strides = !is_flawed;
        let finish = if sums {
            self.idiom(&["sum by atomics", "sum by shuffles", "sum in a tree"])
        } else {
            ""
        };
        let cooperates = sums && finish != "sum by atomics" || flaw == "carried in shared memory";
        let walk = self.walk(flaw, cooperates);
        let (block, thread) = (BlockIdx.on(walk.axis), ThreadIdx.on(0));
        match flaw {
            "write outside" => self.store(Aux.at(walk.start + 1), 7),
            "count of blocks" => self.when(thread.eq(0), |it| it.write(Aux.at(1), Effect::Add, 1)),
            "first items only" => {
                let few = self.size(300..=600);
                self.when(walk.start.lt(few), |builder| builder.store(Aux.at(walk.start + 1), 7));
            }
            "early blocks only" => self.leave_if(block.ge(2), Statement::Return),
            _ if self.one_in(12) => {
                self.idiom(&["write by the first block"]);
                self.when(block.eq(0).and(thread.eq(0)), |it| it.store(Aux.at(1), walk.end));
            }
            _ => {}
        }
        if sums {
            return self.sum(walk, finish);
        }
        match self.idiom(&[
            "map",
            "map",
            "in place",
            "in place",
            "histogram",
            "two loops",
            "mapped",
            "two axes",
        ]) {
            "in place" => {
                self.each(walk, |it, at, value| it.store(Out.at(at), Out.at(at).load() + value))
            }
            "histogram" => self.each(walk, |builder, at, value| {
                let bin = builder.key(at) & 15;
                builder.write(Out.at(bin), Effect::Add, value);
            }),
            "two loops" => {
                self.each(Walk { flaw: "", ..walk }, |it, at, value| it.store(Out.at(at), value));
                self.each(walk, |it, at, value| it.write(Aux.at(at + 2), Effect::Add, value));
            }
            "two axes" if !walk.cooperates => {
                let (axis, planes) = ((walk.axis + 1) % 3, self.size(2..=4));
                if self.kernel.extents[axis].blocks.len() == 1 {
                    self.kernel.extents[axis].work = Some((planes, 1.into()));
                    self.kernel.extents[axis].loops = true;
                }
                let (first, step) = (BlockIdx.on(axis).to(self.kind()), GridDim.on(axis));
                self.repeat(
                    first,
                    |plane| (plane.lt(planes), plane + step),
                    |builder, plane| {
                        let base = builder.product(plane, walk.end);
                        builder.each(walk, |it, at, value| {
                            it.write(Out.at(base + at), Effect::Add, value)
                        });
                    },
                );
            }
            "mapped" => self.each(walk, |builder, at, value| {
                let other = builder.derived(at, walk.end);
                builder.store(Out.at(at), value + In.at(other).load());
            }),
            _ => self.each(walk, |builder, at, value| builder.store(Out.at(at), value)),
        }
    }

    fn walk(&mut self, flaw: &'static str, cooperates: bool) -> Walk {
        let unit = self.idiom(&[
            "by threads",
            "by threads",
            "by threads",
            "by fours",
            "by vectors",
            "by tiles",
            "by blocks",
            "by warps",
        ]);
        let is_on_x = unit == "by warps" || cooperates && unit != "by blocks";
        let axis = if is_on_x { 0 } else { self.pick(&[0, 0, 0, 1, 2]) };
        let is_by_rows = matches!(unit, "by blocks" | "by warps");
        self.line_of_threads(if is_by_rows { 0 } else { axis }, cooperates);
        let end = self.size(match unit {
            _ if is_by_rows => 2..=24,
            "by fours" | "by vectors" => 200..=1400,
            _ => 40..=700,
        });
        let columns = is_by_rows.then(|| self.bounded(10..=70, 300));
        let (block, threads) = (BlockIdx.on(axis), BlockDim.on(axis));
        let grid = GridDim.on(if flaw == "step of another axis" { (axis + 1) % 3 } else { axis });
        let all = self.product(grid, threads);
        let (start, each, step) = match unit {
            "by blocks" => (block, 1.into(), grid),
            "by tiles" => (self.product(block, threads), threads, all),
            "by warps" if self.rng.bool() => (self.global_index(0) / 32, threads / 32, all / 32),
            "by warps" => {
                let warps = threads / 32;
                (
                    self.product(block, warps) + ThreadIdx.on(0) / 32,
                    warps,
                    self.product(grid, warps),
                )
            }
            "by fours" => (self.global_index(axis) * 4, threads * 4, all * 4),
            _ => (self.global_index(axis), threads, all),
        };
        self.kernel.extents[axis].work = Some((end, each));
        self.kernel.extents[axis].loops = true;
        let start = match flaw {
            "start without the block" => block + ThreadIdx.on(axis),
            "start past the grid" => start + grid,
            _ => start,
        };
        let step = match flaw {
            "double step" => step * 2,
            "step plus one" => step + 1,
            "step without the grid" => each,
            "step without the block" => grid,
            "step for one block size" => grid * 64,
            _ => step,
        };
        let kind = self.kind();
        let start = self.declare(kind, start);
        let step = if self.rng.bool() { self.declare(kind, step) } else { step };
        let end = if flaw == "bound by the grid" { end - end % step } else { end };
        Walk { axis, unit, flaw, cooperates, start, step, end, columns }
    }

    /// The loop. `body` gets an item's index, and a value for it.
    pub(super) fn each(&mut self, walk: Walk, body: impl Fn(&mut Self, Expr, Expr)) {
        let Walk { axis, flaw, start, step, end, .. } = walk;
        let (block, thread) = (BlockIdx.on(axis), ThreadIdx.on(0));
        let has_state = ["round", "register", "last index"].iter().any(|it| flaw.contains(it));
        let state = if has_state { self.declare(Type::Word, 0) } else { Expr::word(0) };
        let kept = match flaw {
            "carried in shared memory" => {
                Some((self.array(Type::Word, MOST_THREADS, true), thread))
            }
            "carried in a local array" => Some((self.array(Type::Word, 2, false), thread & 1)),
            _ => None,
        };
        if let Some((array, slot)) = kept {
            self.put(array, slot, Expr::word(0));
        }
        let item = |builder: &mut Self, at: Expr| {
            let loaded = In.at(at).load();
            if let Some((array, slot)) = kept {
                builder.put(array, slot, builder.item(array, slot) + loaded);
                return body(builder, at, builder.item(array, slot));
            }
            let value = match flaw {
                "leaks blockIdx" => loaded + block,
                "leaks gridDim" => loaded + GridDim.on(axis),
                "leaks the start" => loaded + (at - start),
                "branch on blockIdx" => (block & 1).eq(0).select(loaded, loaded * 3),
                "leaks the round" | "carried in a register" => loaded + state,
                _ => loaded,
            };
            body(
                builder,
                if flaw == "pitch of the grid" { at + GridDim.on(axis) } else { at },
                value,
            );
            if flaw == "carried in a register" {
                builder.assign(state, loaded);
            }
        };
        let round = |builder: &mut Self, at: Expr| {
            if flaw.ends_with("on data") || flaw.is_empty() && builder.one_in(8) {
                let is_zero = builder.key(at).eq(0);
                match flaw {
                    "break on data" => builder.leave_if(is_zero, Statement::Break),
                    "return on data" if !walk.cooperates => {
                        builder.leave_if(is_zero, Statement::Return);
                    }
                    "return on data" => builder.leave_if(is_zero, Statement::Break),
                    "skips on data" => builder.when(is_zero, |it| {
                        it.assign(at, at + step);
                        it.push(Statement::Continue);
                    }),
                    _ => builder.leave_if(is_zero, Statement::Continue),
                }
            }
            match flaw {
                "bounded rounds" => builder.leave_if(state.ge(2), Statement::Break),
                "break on the index" => builder.leave_if((at % 7).eq(3), Statement::Break),
                "bounded below" => builder.leave_if(at.lt(2), Statement::Break),
                "leaks the last index" => builder.assign(state, at),
                "pairs without a tail" => builder.items(walk, at + step, &item),
                _ => {}
            }
            builder.items(walk, at, &item);
            if flaw.contains("round") {
                builder.assign(state, state + 1);
            }
        };
        let end = if walk.unit == "by vectors" { end / 4 } else { end };
        let head = |at: Expr| match flaw {
            "pairs without a tail" => ((at + step).lt(end), at + step * 2),
            _ => (at.lt(end), at + step),
        };
        self.repeat(start, head, round);
        if flaw == "leaks the last index" {
            self.write(Aux.at(1), Effect::Add, state);
        }
    }

    /// The items of one round.
    fn items(&mut self, walk: Walk, at: Expr, item: &dyn Fn(&mut Self, Expr)) {
        let inside = |builder: &mut Self, index: Expr| {
            builder.when(index.lt(walk.end), |builder| item(builder, index));
        };
        let thread = ThreadIdx.on(0);
        match (walk.unit, walk.columns) {
            (unit, Some(columns)) => {
                let (first, step) = if unit == "by warps" {
                    (thread % 32, 32.into())
                } else {
                    (thread, BlockDim.on(0))
                };
                let (base, kind) = (self.product(at, columns), self.kind());
                let head = |column: Expr| (column.lt(columns), column + step);
                self.repeat(first.to(kind), head, |builder, column| item(builder, base + column));
            }
            ("by fours", _) => self.count(4.into(), |builder, part| inside(builder, at + part)),
            ("by vectors", _) if walk.flaw.is_empty() && self.kernel.idioms.contains(&"map") => {
                self.push(Statement::CopyFour(at));
            }
            ("by vectors", _) => self.count(4.into(), |builder, part| item(builder, at * 4 + part)),
            ("by tiles", _) => inside(self, at + ThreadIdx.on(walk.axis)),
            _ => item(self, at),
        }
    }
}
