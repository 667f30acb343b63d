//! The instructions that compute a value from values.

use std::cmp::Ordering::{self, Equal, Greater, Less};

#[derive(Clone, Copy, Debug)]
pub(super) struct Type {
    pub bits: u32,
    is_signed: bool,
}

impl Type {
    pub(super) const B64: Self = Self { bits: 64, is_signed: false };

    pub(super) fn named(word: &str) -> Option<Self> {
        let bits =
            if word == "pred" { 1 } else { word.strip_prefix(['b', 'u', 's'])?.parse().ok()? };
        Some(Self { bits, is_signed: word.starts_with('s') })
    }

    pub(super) fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    /// The number that the low bits of a register stand for.
    pub(super) fn read(self, register: u64) -> i128 {
        let spare = 64 - self.bits;
        if self.is_signed {
            ((register << spare) as i64 >> spare).into()
        } else {
            (register << spare >> spare).into()
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    /// The low half or the whole, and a third operand if there is one.
    Multiply,
    MultiplyHigh,
    Divide,
    Remainder,
    Min,
    Max,
    Abs,
    Negate,
    And,
    Or,
    Xor,
    Not,
    ShiftLeft,
    ShiftRight,
    FunnelLeft,
    FunnelRight,
    Extract,
    Insert,
    Permute,
    Select,
    Convert(Type),
    /// An order, and whether the operands must be in it.
    Compare(Ordering, bool),
}

impl Arithmetic {
    pub(super) fn named(words: &[&str]) -> Option<Self> {
        let (last, words) = words.split_last()?;
        Type::named(last)?;
        Some(match words {
            ["add"] => Self::Add,
            ["sub"] => Self::Subtract,
            ["mul" | "mad", "lo" | "wide"] => Self::Multiply,
            ["mul", "hi"] => Self::MultiplyHigh,
            ["div"] => Self::Divide,
            ["rem"] => Self::Remainder,
            ["min"] => Self::Min,
            ["max"] => Self::Max,
            ["abs"] => Self::Abs,
            ["neg"] => Self::Negate,
            ["and"] => Self::And,
            ["or"] => Self::Or,
            ["xor"] => Self::Xor,
            ["not"] => Self::Not,
            ["shl"] => Self::ShiftLeft,
            ["shr"] => Self::ShiftRight,
            ["shf", "l", "wrap"] => Self::FunnelLeft,
            ["shf", "r", "wrap"] => Self::FunnelRight,
            ["bfe"] => Self::Extract,
            ["bfi"] => Self::Insert,
            ["prmt"] => Self::Permute,
            ["selp"] => Self::Select,
            ["cvt", to] => Self::Convert(Type::named(to)?),
            ["setp", "eq"] => Self::Compare(Equal, true),
            ["setp", "ne"] => Self::Compare(Equal, false),
            ["setp", "lt" | "lo"] => Self::Compare(Less, true),
            ["setp", "ge" | "hs"] => Self::Compare(Less, false),
            ["setp", "gt" | "hi"] => Self::Compare(Greater, true),
            ["setp", "le" | "ls"] => Self::Compare(Greater, false),
            _ => return None,
        })
    }

    /// Bits above the result's type are left as they fall, since each reader takes only its own.
    pub(super) fn apply(self, kind: Type, raw: [u64; 4]) -> u64 {
        let (a, b) = (kind.read(raw[0]), kind.read(raw[1]));
        let shift = (raw[1] as u32).min(kind.bits);
        let joined = || raw[1] << 32 | raw[0] & 0xffff_ffff;
        let field = |start: u64, length: u64| {
            let start = (start as u32 & 255).min(kind.bits);
            (start, (length as u32 & 255).min(kind.bits - start))
        };
        (match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a.wrapping_mul(b).wrapping_add(raw[2].into()),
            Self::MultiplyHigh => a.wrapping_mul(b) >> kind.bits,
            Self::Divide => a.checked_div(b).unwrap_or(-1),
            Self::Remainder => a.checked_rem(b).unwrap_or(-1),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Abs => a.abs(),
            Self::Negate => -a,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Not => !a,
            Self::ShiftLeft => a << shift,
            Self::ShiftRight => a >> shift,
            Self::FunnelLeft => (joined() << (raw[2] & 31) >> 32).into(),
            Self::FunnelRight => (joined() >> (raw[2] & 31)).into(),
            Self::Extract => match field(raw[1], raw[2]) {
                (_, 0) => 0,
                (start, bits) => Type { bits, ..kind }.read((a >> start) as u64),
            },
            Self::Insert => {
                let (start, bits) = field(raw[2], raw[3]);
                let mask = ((1 << bits) - 1) << start;
                b & !mask | a << start & mask
            }
            Self::Permute => (0..4).fold(0, |word, at| {
                let choice = raw[2] >> (4 * at);
                let byte = (joined() >> (8 * (choice & 7))) as i8;
                word | i128::from(if choice & 8 == 0 { byte } else { byte >> 7 } as u8) << (8 * at)
            }),
            Self::Select => [b, a][raw[2] as usize & 1],
            Self::Convert(to) => to.read(a as u64),
            Self::Compare(order, holds) => ((a.cmp(&b) == order) == holds).into(),
        }) as u64
    }
}
