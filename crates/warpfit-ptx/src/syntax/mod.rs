//! PTX as modules, functions and statements that remember where they stand.
//!
//! The parser knows no opcode, so a newer PTX version parses too. [`Module::parse`] only finds
//! the functions; a body is read when it is asked for.

mod body;
mod declaration;
mod lex;
mod module;

pub use body::{Body, Loc, Statement};
pub use declaration::{Signature, Variable, variables};
pub(crate) use lex::{Start, has_part, opcode};
pub use lex::{Token, integer};
pub use module::{Function, Module, is_ptx};

/// Why a text is not PTX.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}, at line {line}")]
pub struct Malformed {
    /// Counted from 1.
    pub line: usize,
    /// What was expected there.
    pub reason: &'static str,
}

type Result<T> = std::result::Result<T, Malformed>;
