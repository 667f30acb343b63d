//! How much a kernel's threads do. It is an estimate, which only ever decides how fast a plan is.

use std::ops::{Add, Mul};

/// What one thread does in some part of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Effort {
    /// Machine instructions, roughly.
    pub instructions: f32,
    /// Times that it waits for global memory. Loads that are in flight together count once.
    pub waits: f32,
    /// Bytes of its block's own data that it reads for the first time.
    pub loaded: f32,
    /// Bytes that it reads after an earlier pass over the row has touched them.
    pub reloaded: f32,
    /// Bytes that it writes.
    pub stored: f32,
    /// Barriers of the block.
    pub barriers: f32,
    /// Atomics on addresses that all blocks share.
    pub contended: f32,
}

impl Effort {
    /// Nothing.
    pub const NONE: Self = Self {
        instructions: 0.0,
        waits: 0.0,
        loaded: 0.0,
        reloaded: 0.0,
        stored: 0.0,
        barriers: 0.0,
        contended: 0.0,
    };

    #[inline]
    fn zip(self, other: Self, each: impl Fn(f32, f32) -> f32) -> Self {
        Self {
            instructions: each(self.instructions, other.instructions),
            waits: each(self.waits, other.waits),
            loaded: each(self.loaded, other.loaded),
            reloaded: each(self.reloaded, other.reloaded),
            stored: each(self.stored, other.stored),
            barriers: each(self.barriers, other.barriers),
            contended: each(self.contended, other.contended),
        }
    }
}

impl Add for Effort {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, |own, other| own + other)
    }
}

impl Mul<f32> for Effort {
    type Output = Self;

    #[inline]
    fn mul(self, times: f32) -> Self {
        self.zip(self, |own, _| own * times)
    }
}

/// What one thread does, by what it grows with.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    /// Whatever the sizes.
    pub once: Effort,
    /// For each of its items, in loops that step by the grid.
    pub per_item: Effort,
    /// For each of its elements, in all loops that step by the block.
    pub per_element: Effort,
    /// The elements that it takes at a time in those loops; 0 if there is none.
    pub width: f32,
}
