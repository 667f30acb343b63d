//! The arguments that a builder has been given.
//!
//! A builder is moved for each argument. Nothing here has a computed index or lends out its address,
//! so the compiler keeps it all in registers, and a chain of calls becomes a store for each argument.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::{fmt, slice};

use crate::runtime::RawArg;

const INLINE: usize = 12;

/// A value that is borrowed, or an address on the device.
#[derive(Clone, Copy)]
union Word {
    value: *mut c_void,
    address: u64,
}

#[derive(Clone, Copy)]
struct Held {
    word: Word,
    /// That of a value, or `ADDRESS`.
    size: usize,
}

const ADDRESS: usize = usize::MAX;

/// A list that most builders do without. It is one word, and is handed to its cold code by value.
#[expect(clippy::box_collection, reason = "one word stays in a register")]
pub struct Rare<T>(ManuallyDrop<Option<Box<Vec<T>>>>);

impl<T> Rare<T> {
    /// An empty one.
    pub const NONE: Self = Self(ManuallyDrop::new(None));

    /// Whether nothing was pushed.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Puts `item` before the others.
    #[inline(always)]
    pub fn push_front(&mut self, item: T) {
        *self.0 = Some(Self::extended(self.0.take(), item));
    }

    #[cold]
    #[inline(never)]
    #[expect(clippy::box_collection, reason = "as for the type")]
    fn extended(list: Option<Box<Vec<T>>>, item: T) -> Box<Vec<T>> {
        let mut list = list.unwrap_or_default();
        list.insert(0, item);
        list
    }
}

impl<T> Drop for Rare<T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn discard<T>(_: T) {}

        // SAFETY: it is not used again.
        if let Some(list) = unsafe { ManuallyDrop::take(&mut self.0) } {
            discard(list);
        }
    }
}

/// The arguments, the last one first.
pub struct HeldArgs<'a> {
    /// The first `count` are set, unless there are more than these hold.
    inline: [MaybeUninit<Held>; INLINE],
    count: usize,
    /// All of them in that case.
    spilled: Rare<Held>,
    borrow: PhantomData<RawArg<'a>>,
}

impl Default for HeldArgs<'_> {
    #[inline(always)]
    fn default() -> Self {
        let inline = [MaybeUninit::uninit(); INLINE];
        Self { inline, count: 0, spilled: Rare::NONE, borrow: PhantomData }
    }
}

impl fmt::Debug for HeldArgs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<'a> HeldArgs<'a> {
    /// Appends a value that is passed as it is.
    #[inline(always)]
    pub fn push(&mut self, value: RawArg<'a>) {
        self.hold(Held { word: Word { value: value.pointer() }, size: value.size });
    }

    /// Appends an address on the device.
    #[inline(always)]
    pub fn push_address(&mut self, address: u64) {
        self.hold(Held { word: Word { address }, size: ADDRESS });
    }

    #[inline(always)]
    fn hold(&mut self, held: Held) {
        let [a, b, c, d, e, f, g, h, i, j, k, l] = self.inline;
        if self.count == INLINE {
            // SAFETY: all are set.
            self.spilled = unsafe { spill([l, k, j, i, h, g, f, e, d, c, b, a]) };
        }
        if self.count < INLINE {
            self.inline = [MaybeUninit::new(held), a, b, c, d, e, f, g, h, i, j, k];
        } else {
            self.spilled.push_front(held);
        }
        self.count += 1;
    }

    /// Each argument, in order.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = RawArg<'_>> + Clone {
        let all = match self.spilled.0.as_deref() {
            Some(spilled) => spilled.as_slice(),
            // SAFETY: that many are set, and `MaybeUninit` has the layout of its content.
            None => unsafe {
                slice::from_raw_parts(self.inline.as_ptr().cast(), self.count.min(INLINE))
            },
        };
        // SAFETY: the size says which of the two is set, and a value is borrowed for `'a`.
        all.iter().rev().map(|held: &Held| unsafe {
            match held.size {
                ADDRESS => RawArg::new(&held.word.address),
                size => RawArg::from_parts(held.word.value, size),
            }
        })
    }
}

/// # Safety
/// All must be set.
#[cold]
#[inline(never)]
unsafe fn spill(in_order: [MaybeUninit<Held>; INLINE]) -> Rare<Held> {
    let mut all = Vec::with_capacity(4 * INLINE);
    // SAFETY: the caller's promise.
    all.extend(in_order.into_iter().rev().map(|held| unsafe { held.assume_init() }));
    Rare(ManuallyDrop::new(Some(Box::new(all))))
}
