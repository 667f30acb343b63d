//! Ties a plan to its device and kernel.

use std::hash::{BuildHasher, Hash};

/// It is never stored, so it need not be the same in another version.
pub(crate) fn fingerprint(value: &impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
