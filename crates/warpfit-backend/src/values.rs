//! The integers among a launch's arguments that the kernel's indices depend on.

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

/// A driver takes the low bytes of an argument that is too wide. One that is too narrow is not read.
#[inline(always)]
fn bytes<'a>(reading: &Reading, args: &impl RawArgs<'a>, input: &Input) -> Option<&'a [u8]> {
    let size = *reading.parameters.get(input.parameter)?;
    let arg = args(input.parameter).filter(|arg| arg.size as u64 >= size)?;
    (input.offset.checked_add(input.bytes)? <= arg.size).then(|| {
        // SAFETY: the range is within the borrowed value. The kernel computes with these bytes as an
        // integer, and whoever launches it vouches for the types, so they are no padding.
        unsafe {
            std::slice::from_raw_parts(arg.pointer().cast::<u8>().add(input.offset), input.bytes)
        }
    })
}

/// `args` as the rules take them on the launch path.
#[inline(always)]
pub(crate) fn of<'a>(reading: &Reading, args: &impl RawArgs<'a>) -> impl Arguments {
    move |input: &Input| Input { offset: 0, ..*input }.read(bytes(reading, args, input)?)
}

/// `kernel` with those of `args` that its indices depend on, for a record or an exact plan.
#[cold]
pub(crate) fn stated<'a>(kernel: &Kernel, args: &impl RawArgs<'a>) -> Kernel {
    let Some(reading) = kernel.reading() else { return kernel.clone() };
    let mut stated = vec![Argument::Other; reading.parameters.len()];
    for input in reading.indices.iter().flat_map(|indices| indices.inputs()) {
        let Some(own) = bytes(reading, args, input) else { continue };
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
