//! Each thread's memory of launches that passed, which spares most launches the check.
//!
//! The driver's launch code pushes ours out of the processor's caches, so a check costs several
//! times what it does in a loop. Under an empty contract and without a cluster, every rule and
//! every warning is an upper bound. So a launch that is no larger than one that passed in silence,
//! with the same block, passes in silence too. Only the indices, which depend on the
//! arguments, are judged each time.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use warpfit_core::reading::Reading;
use warpfit_core::{PlainLaunch, Request, Verdict};

use crate::runtime::Function;
use crate::values::RawArgs;
use crate::{hooks, quiet};

const SLOTS: usize = 64;

type Triple = (u32, u32, u32);

/// A launch as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// In blocks.
    pub grid: Triple,
    /// In threads.
    pub block: Triple,
    /// Bytes of dynamic shared memory.
    pub smem: u32,
}

impl Shape {
    const NOTHING: Self = Self { grid: (0, 0, 0), block: (0, 0, 0), smem: 0 };

    /// The same launch, as the planner takes it.
    #[inline]
    pub fn request(self) -> Request {
        Request::for_grid(self.grid).block(self.block).smem(self.smem.into())
    }

    /// The smallest launch that is as large as both.
    fn joined(self, other: Self) -> Self {
        let ((x, y, z), most) = (self.grid, other.grid);
        let grid = (x.max(most.0), y.max(most.1), z.max(most.2));
        Self { grid, smem: self.smem.max(other.smem), ..self }
    }
}

/// All that a check depends on besides the shape.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    subject: [u64; 4],
    generation: u64,
}

/// Word by word, since a key is in registers, and an array would be compared in memory.
impl PartialEq for Key {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let differs = |at: usize| self.subject[at] ^ other.subject[at];
        differs(0) | differs(1) | differs(2) | differs(3) | (self.generation ^ other.generation)
            == 0
    }
}

static GENERATION: AtomicU64 = AtomicU64::new(1);

impl Key {
    /// `subject` must mean one function in one context until [`forget_all`] is next called. Make
    /// the key before reading that function's facts.
    #[inline(always)]
    pub fn new(subject: [u64; 4]) -> Self {
        Self { subject, generation: GENERATION.load(Ordering::Acquire) }
    }

    /// One that few other keys have.
    #[inline(always)]
    pub(crate) fn number(&self) -> u64 {
        self.subject[0]
    }
}

/// Makes every thread forget every launch.
pub fn forget_all() {
    GENERATION.fetch_add(1, Ordering::AcqRel);
}

thread_local! {
    static PASSED: [Slot; SLOTS] = const {
        [const {
            Slot {
                largest: Cell::new((Key { subject: [0; 4], generation: 0 }, Shape::NOTHING)),
                reading: RefCell::new(None),
            }
        }; SLOTS]
    };
}

struct Slot {
    largest: Cell<(Key, Shape)>,
    reading: RefCell<Option<Arc<Reading>>>,
}

impl Slot {
    #[inline(always)]
    fn largest(&self, key: &Key, block: Triple) -> Option<Shape> {
        let (known, largest) = self.largest.get();
        (known == *key && largest.block == block).then_some(largest)
    }

    #[inline(always)]
    fn may_wrap<'a>(&self, shape: Shape, args: &impl RawArgs<'a>) -> bool {
        let launch =
            &PlainLaunch { grid: shape.grid.into(), block: shape.block.into(), smem: shape.smem };
        self.reading
            .borrow()
            .as_ref()
            .is_some_and(|own| quiet::is_proved(own, launch, args).is_none())
    }
}

/// There is no slot while the thread ends.
#[inline(always)]
fn with_slot<T>(key: &Key, block: Triple, then: impl FnOnce(&Slot) -> Option<T>) -> Option<T> {
    let mixed = (key.subject[0] ^ u64::from(block.0) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    PASSED.try_with(|slots| then(&slots[(mixed >> (64 - SLOTS.ilog2())) as usize])).ok()?
}

/// Whether `shape` is within a launch that passed with no warning, and whose opt-in was made, and
/// no index is found to wrap with `args`.
#[inline(always)]
pub fn covers<'a>(key: &Key, shape: Shape, args: &impl RawArgs<'a>) -> bool {
    // Zero wraps to the top, so an empty grid is never covered.
    let within = |blocks: u32, most: u32| blocks.wrapping_sub(1) < most;
    let covers = with_slot(key, shape.block, |slot| {
        let (Shape { grid: most, smem, .. }, (x, y, z)) =
            (slot.largest(key, shape.block)?, shape.grid);
        let fits = within(x, most.0) & within(y, most.1) & within(z, most.2) & (shape.smem <= smem);
        Some(fits && !slot.may_wrap(shape, args))
    });
    covers == Some(true)
}

/// Notes a launch that has passed and whose opt-in was made, unless its like must be seen again.
pub fn remember(function: &(impl Function + ?Sized), key: Key, shape: Shape) {
    // A recording needs to see every launch, and a cluster must divide each grid.
    if hooks::recorder().is_some() || function.kernel().facts().required_cluster.is_some() {
        return;
    }
    let is_silent = |shape: &Shape| {
        let report = function.planner().check(function.kernel(), &shape.request());
        report.verdict() == Verdict::Fits && report.warnings().is_empty()
    };
    let largest = with_slot(&key, shape.block, |slot| slot.largest(&key, shape.block));
    let joined = largest.map(|largest| shape.joined(largest));
    if let Some(largest) = joined.into_iter().chain([shape]).find(is_silent) {
        store(key, largest, function.kernel().reading().cloned());
    }
}

fn store(key: Key, largest: Shape, reading: Option<Arc<Reading>>) {
    with_slot(&key, largest.block, |slot| {
        slot.largest.set((key, largest));
        slot.reading.replace(reading)
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values;

    #[test]
    fn only_smaller_launches_of_the_same_function_and_block_are_covered() {
        let shape = |grid, threads, smem| Shape { grid, block: (threads, 1, 1), smem };
        let (subject, least) = ([1, 2, 3, 4], shape((1, 1, 1), 64, 0));
        let key = Key::new(subject);
        let covers = |key: &Key, shape| covers(key, shape, &values::none);
        assert!(!covers(&key, least) && !covers(&Key::new([0; 4]), Shape::NOTHING));
        store(key, shape((8, 1, 1), 64, 100).joined(shape((2, 3, 1), 64, 0)), None);
        assert!(covers(&key, shape((8, 3, 1), 64, 100)) && covers(&key, least));
        for larger in [
            shape((9, 1, 1), 64, 0),
            shape((1, 1, 2), 64, 0),
            shape((0, 1, 1), 64, 0),
            shape((1, 1, 1), 32, 0),
            shape((1, 1, 1), 64, 101),
        ] {
            assert!(!covers(&key, larger), "{larger:?}");
        }
        assert!(!covers(&Key::new([1, 2, 3, 5]), least));
        forget_all();
        assert!(!covers(&Key::new(subject), least));
    }
}
