//! Each thread's memory of the launches in which no index is found to wrap.
//!
//! A reading has ranges of them, behind a lock and in the prover's own terms. These are copies, as
//! bounds on the bits that are passed.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use warpfit_core::reading::{Known, Outcome, Reading, Sizes};
use warpfit_core::{Dim3, PlainLaunch};

use crate::local;
use crate::values::{self, Place, RawArgs};

const SLOTS: usize = 256;

thread_local! {
    /// Empty until it is first needed.
    static QUIET: RefCell<Vec<Slot>> = const { RefCell::new(Vec::new()) };
}

struct Watched {
    place: Place,
    /// The least bits, and how far they may lie above that. `None` if its argument is not seen.
    bits: Option<(u64, u64)>,
}

#[derive(Default)]
#[repr(C, align(64))]
struct Slot {
    address: usize,
    block: [u32; 3],
    /// The least grid, and how far each axis may lie above that.
    grid: [[u32; 3]; 2],
    is_proved: bool,
    watched: Vec<Watched>,
    /// No other reading can get that address while this exists.
    _reading: Weak<Reading>,
}

impl Slot {
    #[inline(always)]
    fn holds<'a>(&self, address: usize, launch: &PlainLaunch, args: &impl RawArgs<'a>) -> bool {
        let [least, spread] = &self.grid;
        let spans = |axis: usize| launch.grid[axis].wrapping_sub(least[axis]) <= spread[axis];
        if !(self.address == address
            && self.block == launch.block
            && spans(0)
            && spans(1)
            && spans(2))
        {
            return false;
        }
        for Watched { place, bits } in &self.watched {
            match (*bits, place.bits(args)) {
                (Some((least, spread)), Some(bits)) if bits.wrapping_sub(least) <= spread => {}
                (None, None) => {}
                _ => return false,
            }
        }
        true
    }

    fn fill<'a>(
        &mut self,
        reading: &Arc<Reading>,
        known: &Known,
        block: [u32; 3],
        args: &impl RawArgs<'a>,
    ) {
        (self.address, self._reading) = (Arc::as_ptr(reading).addr(), Arc::downgrade(reading));
        // The range holds the launch, so its start fits.
        let least = known.grid.each_ref().map(|range| *range.start() as u32);
        let most =
            known.grid.each_ref().map(|range| u32::try_from(*range.end()).unwrap_or(u32::MAX));
        (self.block, self.grid) = (block, [least, [0, 1, 2].map(|axis| most[axis] - least[axis])]);
        self.is_proved = known.outcome == Outcome::Safe;
        self.watched.clear();
        self.watched.extend(known.values.iter().map(|(input, range)| {
            let place = Place::of(reading, input);
            let alike = place.bits(args).map(|bits| input.bits_alike(bits, range.as_ref()));
            Watched { place, bits: alike.map(|bits| (*bits.start(), bits.end() - bits.start())) }
        }));
    }
}

/// A key has this slot and its neighbour, so that two which take turns do not push each other out.
#[inline(always)]
fn position(reading: &Arc<Reading>, launch: &PlainLaunch) -> usize {
    let key = Arc::as_ptr(reading).addr() as u32 ^ launch.block[0].rotate_left(16);
    (key.wrapping_mul(0x9e37_79b9) >> (32 - SLOTS.ilog2())) as usize
}

#[inline(always)]
fn recall<'a>(
    at: usize,
    reading: &Arc<Reading>,
    launch: &PlainLaunch,
    args: &impl RawArgs<'a>,
) -> Option<bool> {
    // SAFETY: it is dropped here.
    let slots = unsafe { local::borrow(&QUIET) }?;
    let slot = slots.get(at)?;
    slot.holds(Arc::as_ptr(reading).addr(), launch, args).then_some(slot.is_proved)
}

/// Whether [`judge_often`](warpfit_core::reading::Indices::judge_often) proves a launch safe, which
/// has no zero in it. There is no answer if it finds a wrap.
#[inline(always)]
pub(crate) fn is_proved<'a>(
    reading: &Arc<Reading>,
    launch: &PlainLaunch,
    args: impl RawArgs<'a>,
) -> Option<bool> {
    match recall(position(reading, launch), reading, launch, &args) {
        None => is_proved_anew(reading, launch, args),
        known => known,
    }
}

#[cold]
#[inline(never)]
fn is_proved_anew<'a>(
    reading: &Arc<Reading>,
    launch: &PlainLaunch,
    args: impl RawArgs<'a>,
) -> Option<bool> {
    let at = position(reading, launch);
    if let beside @ Some(_) = recall(at ^ 1, reading, launch, &args) {
        change(|slots| slots.swap(at, at ^ 1));
        return beside;
    }
    let [grid, block] = [launch.grid, launch.block].map(|size| Dim3::from(size.map(u64::from)));
    let sizes = Sizes { grid, block, arguments: &values::of(reading, &args) };
    let known = match reading.quiet_around(sizes) {
        Some(known) => known,
        None => match (reading.indices.as_ref()?.judge_often(sizes), reading.quiet_around(sizes)) {
            (Outcome::Wraps(_), _) => return None,
            (outcome, Some(known)) if known.outcome == outcome => known,
            (outcome, _) => return Some(outcome == Outcome::Safe),
        },
    };
    change(|slots| {
        slots.resize_with(SLOTS, Slot::default);
        slots.swap(at, at ^ 1);
        slots[at].fill(reading, &known, launch.block, &args);
    });
    Some(known.outcome == Outcome::Safe)
}

/// There are no slots while the thread ends.
fn change(change: impl FnOnce(&mut Vec<Slot>)) {
    _ = QUIET.try_with(|slots| slots.try_borrow_mut().map(|mut slots| change(&mut slots)));
}
