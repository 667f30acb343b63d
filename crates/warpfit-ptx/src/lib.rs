//! warpfit's one PTX parser, and what can be read from a kernel's code.
//!
//! This crate is internal to warpfit and makes no promise of a stable interface. Text in, data
//! out: it opens no file, calls no driver and knows no device.
//!
//! [`syntax`] parses. [`Code::read`] then takes a kernel through these steps:
//!
//! | Module | Its result |
//! |---|---|
//! | `flat` | Blocks of instructions, with every call inlined |
//! | `flow` | Their order, loops and dominators |
//! | `lower` | A `graph` of values without branches, in which each access carries its guard |
//! | `overflow`, `axes`, `lanes` | What the graph shows |
//! | `work` | How much a thread does, from the blocks and their loops |

#![forbid(unsafe_code)]

mod axes;
mod code;
mod flat;
mod flow;
mod graph;
mod lanes;
mod lower;
mod overflow;
mod source;
pub mod syntax;
mod work;

pub use code::Code;
pub use syntax::Malformed;
