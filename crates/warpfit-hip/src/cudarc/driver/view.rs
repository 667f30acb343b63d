//! Borrowed parts of a slice.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use super::slice::{Span, Spanned};
use super::{CudaSlice, DevicePtr, DevicePtrMut, DeviceSlice};

/// Items of a [`CudaSlice`] that can be read. It cannot outlive the slice:
///
/// ```compile_fail,E0505
/// # fn test(slice: warpfit_hip::cudarc::driver::CudaSlice<f32>) {
/// let view = slice.slice(1..);
/// drop(slice);
/// view.len();
/// # }
/// ```
pub struct CudaView<'a, T> {
    pub(super) span: Span<'a>,
    item: PhantomData<fn(T) -> T>,
}

/// Items of a [`CudaSlice`] that can be written. Nothing else reaches them meanwhile:
///
/// ```compile_fail,E0502
/// # fn test(mut slice: warpfit_hip::cudarc::driver::CudaSlice<f32>) {
/// let (written, read) = (slice.slice_mut(1..), slice.slice(..2));
/// # }
/// ```
pub struct CudaViewMut<'a, T> {
    pub(super) span: Span<'a>,
    item: PhantomData<fn(T) -> T>,
}

impl<'a> Span<'a> {
    fn view<T>(self) -> CudaView<'a, T> {
        CudaView { span: self, item: PhantomData }
    }

    pub(super) fn view_mut<T>(self) -> CudaViewMut<'a, T> {
        CudaViewMut { span: self, item: PhantomData }
    }

    fn part<T>(self, bounds: impl RangeBounds<usize>) -> Option<Self> {
        let start = match bounds.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.checked_add(1)?,
            Bound::Unbounded => 0,
        };
        let end = match bounds.end_bound() {
            Bound::Included(last) => last.checked_add(1)?,
            Bound::Excluded(end) => *end,
            Bound::Unbounded => self.len,
        };
        (start <= end && end <= self.len).then(|| {
            let address = self.address + (start * size_of::<T>()) as u64;
            Self { address, len: end - start, ..self }
        })
    }

    #[track_caller]
    fn index<T>(self, bounds: impl RangeBounds<usize>) -> Self {
        let bounds = (bounds.start_bound().cloned(), bounds.end_bound().cloned());
        let Some(part) = self.part::<T>(bounds) else {
            panic!("{bounds:?} is not within a slice of {} items", self.len);
        };
        part
    }

    fn cast<T, S>(self, len: usize) -> Option<Self> {
        (len.checked_mul(size_of::<S>())? <= self.len * size_of::<T>())
            .then_some(Self { len, ..self })
    }
}

/// The methods that give views which live for `$life`, from the span that `$span` gives.
macro_rules! readable {
    ($life:lifetime, $self:ident => $span:expr) => {
        /// The number of items.
        pub fn len(&$self) -> usize {
            $span.len
        }

        /// Whether there are none.
        pub fn is_empty(&$self) -> bool {
            $span.len == 0
        }

        /// All of it.
        pub fn as_view(&$self) -> CudaView<$life, T> {
            $span.view()
        }

        /// The items within `bounds`.
        ///
        /// # Panics
        /// Where indexing an array would.
        #[track_caller]
        pub fn slice(&$self, bounds: impl RangeBounds<usize>) -> CudaView<$life, T> {
            $span.index::<T>(bounds).view()
        }

        /// The items within `bounds`, if it has them.
        pub fn try_slice(&$self, bounds: impl RangeBounds<usize>) -> Option<CudaView<$life, T>> {
            $span.part::<T>(bounds).map(Span::view)
        }

        /// The items before `mid`, and the rest.
        ///
        /// # Panics
        /// If it has fewer.
        #[track_caller]
        pub fn split_at(&$self, mid: usize) -> (CudaView<$life, T>, CudaView<$life, T>) {
            ($self.slice(..mid), $self.slice(mid..))
        }

        /// The items before `mid` and the rest, if it has as many.
        pub fn try_split_at(&$self, mid: usize) -> Option<(CudaView<$life, T>, CudaView<$life, T>)> {
            $self.try_slice(..mid).zip($self.try_slice(mid..))
        }

        /// Its first bytes as `len` items of another type, if it has as many.
        ///
        /// # Safety
        /// Those bytes must be valid items of that type, and aligned for it.
        pub unsafe fn transmute<S>(&$self, len: usize) -> Option<CudaView<$life, S>> {
            $span.cast::<T, S>(len).map(Span::view)
        }
    };
}

macro_rules! writable {
    () => {
        /// As [`as_view`](Self::as_view), for writing.
        pub fn as_view_mut(&mut self) -> CudaViewMut<'_, T> {
            self.span().view_mut()
        }

        /// As [`slice`](Self::slice), for writing.
        #[track_caller]
        pub fn slice_mut(&mut self, bounds: impl RangeBounds<usize>) -> CudaViewMut<'_, T> {
            self.span().index::<T>(bounds).view_mut()
        }

        /// As [`try_slice`](Self::try_slice), for writing.
        pub fn try_slice_mut(
            &mut self,
            bounds: impl RangeBounds<usize>,
        ) -> Option<CudaViewMut<'_, T>> {
            self.span().part::<T>(bounds).map(Span::view_mut)
        }

        /// As [`split_at`](Self::split_at), for writing.
        #[track_caller]
        pub fn split_at_mut(&mut self, mid: usize) -> (CudaViewMut<'_, T>, CudaViewMut<'_, T>) {
            let (before, rest) = self.split_at(mid);
            (before.span.view_mut(), rest.span.view_mut())
        }

        /// As [`try_split_at`](Self::try_split_at), for writing.
        pub fn try_split_at_mut(
            &mut self,
            mid: usize,
        ) -> Option<(CudaViewMut<'_, T>, CudaViewMut<'_, T>)> {
            let (before, rest) = self.try_split_at(mid)?;
            Some((before.span.view_mut(), rest.span.view_mut()))
        }

        /// As [`transmute`](Self::transmute), for writing.
        ///
        /// # Safety
        /// As there, and what is written must be valid as the first type too.
        pub unsafe fn transmute_mut<S>(&mut self, len: usize) -> Option<CudaViewMut<'_, S>> {
            self.span().cast::<T, S>(len).map(Span::view_mut)
        }
    };
}

impl<T> CudaSlice<T> {
    readable!('_, self => self.span());
    writable!();
}

impl<'a, T> CudaView<'a, T> {
    readable!('a, self => self.span);
}

impl<T> CudaViewMut<'_, T> {
    readable!('_, self => self.span);
    writable!();
}

impl<T> Spanned for CudaView<'_, T> {
    fn span(&self) -> Span<'_> {
        self.span
    }
}

impl<T> Spanned for CudaViewMut<'_, T> {
    fn span(&self) -> Span<'_> {
        self.span
    }
}

impl<T> DeviceSlice<T> for CudaView<'_, T> {}
impl<T> DevicePtr<T> for CudaView<'_, T> {}
impl<T> DeviceSlice<T> for CudaViewMut<'_, T> {}
impl<T> DevicePtr<T> for CudaViewMut<'_, T> {}
impl<T> DevicePtrMut<T> for CudaViewMut<'_, T> {}

macro_rules! debug {
    ($($name:ident $(<$life:lifetime>)?),+) => {$(
        impl<T> fmt::Debug for $name<$($life,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (address, len) = (self.span().pointer(), self.len());
                f.debug_struct(stringify!($name)).field("address", &address).field("len", &len).finish()
            }
        }
    )+};
}

debug!(CudaSlice, CudaView<'_>, CudaViewMut<'_>);
