//! A kernel as blocks of instructions, with every call inlined and every name resolved.

mod inline;
mod names;

use std::ops::Range;

use smallvec::SmallVec;
use warpfit_core::Axis;

use crate::graph::Builtin;
use crate::source::Site;
use crate::syntax::{Function, Signature, Token, has_part, opcode};

pub(crate) const MAX_CALL_DEPTH: usize = 24;

/// A function with the tokens of its body.
pub(crate) struct Unit<'a> {
    pub function: Function<'a>,
    pub tokens: Vec<Token<'a>>,
}

pub(crate) type Register = usize;

/// One name or number of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Term {
    Register(Register),
    /// `!%p`.
    Negated(Register),
    /// The bits of an integer or a float.
    Constant(u64),
    Builtin(Builtin, Axis),
    WarpSize,
    Lane,
    LaneMask,
    /// A special register that may differ from run to run, such as `%clock`.
    Volatile,
    /// The address of a variable, by its number, and whether the function declares it.
    Variable(u32, bool),
    /// The address of a parameter of the kernel.
    Parameter(u32),
    /// `_`.
    Nothing,
}

/// A scalar, a vector, a pair `a|b` or an address.
#[derive(Clone, Debug, Default)]
pub(crate) struct Operand {
    pub terms: SmallVec<[Term; 2]>,
    pub is_address: bool,
    /// What is added to the first term.
    pub offset: i64,
}

impl From<Term> for Operand {
    fn from(term: Term) -> Self {
        Self { terms: [term].into_iter().collect(), ..Self::default() }
    }
}

pub(crate) struct Instruction<'a> {
    /// `ld.global.u32`.
    pub head: &'a str,
    pub guard: Option<Term>,
    /// Its results first, if it has any. An index range of [`Flat::operands`].
    pub operands: Range<usize>,
    pub has_result: bool,
    pub site: Site,
    pub is_inline_asm: bool,
}

impl<'a> Instruction<'a> {
    pub fn opcode(&self) -> &'a str {
        opcode(self.head)
    }

    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        self.head.split(['.', ':'])
    }

    pub fn has(&self, part: &str) -> bool {
        has_part(self.head, part)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub instructions: Range<usize>,
    /// Where it goes if `condition` holds or is absent. `None` ends the thread.
    pub taken: Option<usize>,
    /// With the block that follows otherwise.
    pub condition: Option<(Term, usize)>,
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = usize> + use<> {
        self.taken.into_iter().chain(self.condition.map(|(_, other)| other))
    }
}

#[derive(Default)]
pub(crate) struct Flat<'a> {
    /// The first is the entry.
    pub blocks: Vec<Block>,
    pub instructions: Vec<Instruction<'a>>,
    pub operands: Vec<Operand>,
    /// The bits of each register: 1 for a predicate, and 0 if it was not declared.
    pub widths: Vec<u8>,
    pub signature: Signature<'a>,
    /// Whether Triton generated it, and so generates it anew for another warp size.
    pub is_triton: bool,
    /// The first thing that could not be followed.
    pub gap: Option<String>,
}

impl Flat<'_> {
    /// An instruction's results, and its other operands.
    pub fn split(&self, instruction: &Instruction) -> (&[Term], &[Operand]) {
        match &self.operands[instruction.operands.clone()] {
            [results, sources @ ..] if instruction.has_result => (&results.terms, sources),
            sources => (&[], sources),
        }
    }
}
