//! One shape's data: how to launch a variant on it, and which buffers to restore and compare.

use std::fmt;

use bytemuck::{Pod, bytes_of, cast_slice};

use crate::{Buffer, Result};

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
    /// `launch` enqueues the variant at a position, on the tuner's [`Gpu`](crate::Gpu) or a clone of
    /// it. It runs many times, and what it returns is ignored. A refusal drops that variant.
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
        self.watch(buffer, None)
    }

    /// Restores `buffer`, and checks that every variant leaves in it what the author's first does:
    /// each pair of values has the same bits or must `agree`.
    #[must_use]
    pub fn compare<T: Pod + fmt::Debug>(
        self,
        buffer: impl Fn(&mut D) -> &mut Buffer<T> + 'a,
        agree: impl Fn(T, T) -> bool + 'a,
    ) -> Self {
        self.watch(buffer, Some(Box::new(agree)))
    }

    fn watch<T: Pod + fmt::Debug>(
        mut self,
        select: impl Fn(&mut D) -> &mut Buffer<T> + 'a,
        agree: Option<Agree<'a, T>>,
    ) -> Self {
        self.buffers.push(Box::new(Watched { select, agree, original: None, expected: None }));
        self
    }

    pub(super) fn launch(&mut self, variant: usize) -> Result<()> {
        (self.launch)(variant, self.data)
    }

    /// The first call keeps the buffers' values, and each later one puts them back.
    pub(super) fn reset(&mut self) -> Result<()> {
        self.buffers.iter_mut().try_for_each(|buffer| buffer.reset(self.data))
    }

    /// The first call keeps the outputs, and each later one says how they differ from those.
    pub(super) fn difference(&mut self) -> Result<Option<String>> {
        let each = self.buffers.iter_mut().map(|buffer| buffer.difference(self.data));
        each.filter_map(Result::transpose).next().transpose()
    }
}

impl<D, const N: usize> fmt::Debug for Trial<'_, D, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trial").field("shape", &self.shape).finish_non_exhaustive()
    }
}

/// Hides the type of a buffer's values.
trait Watch<D> {
    fn reset(&mut self, data: &mut D) -> Result<()>;
    fn difference(&mut self, data: &mut D) -> Result<Option<String>>;
}

struct Watched<'a, T, Select> {
    select: Select,
    agree: Option<Agree<'a, T>>,
    original: Option<Buffer<T>>,
    expected: Option<Vec<T>>,
}

impl<D, T: Pod + fmt::Debug, Select: Fn(&mut D) -> &mut Buffer<T>> Watch<D>
    for Watched<'_, T, Select>
{
    fn reset(&mut self, data: &mut D) -> Result<()> {
        let buffer = (self.select)(data);
        match &self.original {
            Some(original) => buffer.copy_from(original),
            None => buffer.try_clone().map(|copy| self.original = Some(copy)),
        }
    }

    fn difference(&mut self, data: &mut D) -> Result<Option<String>> {
        let Some(agree) = &self.agree else { return Ok(None) };
        let values = (self.select)(data).to_vec()?;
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
