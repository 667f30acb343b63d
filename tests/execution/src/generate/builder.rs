//! Appends statements to a kernel.

use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::memory::{Buffer, Effect};
use crate::source::expression::{Expr, Node, Type};
use crate::source::{Array, Element, Exchange, Extent, Kernel, Loop, Parameter, Statement};

/// The most threads in a block that cooperates, and so the length of a shared array.
pub(super) const MOST_THREADS: usize = 128;

pub(super) struct Builder {
    pub kernel: Kernel,
    pub rng: Rng,
    /// The type that this kernel's author would write for an index.
    pub habit: Type,
}

impl Builder {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let kernel = Kernel {
            seed,
            name: format!("k{seed}"),
            parameters: Vec::new(),
            takes_struct: rng.u8(..6) == 0,
            restricts: rng.bool(),
            variables: Vec::new(),
            arrays: Vec::new(),
            body: Vec::new(),
            extents: [(); 3].map(|()| Extent { blocks: vec![1], work: None, loops: false }),
            cooperates: false,
            reads_keys: false,
            strides: false,
            idioms: Vec::new(),
        };
        use Type::*;
        let habit = [Int, Int, Int, Unsigned, Unsigned, Long, Size][rng.usize(..7)];
        Self { kernel, rng, habit }
    }

    pub(super) fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// One of some idioms, which the tally will know the kernel by.
    pub(super) fn idiom(&mut self, choices: &[&'static str]) -> &'static str {
        let idiom = self.pick(choices);
        if !self.kernel.idioms.contains(&idiom) {
            self.kernel.idioms.push(idiom);
        }
        idiom
    }

    /// Mostly the habit.
    pub(super) fn kind(&mut self) -> Type {
        use Type::*;
        if self.one_in(5) { self.pick(&[Int, Unsigned, Long, Size]) } else { self.habit }
    }

    /// A parameter that can be as large as its type.
    pub(super) fn size(&mut self, small: RangeInclusive<i128>) -> Expr {
        self.bounded(small, 1 << 36)
    }

    pub(super) fn bounded(&mut self, small: RangeInclusive<i128>, most: i128) -> Expr {
        let kind = if self.one_in(6) { Type::Int } else { self.kind() };
        self.parameter(kind, small, most)
    }

    pub(super) fn parameter(
        &mut self,
        kind: Type,
        small: RangeInclusive<i128>,
        most: i128,
    ) -> Expr {
        let most = most.min(kind.range().end - 1);
        self.kernel.parameters.push(Parameter { kind, small, most });
        Expr::new(Node::Parameter(self.kernel.parameters.len() - 1), kind)
    }

    pub(super) fn push(&mut self, statement: Statement) {
        self.kernel.body.push(statement);
    }

    fn variable(&mut self, kind: Type) -> (usize, Expr) {
        self.kernel.variables.push(kind);
        let number = self.kernel.variables.len() - 1;
        (number, Expr::new(Node::Variable(number), kind))
    }

    pub(super) fn declare(&mut self, kind: Type, value: impl Into<Expr>) -> Expr {
        let (number, variable) = self.variable(kind);
        self.push(Statement::Declare(number, value.into().to(kind)));
        variable
    }

    /// A variable that mostly has the value's own type.
    pub(super) fn name(&mut self, value: Expr) -> Expr {
        let kind =
            if self.one_in(4) || value.kind == Type::Word { self.kind() } else { value.kind };
        self.declare(kind, value)
    }

    pub(super) fn assign(&mut self, variable: Expr, value: Expr) {
        let Node::Variable(number) = *variable.node else { panic!("not a variable") };
        self.push(Statement::Assign(number, value.to(variable.kind)));
    }

    pub(super) fn write(&mut self, element: Element, effect: Effect, value: impl Into<Expr>) {
        self.push(Statement::Write(element, effect, value.into().to(Type::Word)));
    }

    pub(super) fn store(&mut self, element: Element, value: impl Into<Expr>) {
        self.write(element, Effect::Store, value);
    }

    pub(super) fn key(&mut self, index: Expr) -> Expr {
        self.kernel.reads_keys = true;
        Buffer::Keys.at(index).load()
    }

    pub(super) fn nested(&mut self, body: impl FnOnce(&mut Self)) -> Vec<Statement> {
        let outer = std::mem::take(&mut self.kernel.body);
        body(self);
        std::mem::replace(&mut self.kernel.body, outer)
    }

    pub(super) fn when(&mut self, condition: Expr, body: impl FnOnce(&mut Self)) {
        let body = self.nested(body);
        self.push(Statement::If(condition, body));
    }

    pub(super) fn leave_if(&mut self, condition: Expr, how: Statement) {
        self.push(Statement::If(condition, vec![how]));
    }

    /// A loop from `start`. `head` gives its condition and the variable's next value.
    pub(super) fn repeat(
        &mut self,
        start: Expr,
        head: impl FnOnce(Expr) -> (Expr, Expr),
        body: impl FnOnce(&mut Self, Expr),
    ) {
        let (variable, counter) = self.variable(start.kind);
        let (condition, next) = head(counter);
        let pragma = self.pick(&["", "", "", "unroll", "unroll 1", "unroll 2", "unroll 4"]);
        let (next, body) = (next.to(start.kind), self.nested(|builder| body(builder, counter)));
        self.push(Statement::For(Loop { variable, start, condition, next, pragma, body }));
    }

    /// A loop from 0 up to `end`.
    pub(super) fn count(&mut self, end: Expr, body: impl FnOnce(&mut Self, Expr)) {
        let kind = if self.rng.bool() { Type::Int } else { self.kind() };
        self.repeat(Expr::from(0).to(kind), |at| (at.lt(end), at + 1), body);
    }

    pub(super) fn array(&mut self, kind: Type, len: usize, is_shared: bool) -> usize {
        self.kernel.cooperates |= is_shared;
        self.kernel.arrays.push(Array { kind, len, is_shared });
        self.kernel.arrays.len() - 1
    }

    pub(super) fn put(&mut self, array: usize, index: impl Into<Expr>, value: Expr) {
        self.push(Statement::Put(array, index.into(), value.to(self.kernel.arrays[array].kind)));
    }

    pub(super) fn item(&self, array: usize, index: impl Into<Expr>) -> Expr {
        Expr::new(Node::Item(array, index.into()), self.kernel.arrays[array].kind)
    }

    pub(super) fn shuffle(&mut self, value: Expr, how: Exchange, by: impl Into<Expr>) -> Expr {
        self.kernel.cooperates = true;
        let (into, variable) = self.variable(value.kind);
        self.push(Statement::Shuffle { into, value, how, by: by.into().to(Type::Int) });
        variable
    }

    /// Lets the block have the usual sizes on its one axis.
    pub(super) fn line_of_threads(&mut self, axis: usize, cooperates: bool) {
        self.kernel.extents[axis].blocks = match axis {
            _ if cooperates => vec![32, 64, 64, MOST_THREADS as u64],
            2 => vec![32, 48, 64],
            _ => vec![32, 48, 64, 96, 128, 256, 256, 1000, 1024],
        };
    }
}
