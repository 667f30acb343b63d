//! Support for the tests across warpfit's crates.
