//! warpfit's one PTX parser.
//!
//! This crate is internal to warpfit and makes no promise of a stable interface. Text in, data
//! out: it opens no file and calls no driver.

#![forbid(unsafe_code)]

pub mod syntax;
