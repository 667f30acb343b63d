//! Holds the reading of a kernel against its execution. It shares no code with `warpfit-ptx`.
//!
//! A seed gives a kernel as a tree. The tree is evaluated in exact integers, and also printed as
//! CUDA, whose PTX an interpreter runs with the machine's arithmetic. An index wraps where the two
//! access different memory. Where no value of the source leaves its type they must agree, which
//! checks each against the other on every run.

mod generate;
mod launch;
mod machine;
mod memory;
mod oracle;
mod source;

pub use generate::kernel;
pub use launch::Launch;
pub use machine::Program;
pub use memory::{Buffer, Data, Memory};
pub use oracle::{Claim, Fault, Subject, Tally};
pub use source::{Kernel, module};
