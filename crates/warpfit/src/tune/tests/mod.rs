//! The tuner on a GPU that is host memory and a clock.

mod kernel;
mod search;
