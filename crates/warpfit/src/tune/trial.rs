//! One shape's data: how to launch a variant on it, and which buffers to restore and compare.

use std::fmt;

use bytemuck::{Pod, bytes_of, cast_slice};

use crate::{Buffer, Gpu, NativeSliceMut, Result};

/// One shape to tune, with its data `D`: the buffers that the kernel writes.
pub struct Trial<'a, D, const N: usize> {
    pub(super) shape: [u64; N],
    data: &'a mut D,
    launch: Launch<'a, D>,
    buffers: Vec<Box<dyn Watch<D> + 'a>>,
}

type Launch<'a, D> = Box<dyn FnMut(usize, &mut D) -> Result<()> + 'a>;
type Agree<'a, T> = Box<dyn Fn(T, T) -> bool + 'a>;

impl<'a, D, const N: usize> Trial<'a, D, N> {
    /// `launch` enqueues the variant at a position, on the tuner's [`Gpu`], a clone of it, or its
    /// [stream](Gpu::stream). It runs many times, and what it returns is ignored. A refusal drops that variant.
    pub fn new<T>(
        shape: [u64; N],
        data: &'a mut D,
        mut launch: impl FnMut(usize, &mut D) -> Result<T> + 'a,
    ) -> Self {
        let launch = Box::new(move |variant, data: &mut D| launch(variant, data).map(drop));
        Self { shape, data, launch, buffers: Vec::new() }
    }

    /// Puts `buffer` back as it was before each launch, and when the trial ends, with an error too.
    #[must_use]
    pub fn restore<T: Pod + fmt::Debug>(
        self,
        buffer: impl Fn(&mut D) -> &mut Buffer<T> + 'a,
    ) -> Self {
        self.watch(Own(buffer), None)
    }

    /// Restores `buffer`, and checks that every variant leaves in it what the author's first does:
    /// each pair of values has the same bits or must `agree`.
    #[must_use]
    pub fn compare<T: Pod + fmt::Debug>(
        self,
        buffer: impl Fn(&mut D) -> &mut Buffer<T> + 'a,
        agree: impl Fn(T, T) -> bool + 'a,
    ) -> Self {
        self.watch(Own(buffer), Some(Box::new(agree)))
    }

    /// As [`restore`](Self::restore), for memory of the caller's own.
    #[must_use]
    pub fn restore_slice<T: Pod + fmt::Debug, S: NativeSliceMut<T>>(
        self,
        slice: impl Fn(&mut D) -> &mut S + 'a,
    ) -> Self {
        self.watch(Native(slice), None)
    }

    /// As [`compare`](Self::compare), for memory of the caller's own.
    #[must_use]
    pub fn compare_slice<T: Pod + fmt::Debug, S: NativeSliceMut<T>>(
        self,
        slice: impl Fn(&mut D) -> &mut S + 'a,
        agree: impl Fn(T, T) -> bool + 'a,
    ) -> Self {
        self.watch(Native(slice), Some(Box::new(agree)))
    }

    fn watch<T: Pod + fmt::Debug>(
        mut self,
        place: impl Place<D, T> + 'a,
        agree: Option<Agree<'a, T>>,
    ) -> Self {
        self.buffers.push(Box::new(Watched { place, agree, original: None, expected: None }));
        self
    }

    pub(super) fn launch(&mut self, variant: usize) -> Result<()> {
        (self.launch)(variant, self.data)
    }

    /// The first call keeps the buffers' values, and each later one puts them back.
    pub(super) fn reset(&mut self, gpu: &Gpu) -> Result<()> {
        self.buffers.iter_mut().try_for_each(|buffer| buffer.reset(gpu, self.data))
    }

    /// The first call keeps the outputs, and each later one says how they differ from those.
    pub(super) fn difference(&mut self, gpu: &Gpu) -> Result<Option<String>> {
        let each = self.buffers.iter_mut().map(|buffer| buffer.difference(gpu, self.data));
        each.filter_map(Result::transpose).next().transpose()
    }
}

impl<D, const N: usize> fmt::Debug for Trial<'_, D, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trial").field("shape", &self.shape).finish_non_exhaustive()
    }
}

/// Some values among a trial's data.
trait Place<D, T> {
    fn save(&self, gpu: &Gpu, data: &mut D) -> Result<Buffer<T>>;
    fn put_back(&self, data: &mut D, saved: &Buffer<T>) -> Result<()>;
    fn read(&self, gpu: &Gpu, data: &mut D) -> Result<Vec<T>>;
}

struct Own<Select>(Select);
struct Native<Select>(Select);

impl<D, T: Pod, Select: Fn(&mut D) -> &mut Buffer<T>> Place<D, T> for Own<Select> {
    fn save(&self, _: &Gpu, data: &mut D) -> Result<Buffer<T>> {
        self.0(data).try_clone()
    }

    fn put_back(&self, data: &mut D, saved: &Buffer<T>) -> Result<()> {
        self.0(data).copy_from(saved)
    }

    fn read(&self, _: &Gpu, data: &mut D) -> Result<Vec<T>> {
        self.0(data).to_vec()
    }
}

impl<D, T: Pod, S: NativeSliceMut<T>, Select: Fn(&mut D) -> &mut S> Place<D, T> for Native<Select> {
    fn save(&self, gpu: &Gpu, data: &mut D) -> Result<Buffer<T>> {
        Buffer::copy_of(gpu, self.0(data))
    }

    fn put_back(&self, data: &mut D, saved: &Buffer<T>) -> Result<()> {
        saved.copy_to(self.0(data))
    }

    fn read(&self, gpu: &Gpu, data: &mut D) -> Result<Vec<T>> {
        self.save(gpu, data)?.to_vec()
    }
}

/// Hides the type of a buffer's values.
trait Watch<D> {
    fn reset(&mut self, gpu: &Gpu, data: &mut D) -> Result<()>;
    fn difference(&mut self, gpu: &Gpu, data: &mut D) -> Result<Option<String>>;
}

struct Watched<'a, T, P> {
    place: P,
    agree: Option<Agree<'a, T>>,
    original: Option<Buffer<T>>,
    expected: Option<Vec<T>>,
}

impl<D, T: Pod + fmt::Debug, P: Place<D, T>> Watch<D> for Watched<'_, T, P> {
    fn reset(&mut self, gpu: &Gpu, data: &mut D) -> Result<()> {
        match &self.original {
            Some(original) => self.place.put_back(data, original),
            None => self.place.save(gpu, data).map(|copy| self.original = Some(copy)),
        }
    }

    fn difference(&mut self, gpu: &Gpu, data: &mut D) -> Result<Option<String>> {
        let Some(agree) = &self.agree else { return Ok(None) };
        let values = self.place.read(gpu, data)?;
        let Some(expected) = &self.expected else {
            self.expected = Some(values);
            return Ok(None);
        };
        if cast_slice::<T, u8>(&values) == cast_slice::<T, u8>(expected) {
            return Ok(None);
        }
        let differs = |(a, b): &(&T, &T)| bytes_of(*a) != bytes_of(*b) && !agree(**a, **b);
        let first = values.iter().zip(expected).enumerate().find(|(_, pair)| differs(pair));
        Ok(first
            .map(|(at, (value, expected))| format!("value {at} is {value:?}, not {expected:?}")))
    }
}
