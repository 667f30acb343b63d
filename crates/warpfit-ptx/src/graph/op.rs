//! What a node can be.

use warpfit_core::Axis;
use warpfit_core::reading::Input;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Builtin {
    Thread,
    Block,
    BlockDim,
    GridDim,
}

/// An integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Int {
    pub bits: u8,
    pub is_signed: bool,
}

impl Int {
    pub const fn signed(bits: u8) -> Self {
        Self { bits, is_signed: true }
    }

    pub const fn unsigned(bits: u8) -> Self {
        Self { bits, is_signed: false }
    }

    pub const fn count(self) -> i128 {
        1 << self.bits
    }

    pub const fn min(self) -> i128 {
        if self.is_signed { -self.count() / 2 } else { 0 }
    }

    pub const fn max(self) -> i128 {
        self.min() + self.count() - 1
    }

    /// The number that the low bits of `value` stand for.
    pub const fn wrap(self, value: i128) -> i128 {
        (value.wrapping_sub(self.min()) & (self.count() - 1)) + self.min()
    }
}

/// What it means if a value does not fit the type that it is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Misfit {
    /// An overflow.
    Wraps,
    /// The same, but a negative number may be read as unsigned, as `0 <= i && i < n` compiles to.
    WrapsUnlessNegative,
    /// It may be meant, so it prevents a proof and is never reported.
    Doubtful,
    /// As `Doubtful`, for a difference that is compared with 0: any sign will do.
    Difference,
    /// Nothing is read. The value has upper bits that were guessed, so no wrap of it is reported.
    Guessed,
    /// It is meant: the value is data, a hash or a byte. 64 bits are taken to be enough.
    Meant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    Global,
    Shared,
    Local,
    Constant,
    /// A generic address of unknown origin.
    Any,
}

impl Space {
    pub fn may_be_global(self) -> bool {
        matches!(self, Self::Global | Self::Any)
    }

    /// Whether a thread may find in it what its own block stored.
    pub fn may_be_scratch(self) -> bool {
        matches!(self, Self::Shared | Self::Local | Self::Any)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self == other || self == Self::Any || other == Self::Any
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    Load,
    Store,
    /// Of so many bits.
    AtomicAdd(u8),
    /// Another atomic, by a hash of its opcode.
    Atomic(u32),
}

/// An operation among the lanes of a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Collective {
    /// `[value, source lane, width]`, as for the next three.
    Broadcast,
    Butterfly,
    Down,
    Up,
    /// A result with a bit for each lane.
    Ballot,
    Vote,
    Reduce,
    Matrix,
    /// A warp's barrier, or a mask of the lanes below or above.
    Other,
}

impl Collective {
    pub fn is_shuffle(self) -> bool {
        matches!(self, Self::Broadcast | Self::Butterfly | Self::Down | Self::Up)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Constant(i128),
    Builtin(Builtin, Axis),
    WarpSize,
    Lane,
    /// A scalar in the kernel's parameters.
    Input(Input),
    /// An input that is known to be an address.
    Pointer(Input),
    /// The address of a variable, and whether it is known to share its memory with no other.
    Variable(u32, bool),
    /// The address of a parameter.
    Parameter(u32),

    Add,
    Mul,
    /// 2 to the power of the argument.
    Pow2,
    And,
    Or,
    Xor,
    /// Rounds towards zero.
    Div,
    Rem,
    /// Divides by a power of two, and rounds down.
    Floor,
    Min,
    Max,
    /// `reduces` says that only a remainder or the top bits are wanted, as of a hash.
    Read {
        int: Int,
        misfit: Misfit,
        reduces: bool,
    },

    Less,
    IsZero,
    Not,
    Both,
    Either,
    /// `[condition, then, else]`.
    Select,

    FloatAdd,
    FloatMul,
    /// Some function of the arguments, told from others by a hash of its opcode.
    Opaque(u32, Int),
    /// As that, but not the same on every run.
    Volatile,
    Collective {
        kind: Collective,
        is_inline_asm: bool,
    },

    /// `[guard, address, value]`.
    Access(Space, Action),
    /// A part of what the argument, an access, gives.
    Loaded(u8, Int),
    /// `[guard]`.
    Barrier,
    /// `[whether it is entered, its end]`.
    Loop,
    /// `[whether it goes round again, its start]`.
    LoopEnd,
    /// `[first value, next value, the loop]`.
    Carried,
}

impl Op {
    /// The exact result of an operation on two integers, if there is one.
    pub fn apply(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Mul => a.checked_mul(b),
            Self::And => Some(a & b),
            Self::Or => Some(a | b),
            Self::Xor => Some(a ^ b),
            Self::Div => a.checked_div(b),
            Self::Rem => a.checked_rem(b),
            Self::Floor => a.checked_div_euclid(b),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::Less => Some((a < b).into()),
            _ => None,
        }
    }

    /// Whether nothing is known of how the result follows from the arguments.
    pub fn is_data(self) -> bool {
        match self {
            Self::Collective { kind, .. } => !kind.is_shuffle(),
            Self::Opaque(..) | Self::Loaded(..) | Self::Volatile => true,
            op => matches!(op, Self::FloatAdd | Self::FloatMul),
        }
    }
}
