//! A generated kernel as a tree, which is printed as CUDA and evaluated in exact integers.

pub(crate) mod exact;
pub(crate) mod expression;
mod print;

use std::ops::RangeInclusive;

use crate::memory::{Buffer, Effect};
use expression::{Expr, Type};
pub use print::module;

/// A word of a buffer. Each term is added to the pointer by itself.
#[derive(Clone)]
pub(crate) struct Element(pub Buffer, pub Vec<Expr>);

#[derive(Clone, Copy)]
pub(crate) enum Exchange {
    Down,
    Xor,
    From,
}

pub(crate) enum Statement {
    Declare(usize, Expr),
    Assign(usize, Expr),
    Write(Element, Effect, Expr),
    /// `((uint4*)out)[i] = ((const uint4*)in)[i]`
    CopyFour(Expr),
    /// An array, an index and a value.
    Put(usize, Expr, Expr),
    /// Declares a variable with another lane's `value`.
    Shuffle {
        into: usize,
        value: Expr,
        how: Exchange,
        by: Expr,
    },
    If(Expr, Vec<Statement>),
    For(Loop),
    /// Statements in a function of their own, which is not inlined.
    Outlined(Vec<Statement>),
    Barrier,
    Break,
    Continue,
    Return,
}

pub(crate) struct Loop {
    pub variable: usize,
    pub start: Expr,
    pub condition: Expr,
    pub next: Expr,
    pub pragma: &'static str,
    pub body: Vec<Statement>,
}

pub(crate) struct Array {
    pub kind: Type,
    pub len: usize,
    pub is_shared: bool,
}

pub(crate) struct Parameter {
    pub kind: Type,
    /// For launches that are run whole.
    pub small: RangeInclusive<i128>,
    /// The largest value, which is low if the parameter counts a thread's iterations.
    pub most: i128,
}

/// How a host would launch one axis.
#[derive(Clone)]
pub(crate) struct Extent {
    /// The sizes that the block may have. Small launches take one of the first three.
    pub blocks: Vec<u64>,
    /// The work, and how much of it one block does at a time.
    pub work: Option<(Expr, Expr)>,
    /// Whether a loop is meant to make up for a smaller grid.
    pub loops: bool,
}

/// A generated kernel. It takes each [`Buffer`], and then its integers.
pub struct Kernel {
    /// What [`kernel`](crate::kernel) made it from.
    pub seed: u64,
    /// Its symbol.
    pub name: String,
    pub(crate) parameters: Vec<Parameter>,
    /// Whether the integers are the fields of one struct.
    pub(crate) takes_struct: bool,
    pub(crate) restricts: bool,
    pub(crate) variables: Vec<Type>,
    pub(crate) arrays: Vec<Array>,
    pub(crate) body: Vec<Statement>,
    pub(crate) extents: [Extent; 3],
    /// Whether a thread can only run with the rest of its block.
    pub(crate) cooperates: bool,
    pub(crate) reads_keys: bool,
    /// Whether the axis that loops was written to give one result under every cap.
    pub(crate) strides: bool,
    pub(crate) idioms: Vec<&'static str>,
}
