//! Expressions with C's types. Every conversion is a node of its own.

use std::ops;

use super::Element;
use crate::memory::Buffer;

/// In the order of C's usual conversions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Type {
    Int,
    Unsigned,
    Long,
    Size,
    /// An `unsigned` that wraps on purpose: data, or a hash.
    Word,
}

impl Type {
    pub(crate) fn name(self) -> &'static str {
        ["int", "unsigned", "long long", "size_t", "unsigned"][self as usize]
    }

    pub(crate) fn bytes(self) -> usize {
        if matches!(self, Self::Long | Self::Size) { 8 } else { 4 }
    }

    pub(crate) fn range(self) -> ops::Range<i128> {
        let count = 1 << (8 * self.bytes());
        if matches!(self, Self::Int | Self::Long) { -count / 2..count / 2 } else { 0..count }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    Min,
    Max,
    Less,
    AtMost,
    AtLeast,
    Equal,
    Unequal,
}

#[derive(Clone, Copy)]
pub(crate) enum Special {
    ThreadIdx,
    BlockDim,
    BlockIdx,
    GridDim,
}

pub(crate) enum Node {
    Number(i128),
    Variable(usize),
    Parameter(usize),
    Special(Special, usize),
    Cast(Expr),
    Binary(Operator, Expr, Expr),
    Both(Expr, Expr),
    Select(Expr, Expr, Expr),
    Load(Element),
    Item(usize, Expr),
    /// In a function of its own, with that attribute.
    Outlined(&'static str, Expr),
}

/// Nodes are leaked, so that the generator can use a value twice as C does.
#[derive(Clone, Copy)]
pub(crate) struct Expr {
    pub node: &'static Node,
    pub kind: Type,
}

impl From<i32> for Expr {
    fn from(value: i32) -> Self {
        Self::new(Node::Number(value.into()), Type::Int)
    }
}

impl Special {
    pub(crate) fn on(self, axis: usize) -> Expr {
        Expr::new(Node::Special(self, axis), Type::Unsigned)
    }
}

impl Buffer {
    pub(crate) fn at(self, index: impl Into<Expr>) -> Element {
        Element(self, vec![index.into()])
    }
}

impl Element {
    pub(crate) fn load(self) -> Expr {
        let kind = if self.0 == Buffer::Keys { Type::Int } else { Type::Word };
        Expr::new(Node::Load(self), kind)
    }
}

impl Expr {
    pub(crate) fn new(node: Node, kind: Type) -> Self {
        Self { node: Box::leak(Box::new(node)), kind }
    }

    pub(crate) fn word(value: u32) -> Self {
        Self::new(Node::Number(value.into()), Type::Word)
    }

    pub(crate) fn to(self, kind: Type) -> Self {
        match *self.node {
            _ if self.kind == kind => self,
            Node::Number(value) if kind.range().contains(&value) => Self { kind, ..self },
            _ => Self::new(Node::Cast(self), kind),
        }
    }

    fn binary(self, operator: Operator, other: Self) -> Self {
        use Operator::*;
        if matches!(operator, Shl | Shr) {
            return Self::new(Node::Binary(operator, self, other), self.kind);
        }
        let kind = self.kind.max(other.kind);
        let compares = matches!(operator, Less | AtMost | AtLeast | Equal | Unequal);
        let node = Node::Binary(operator, self.to(kind), other.to(kind));
        Self::new(node, if compares { Type::Int } else { kind })
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self::new(Node::Both(self, other), Type::Int)
    }

    pub(crate) fn select(self, yes: Self, no: Self) -> Self {
        let kind = yes.kind.max(no.kind);
        Self::new(Node::Select(self, yes.to(kind), no.to(kind)), kind)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<T: Into<Expr>> ops::$operator<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Operator::$operator, other.into())
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div, Rem rem, Shl shl, Shr shr);
operators!(BitAnd bitand, BitOr bitor, BitXor bitxor);

macro_rules! methods {
    ($($operator:ident $method:ident),*) => {
        impl Expr {$(
            pub(crate) fn $method(self, other: impl Into<Self>) -> Self {
                self.binary(Operator::$operator, other.into())
            }
        )*}
    };
}
methods!(Min min, Max max, Less lt, AtMost le, AtLeast ge, Equal eq, Unequal ne);
