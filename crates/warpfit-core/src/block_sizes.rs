//! A set of block sizes that is small enough to copy with its contract.

use std::fmt;

use crate::Grouped;

const MOST: usize = 16;

/// Counts of threads, followed by zeros.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct BlockSizes {
    threads: [u16; MOST],
    is_valid: bool,
}

impl BlockSizes {
    /// No restriction.
    pub const ANY: Self = Self { threads: [0; MOST], is_valid: true };

    pub const fn new(sizes: &[u64]) -> Self {
        let mut set = Self { is_valid: !sizes.is_empty(), ..Self::ANY };
        let mut at = 0;
        while at < sizes.len() {
            if at == MOST || sizes[at] == 0 || sizes[at] > u16::MAX as u64 {
                return Self { is_valid: false, ..Self::ANY };
            }
            set.threads[at] = sizes[at] as u16;
            at += 1;
        }
        set
    }

    #[inline(always)]
    pub fn is_valid(&self) -> bool {
        self.is_valid
    }

    #[inline(always)]
    pub fn is_stated(&self) -> bool {
        self.threads[0] != 0
    }

    pub fn iter(self) -> impl Iterator<Item = u64> + Clone {
        self.threads.into_iter().map(u64::from).take_while(|&threads| threads != 0)
    }

    pub fn contains(self, threads: u128) -> bool {
        self.iter().any(|own| threads == own.into())
    }

    /// The size that differs from `threads` by the least factor.
    pub fn nearest(self, threads: u64) -> u64 {
        // No logarithm, so that a C program links without libm.
        let wanted = threads.max(1);
        let factor = |&own: &u64| own.max(wanted) as f64 / own.min(wanted) as f64;
        self.iter().min_by(|a, b| factor(a).total_cmp(&factor(b))).unwrap_or(threads)
    }
}

impl fmt::Debug for BlockSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// `32 or 1,024`.
impl fmt::Display for BlockSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes: Vec<_> = self.iter().map(|threads| Grouped(threads).to_string()).collect();
        f.pad(&sizes.join(" or "))
    }
}
