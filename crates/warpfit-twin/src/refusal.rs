/// Why a kernel has no sliced twin.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The module is machine code.
    #[error(
        "the module is a binary with no PTX to rewrite (that inside a fatbin no longer names its compiler); load the kernel from PTX text or from source"
    )]
    NoPtx,

    /// The text is not PTX that this crate understands.
    #[error("the PTX cannot be read at line {line}: {reason}")]
    #[non_exhaustive]
    Malformed {
        /// Counted from 1.
        line: usize,
        /// What was expected there.
        reason: &'static str,
    },

    /// The module has no such entry point.
    #[error("the module has no kernel `{name}`; {known}")]
    #[non_exhaustive]
    UnknownKernel {
        /// The name that was asked for.
        name: String,
        /// Some of the names that it does have, in words.
        known: String,
    },

    /// Slices run one after another, so a block that waits for a later one would wait for ever.
    #[error("its blocks may wait for each other ({evidence}), and slices run one after another")]
    #[non_exhaustive]
    BlocksWait {
        /// The loop or call that looks like a wait, and where it is.
        evidence: String,
    },

    /// Some code could still see the block index or the grid of the slice.
    #[error("a read of the block index or the grid cannot be reached: {evidence}")]
    #[non_exhaustive]
    UnreachableRead {
        /// The read or call, and where it is.
        evidence: String,
    },

    /// The kernel and its twin would each have their own copy of a variable.
    #[error(
        "the twin would get its own copy of the device variable `{variable}`; pass it as an argument, or make it const"
    )]
    #[non_exhaustive]
    SeparateState {
        /// Its symbol.
        variable: String,
    },

    /// The kernel keeps 16 bits of the index on y or z, or states a bound on it.
    #[error(
        "it relies on the grid's y or z being below 65,536 ({evidence}); keep the block index in 32 bits, and assume no bound on it"
    )]
    #[non_exhaustive]
    NarrowIndex {
        /// The instruction or expression, and where it is.
        evidence: String,
    },

    /// The slice is one more parameter.
    #[error(
        "with the slice its parameters take {requested} bytes, and the limit is {limit}; pass a large one by pointer"
    )]
    #[non_exhaustive]
    NoRoomForSlice {
        /// The bytes of the twin's parameters.
        requested: u64,
        /// What the PTX version and the target allow.
        limit: u64,
    },

    /// The kernel compiles as written, but not as a twin.
    #[error("the kernel does not compile as a twin:\n{log}")]
    #[non_exhaustive]
    DoesNotCompile {
        /// What the compiler said.
        log: String,
    },
}

impl Refusal {
    /// For a backend that finds a writable variable in a twin that it compiled apart from the kernel.
    #[doc(hidden)]
    pub fn separate_state(variable: impl Into<String>) -> Self {
        Self::SeparateState { variable: variable.into() }
    }
}
