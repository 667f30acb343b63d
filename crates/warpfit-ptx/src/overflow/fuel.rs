//! Bounds on work, so that no kernel makes a judgement hang.

use std::cell::Cell;

/// The work that is left, in rows of an elimination or nodes of a run.
pub(super) struct Fuel(Cell<usize>);

impl Fuel {
    /// For each engine on one launch: about a tenth of a second.
    pub const FOR_AN_ENGINE: usize = 600_000;
    /// For a search among many launches.
    pub const FOR_A_SEARCH: usize = 12 * Self::FOR_AN_ENGINE;

    pub fn new(units: usize) -> Self {
        Self(Cell::new(units))
    }

    pub fn left(&self) -> usize {
        self.0.get()
    }

    /// Whether there was enough.
    pub fn burn(&self, units: usize) -> bool {
        self.0.set(self.left().saturating_sub(units));
        self.left() > 0
    }

    /// Gives one engine its share, whatever is left, and takes what it used.
    pub fn lend<T>(&self, engine: impl FnOnce(&Self) -> T) -> T {
        let share = Self::new(Self::FOR_AN_ENGINE);
        let result = engine(&share);
        self.burn(Self::FOR_AN_ENGINE - share.left());
        result
    }
}
