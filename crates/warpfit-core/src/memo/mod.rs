//! Remembers plans by the region, so that a launch costs no planning even when its size is new.
//!
//! Between real launches our code runs cold, since the driver's pushes it out of the processor's
//! caches. So a recall is short and straight: it runs no rule, and copies nothing.

mod form;
mod region;
mod steady;
mod survey;

use std::cell::Cell;

pub use form::{Form, contract_word};
pub use region::{Reach, Recalled, Region};
pub use survey::Survey;

use self::steady::Law;
use crate::{Dim3, Request};

/// Each takes about a kilobyte.
const MOST_REGIONS: usize = 1024;
const HINTS: usize = 1 << 13;
/// Surveys may cost about as much as this many plans at a stretch. Beyond that each miss earns
/// them a little, so that requests which no region serves cost little more than their plans.
const MOST_CREDIT: i64 = 1 << 20;

/// The regions of many subjects, each with a note of its owner's.
///
/// A subject is a planner and a kernel. Its owner tells it by the note, and gives a number for it
/// that few others have.
pub struct Memo<Note> {
    entries: Vec<Entry<Note>>,
    /// For each subject, form and rough size, the entry that last held it.
    hints: Vec<Cell<u16>>,
    /// The hash of each entry's subject and form.
    hashes: Vec<u32>,
    oldest: usize,
    credit: i64,
}

#[repr(C, align(64))]
struct Entry<Note> {
    note: Note,
    region: Region,
}

impl<Note> Default for Memo<Note> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Note> Memo<Note> {
    /// An empty one, which has allocated nothing yet.
    pub const fn new() -> Self {
        Self {
            entries: Vec::new(),
            hints: Vec::new(),
            hashes: Vec::new(),
            oldest: 0,
            credit: MOST_CREDIT,
        }
    }

    /// The plan of `request`, which has this `form`, if it is in the region that last held its like. Otherwise
    /// [`search`](Self::search).
    #[inline(always)]
    pub fn recall(
        &self,
        subject: u64,
        form: Form,
        request: &Request,
        is_subjects: impl Fn(&Note) -> bool,
    ) -> Option<(Recalled<'_>, &Note)> {
        let work = work_of(request)?;
        let hint = self.hints.get(hint(hash(subject, form), work, request))?;
        self.entries.get(usize::from(hint.get()))?.recall(form, work, request, &is_subjects)
    }

    /// The plan of `request`, if any region holds it.
    pub fn search(
        &self,
        subject: u64,
        request: &Request,
        is_subjects: impl Fn(&Note) -> bool,
    ) -> Option<(Recalled<'_>, &Note)> {
        let form = Form::of(request);
        let (work, hash) = (work_of(request)?, hash(subject, form));
        let hint = self.hints.get(hint(hash, work, request))?;
        let alike = (0..self.hashes.len()).rev().filter(|&at| self.hashes[at] == hash);
        std::iter::once(hint.get().into()).chain(alike).find_map(|at| {
            let found = self.entries.get(at)?.recall(form, work, request, &is_subjects)?;
            hint.set(at as u16);
            Some(found)
        })
    }

    /// Counts a miss. Returns whether its request is worth a [`Survey`].
    pub fn missed(&mut self) -> bool {
        self.credit = MOST_CREDIT.min(self.credit + 1);
        self.credit > 0
    }

    /// Keeps a region, in place of the oldest if need be.
    pub fn keep(&mut self, subject: u64, region: Region, note: Note) {
        self.credit -= i64::from(region.cost);
        let Some(work) = work_of(&region.like).filter(|_| region.form != Form::NONE) else {
            return;
        };
        if self.hints.is_empty() {
            self.hints = vec![Cell::new(u16::MAX); HINTS];
            self.entries.reserve_exact(MOST_REGIONS);
            self.hashes.reserve_exact(MOST_REGIONS);
        }
        let hash = hash(subject, region.form);
        let hint = &self.hints[hint(hash, work, &region.like)];
        if self.entries.len() < MOST_REGIONS {
            hint.set(self.entries.len() as u16);
            self.entries.push(Entry { note, region });
            self.hashes.push(hash);
        } else {
            hint.set(self.oldest as u16);
            (self.entries[self.oldest], self.hashes[self.oldest]) = (Entry { note, region }, hash);
            self.oldest = (self.oldest + 1) % MOST_REGIONS;
        }
    }
}

impl<Note> Entry<Note> {
    #[inline(always)]
    fn recall(
        &self,
        form: Form,
        work: Dim3,
        request: &Request,
        is_subjects: &impl Fn(&Note) -> bool,
    ) -> Option<(Recalled<'_>, &Note)> {
        if is_subjects(&self.note) && self.region.holds(form, work, request) {
            return Some((self.region.at(work, request.smem.unwrap_or(0)), &self.note));
        }
        rarely();
        None
    }
}

/// Has the compiler lay out the other branch as the straight one.
#[cold]
#[inline]
fn rarely() {}

#[inline(always)]
fn work_of(request: &Request) -> Option<Dim3> {
    request.items.or(request.grid)
}

#[inline(always)]
fn hash(subject: u64, form: Form) -> u32 {
    ((subject ^ form.0.rotate_right(8)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u32
}

/// The cells of x lie side by side, so that one subject's hints share few cache lines.
#[inline(always)]
fn hint(hash: u32, work: Dim3, request: &Request) -> usize {
    // The exponent and two more bits, as in `cell_end`.
    let cell = |size: u64| ((size.wrapping_sub(1) as i64 as f64).to_bits() >> 50) as usize;
    // A short row's block can change with each warp, as in `row_cell_end`.
    let row_cell = |len: u64| cell(len) + len.wrapping_sub(1).min(1023) as usize / 32;
    let across = request.row_len.map_or(cell(work.y), row_cell);
    ((hash >> 11) as usize + cell(work.x) + 131 * across) % HINTS
}
