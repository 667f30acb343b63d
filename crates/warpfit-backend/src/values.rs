//! The integers among a launch's arguments that the kernel's indices depend on.

use std::slice;

use warpfit_core::Kernel;
use warpfit_core::reading::{Argument, Arguments, Input, Reading};

use crate::runtime::RawArg;

/// The argument at each position, where its bytes and their count are known.
pub trait RawArgs<'a>: Fn(usize) -> Option<RawArg<'a>> {}

impl<'a, F: Fn(usize) -> Option<RawArg<'a>>> RawArgs<'a> for F {}

/// For a launch whose arguments are not seen.
pub fn none<'a>(_: usize) -> Option<RawArg<'a>> {
    None
}

/// Where an input lies among the arguments.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    parameter: usize,
    offset: usize,
    bytes: usize,
    /// A driver takes the low bytes of an argument that is too wide. One that is narrower than
    /// this is not read. The input ends within it.
    least_size: usize,
}

impl Place {
    #[inline(always)]
    pub fn of(reading: &Reading, &Input { parameter, offset, bytes, .. }: &Input) -> Self {
        let size = reading.parameters.get(parameter).map_or(usize::MAX, |&size| size as usize);
        Self { parameter, offset, bytes, least_size: size.max(offset.saturating_add(bytes)) }
    }

    #[inline(always)]
    fn bytes<'a>(&self, args: &impl RawArgs<'a>) -> Option<&'a [u8]> {
        let arg = args(self.parameter).filter(|arg| arg.size >= self.least_size)?;
        // SAFETY: the range is within the borrowed value. The kernel computes with these bytes as an
        // integer, and whoever launches it vouches for the types, so they are no padding.
        Some(unsafe {
            slice::from_raw_parts(arg.pointer().cast::<u8>().add(self.offset), self.bytes)
        })
    }

    #[inline(always)]
    pub fn bits<'a>(&self, args: &impl RawArgs<'a>) -> Option<u64> {
        let bytes = self.bytes(args)?;
        Some(match (bytes.try_into(), bytes.try_into()) {
            (Ok(word), _) => u32::from_le_bytes(word).into(),
            (_, Ok(double)) => u64::from_le_bytes(double),
            _ => narrow_bits(bytes),
        })
    }
}

#[cold]
fn narrow_bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// `args` as the rules take them on the launch path.
#[inline(always)]
pub(crate) fn of<'a>(reading: &Reading, args: &impl RawArgs<'a>) -> impl Arguments {
    move |input: &Input| input.decode(Place::of(reading, input).bits(args)?)
}

/// `kernel` with those of `args` that its indices depend on, for a record or an exact plan.
#[cold]
pub(crate) fn stated<'a>(kernel: &Kernel, args: &impl RawArgs<'a>) -> Kernel {
    let Some(reading) = kernel.reading() else { return kernel.clone() };
    let mut stated = vec![Argument::Other; reading.parameters.len()];
    for input in reading.indices.iter().flat_map(|indices| indices.inputs()) {
        let Some(own) = Place::of(reading, input).bytes(args) else { continue };
        let argument = &mut stated[input.parameter];
        if *argument == Argument::Other {
            *argument =
                Argument::Bytes(vec![0; reading.parameters[input.parameter] as usize].into());
        }
        if let Argument::Bytes(all) = argument {
            all.iter_mut().skip(input.offset).zip(own).for_each(|(byte, own)| *byte = *own);
        }
    }
    kernel.with_arguments(stated)
}
