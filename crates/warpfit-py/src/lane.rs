//! The launches that a gate lets through at a glance: a passage and a range of quiet indices, as
//! plain bounds that lie together and need no lock.

use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

const MOST_LANES: usize = 16;

/// One of the launcher's arguments, which is an integer within bounds.
pub struct Integer {
    position: usize,
    least: i128,
    most: i128,
}

impl Integer {
    pub fn within<T: Copy + Into<i128>>(position: usize, range: &RangeInclusive<T>) -> Self {
        Self { position, least: (*range.start()).into(), most: (*range.end()).into() }
    }
}

pub struct Lane {
    /// The grid's axes, and then what the indices depend on.
    pub integers: SmallVec<[Integer; 6]>,
    /// The axis whose programs are always lowered, and to what.
    pub cap: Option<(usize, u64)>,
}

impl Lane {
    #[inline(always)]
    fn holds(&self, args: &Bound<'_, PyTuple>) -> bool {
        self.integers.iter().all(|&Integer { position, least, most }| {
            let value = args.get_borrowed_item(position).ok().and_then(|own| own.extract().ok());
            value.is_some_and(|value: i64| (least..=most).contains(&value.into()))
        })
    }
}

/// They are only ever added.
#[derive(Default)]
#[repr(C)]
pub struct Lanes {
    last: AtomicUsize,
    all: [OnceLock<Box<Lane>>; MOST_LANES],
}

impl Lanes {
    /// A lane that holds this launch. The one that was last taken is tried first.
    #[inline(always)]
    pub fn find(&self, args: &Bound<'_, PyTuple>) -> Option<&Lane> {
        let last = self.all.get(self.last.load(Ordering::Relaxed))?.get()?;
        if last.holds(args) { Some(last) } else { self.search(args) }
    }

    #[cold]
    #[inline(never)]
    fn search(&self, args: &Bound<'_, PyTuple>) -> Option<&Lane> {
        let mut lanes = self.all.iter().map_while(OnceLock::get).enumerate();
        let (at, lane) = lanes.find(|(_, lane)| lane.holds(args))?;
        self.last.store(at, Ordering::Relaxed);
        Some(lane)
    }

    /// Adds a lane, if there is room.
    pub fn add(&self, lane: impl FnOnce() -> Option<Lane>) -> Option<()> {
        let at = self.all.iter().position(|own| own.get().is_none())?;
        self.all[at].set(Box::new(lane()?)).ok()?;
        self.last.store(at, Ordering::Relaxed);
        Some(())
    }
}
