//! Shared memory that one process writes and the command reads. It outlives a killed program.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::word;

const WORDS: usize = 1 << 16;

/// What a record tells.
pub mod event {
    /// A launch of the function, as the words that differ from those of its last.
    pub const LAUNCH: u64 = 0;
    /// The program read the error of the function's last refused launch.
    pub const ERROR_READ: u64 = 1;
    /// A graph was launched.
    pub const GRAPH: u64 = 2;
}

/// A record is its event and function, a mask of the words that follow, and those words.
#[repr(C)]
pub struct Ring {
    written: AtomicU64,
    read: AtomicU64,
    /// The command raises this to withdraw every zone.
    pub epoch: AtomicU64,
    /// The library sets this when it stops watching.
    pub has_given_up: AtomicU64,
    words: [AtomicU64; WORDS],
}

impl Ring {
    fn at(&self, position: u64) -> &AtomicU64 {
        &self.words[position as usize % WORDS]
    }

    /// Whether any record fits.
    #[inline]
    pub fn has_room(&self) -> bool {
        let used = self.written.load(Relaxed).wrapping_sub(self.read.load(Acquire));
        used < (WORDS - word::MOST - 2) as u64
    }

    /// Writes a record with the words that `mask` picks.
    #[inline(always)]
    pub fn push(&self, event: u64, function: u64, mask: u64, words: &[u64]) {
        let start = self.written.load(Relaxed);
        let mut end = start + 2;
        for place in places(mask) {
            self.at(end).store(words[place], Relaxed);
            end += 1;
        }
        self.at(start).store(event << 32 | function, Relaxed);
        self.at(start + 1).store(mask, Relaxed);
        self.written.store(end, Release);
        // The command's core has the lines ahead, and the next lock would wait for each.
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch changes nothing.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) self.at(end + 16).as_ptr(), options(nostack));
        }
    }

    /// Takes every record: its event, its function, and each new word with its place.
    pub fn drain(&self, mut each: impl FnMut(u64, u64, &mut dyn Iterator<Item = (usize, u64)>)) {
        let mut next = self.read.load(Relaxed);
        // The program can write over anything in its memory.
        let end = self.written.load(Acquire).min(next.saturating_add(WORDS as u64));
        while next < end {
            let (head, mask) = (self.at(next).load(Relaxed), self.at(next + 1).load(Relaxed));
            let values = next + 2..next + 2 + u64::from(mask.count_ones());
            next = values.end;
            let mut changes = places(mask).zip(values.map(|own| self.at(own).load(Relaxed)));
            each(head >> 32, head & u64::from(u32::MAX), &mut changes);
        }
        self.read.store(next, Release);
    }
}

/// The bits that are set, from the lowest.
#[inline(always)]
pub fn places(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        place
    })
}
