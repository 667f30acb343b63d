//! The tuner on a GPU that is host memory and a clock.

mod fake;
mod kernel;
mod search;
