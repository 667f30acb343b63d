//! Tells the tuner whether a trial launches on the stream that is timed.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// The launches on one stream. They are counted only while someone watches, so that a launch
/// otherwise pays one load.
#[derive(Default)]
pub(crate) struct Activity {
    watchers: AtomicUsize,
    launches: AtomicU64,
    is_shared: AtomicBool,
}

impl Activity {
    #[inline]
    pub fn note_launch(&self) {
        if self.watchers.load(Relaxed) != 0 {
            self.launches.fetch_add(1, Relaxed);
        }
    }

    /// From now on the caller has the stream too, and launches on it unseen.
    pub fn share(&self) {
        self.is_shared.store(true, Relaxed);
    }

    /// What `work` returns, and whether anything may have been launched meanwhile.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> (T, bool) {
        self.watchers.fetch_add(1, Relaxed);
        let before = self.launches.load(Relaxed);
        let result = work();
        self.watchers.fetch_sub(1, Relaxed);
        (result, self.launches.load(Relaxed) != before || self.is_shared.load(Relaxed))
    }
}
