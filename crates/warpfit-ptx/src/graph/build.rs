//! Adds nodes: folds what is constant, and gives equal expressions one node.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Builtin, FALSE, Graph, Id, Int, Misfit, Node, Op, TRUE, ZERO};
use crate::source::Site;

pub(crate) struct Builder {
    pub graph: Graph,
    pub site: Site,
    pub within: Option<Id>,
    known: HashMap<(Op, SmallVec<[Id; 3]>), Id>,
}

impl Builder {
    pub fn new(graph: Graph) -> Self {
        let mut builder =
            Self { graph, site: Site::default(), within: None, known: HashMap::default() };
        // In the order of `FALSE`, `TRUE` and `UNDEFINED`.
        builder.constant(0);
        builder.constant(1);
        builder.push(Op::Opaque(0, Int::unsigned(1)), &[]);
        builder
    }

    /// A node of its own, even if there is one like it.
    pub fn push(&mut self, op: Op, args: &[Id]) -> Id {
        self.graph.nodes.push(Node { op, args: args.into(), site: self.site, within: self.within });
        self.graph.nodes.len() - 1
    }

    pub fn pure(&mut self, op: Op, args: &[Id]) -> Id {
        let next = self.graph.nodes.len();
        let id = *self.known.entry((op, args.into())).or_insert(next);
        if id == next { self.push(op, args) } else { id }
    }

    pub fn constant(&mut self, value: i128) -> Id {
        self.pure(Op::Constant(value), &[])
    }

    /// An operation on two integers.
    pub fn binary(&mut self, op: Op, a: Id, b: Id) -> Id {
        let (left, right) = (self.graph.constant(a), self.graph.constant(b));
        let folded = left.zip(right).and_then(|(a, b)| op.apply(a, b));
        if let Some(value) = folded.filter(|value| value.unsigned_abs() < 1 << 100) {
            return self.constant(value);
        }
        let commutes = !matches!(op, Op::Div | Op::Rem | Op::Floor | Op::Less);
        match (op, right) {
            (_, None) if commutes && left.is_some() => self.binary(op, b, a),
            (Op::Add | Op::Or | Op::Xor, Some(0)) | (Op::And, Some(-1)) => a,
            (Op::Mul | Op::Div | Op::Floor, Some(1)) => a,
            (Op::Mul | Op::And, Some(0)) => ZERO,
            (Op::Xor, Some(-1)) => self.subtract(b, a),
            (Op::And, Some(mask)) if self.is_choice(a) => self.map_choice(a, |value| value & mask),
            _ => self.pure(op, &[a, b]),
        }
    }

    pub fn with(&mut self, op: Op, a: Id, constant: i128) -> Id {
        let b = self.constant(constant);
        self.binary(op, a, b)
    }

    pub fn subtract(&mut self, a: Id, b: Id) -> Id {
        let negated = self.with(Op::Mul, b, -1);
        self.binary(Op::Add, a, negated)
    }

    /// A shift by more than any width is the same as one by 64.
    pub fn pow2(&mut self, amount: Id) -> Id {
        let amount = self.read(amount, Int::unsigned(32), Misfit::Meant, false);
        match self.graph.constant(amount) {
            Some(amount) => self.constant(1 << amount.min(64)),
            None => self.pure(Op::Pow2, &[amount]),
        }
    }

    pub fn read(&mut self, value: Id, int: Int, misfit: Misfit, reduces: bool) -> Id {
        let misfit = match (self.graph[value].op, misfit) {
            (Op::Constant(value), _) => return self.constant(int.wrap(value)),
            _ if self.is_choice(value) => return self.map_choice(value, |value| int.wrap(value)),
            (Op::Builtin(Builtin::Thread | Builtin::BlockDim, _) | Op::WarpSize | Op::Lane, _)
                if int.bits >= 16 =>
            {
                return value;
            }
            _ if int.bits <= 8 || int.bits == 64 => Misfit::Meant,
            (_, Misfit::Difference) if int.bits < 32 => Misfit::Meant,
            (_, Misfit::Wraps | Misfit::WrapsUnlessNegative) if int.bits < 32 => Misfit::Doubtful,
            // -1 is a usual way to pass the largest unsigned number.
            (Op::Input(_), Misfit::Wraps) => Misfit::WrapsUnlessNegative,
            _ => misfit,
        };
        let value =
            if (32..64).contains(&int.bits) { self.narrowed(value, int.bits, 0) } else { value };
        self.pure(Op::Read { int, misfit, reduces }, &[value])
    }

    /// A product in a register of this many bits.
    pub fn product(&mut self, a: Id, b: Id, bits: u8) -> Id {
        let shift = self.graph.constant(b).map_or(0, i128::trailing_zeros);
        let a = if bits == 32 && (1..32).contains(&shift) {
            self.narrowed(a, 32 - shift as u8, 0)
        } else {
            a
        };
        self.binary(Op::Mul, a, b)
    }

    /// The same low bits, as the source most likely had them. A compiler cuts constants down to
    /// the bits that matter: in a wider register `x - 1` may be `x + 4294967295`, and before a
    /// shift by 17, `x & -256` may be `x & 32512`.
    fn narrowed(&mut self, value: Id, bits: u8, depth: u8) -> Id {
        let (op, count) = (self.graph[value].op, Int::unsigned(bits).count());
        let (a, b) = match (op, &self.graph[value].args[..]) {
            (Op::Read { int, .. }, &[inner])
                if (bits.max(32)..64).contains(&int.bits) && depth > 0 =>
            {
                return inner;
            }
            (Op::Add | Op::Mul, &[a, b]) if depth < 6 => (a, b),
            (Op::And | Op::Or | Op::Xor, &[a, b]) if depth < 6 && bits < 32 => (a, b),
            _ => return value,
        };
        let constant = self.graph.constant(b);
        let is_cut = constant.is_some_and(|own| match op {
            Op::Add | Op::Mul if bits >= 32 => is_negative_in_disguise(own, bits),
            _ => bits < 32 && (count / 2..count).contains(&own),
        });
        let shift = constant.filter(|_| op == Op::Mul).map_or(0, i128::trailing_zeros);
        let first = self.narrowed(a, bits.saturating_sub(shift as u8).max(1), depth + 1);
        let second = match constant {
            Some(own) if is_cut => self.constant(own - count),
            _ => self.narrowed(b, bits, depth + 1),
        };
        if [first, second] == [a, b] {
            return value;
        }
        let site = std::mem::replace(&mut self.site, self.graph[value].site);
        let mut narrowed = self.binary(op, first, second);
        if is_cut && bits < 32 {
            let guess = Op::Read { int: Int::signed(64), misfit: Misfit::Guessed, reduces: false };
            narrowed = self.pure(guess, &[narrowed]);
        }
        self.site = site;
        narrowed
    }

    /// Whether two integers of this many bits are equal.
    pub fn equal(&mut self, a: Id, b: Id, bits: u8) -> Id {
        let int = Int::unsigned(bits);
        if let Some(other) = self.graph.constant(b).filter(|_| self.is_choice(a)) {
            let truths = self.map_choice(a, |value| (int.wrap(value) == int.wrap(other)).into());
            return match self.graph[truths].args[..] {
                [condition, then, _] if then == TRUE => condition,
                [condition, ..] => self.not(condition),
                [] => truths,
            };
        }
        let difference = self.subtract(a, b);
        let int = Int { is_signed: bits == 64, ..int };
        let difference = self.read(difference, int, Misfit::Difference, false);
        match self.graph.constant(difference) {
            Some(value) => self.constant((value == 0).into()),
            None => self.pure(Op::IsZero, &[difference]),
        }
    }

    pub fn not(&mut self, a: Id) -> Id {
        match self.graph[a].op {
            Op::Constant(value) => self.constant((value == 0).into()),
            Op::Not => self.graph[a].args[0],
            _ => self.pure(Op::Not, &[a]),
        }
    }

    pub fn both(&mut self, a: Id, b: Id) -> Id {
        self.connect(Op::Both, FALSE, a, b)
    }

    pub fn either(&mut self, a: Id, b: Id) -> Id {
        self.connect(Op::Either, TRUE, a, b)
    }

    /// `decisive` is the truth of one side that settles the result.
    fn connect(&mut self, op: Op, decisive: Id, a: Id, b: Id) -> Id {
        let negates = |a: Id, b: Id| self.graph[a].op == Op::Not && self.graph[a].args[0] == b;
        if a == decisive || b == decisive || negates(a, b) || negates(b, a) {
            decisive
        } else if a == b || b <= TRUE {
            a
        } else if a <= TRUE {
            b
        } else {
            self.pure(op, &[a, b])
        }
    }

    pub fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        match self.graph[condition].op {
            _ if condition == TRUE || then == otherwise => then,
            _ if condition == FALSE => otherwise,
            Op::Not => self.select(self.graph[condition].args[0], otherwise, then),
            _ => self.pure(Op::Select, &[condition, then, otherwise]),
        }
    }

    /// As [`select`](Self::select), between two conditions.
    pub fn select_truth(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        if then == otherwise {
            return then;
        }
        let negated = self.not(condition);
        let first = if then == TRUE { condition } else { self.both(condition, then) };
        let second = if then == TRUE { otherwise } else { self.both(negated, otherwise) };
        self.either(first, second)
    }

    /// Whether it selects between two constants, as a `bool` in an integer register does.
    fn is_choice(&self, id: Id) -> bool {
        let node = &self.graph[id];
        node.op == Op::Select
            && node.args[1..].iter().all(|&arg| self.graph.constant(arg).is_some())
    }

    fn map_choice(&mut self, choice: Id, map: impl Fn(i128) -> i128) -> Id {
        let args = self.graph[choice].args.clone();
        let [then, otherwise] = [1, 2].map(|at| {
            let value = self.graph.constant(args[at]).unwrap_or_default();
            self.constant(map(value))
        });
        self.select(args[0], then, otherwise)
    }
}

/// A factor's size without its powers of two, which compilers fold in as they please.
pub(crate) fn odd_part(factor: i128) -> u128 {
    factor.unsigned_abs().checked_shr(factor.trailing_zeros()).unwrap_or(0)
}

/// Whether a number is a small negative one in an unsigned type of this many bits.
pub(crate) fn is_negative_in_disguise(value: i128, bits: u8) -> bool {
    let count = Int::unsigned(bits).count();
    (count - count / 256..count).contains(&value)
}
