//! Holds a launch's arguments against the sizes of its kernel's parameters.
//!
//! A count cast to the wrong width is read with its neighbour's bytes, and no driver says so.

use warpfit_core::SliceArg;

use crate::runtime::RawArg;
use crate::{Error, Result};

/// Refuses any arguments but those of exactly these sizes.
#[inline]
pub fn check<'a>(
    kernel: &str,
    sizes: &[usize],
    args: impl Iterator<Item = RawArg<'a>> + Clone,
) -> Result<()> {
    let given = args.map(|arg| arg.size);
    if given.clone().eq(sizes.iter().copied()) {
        return Ok(());
    }
    Err(Error::invalid(mismatch(kernel, sizes, given)))
}

/// For a builder that stands in for an unchecked one, and may know only the first arguments.
/// Returns whether they match.
///
/// Arguments that the driver would read past are refused. One that is too wide or too many only
/// gets a warning: the driver takes its low bytes, or none, and working programs rely on that.
pub fn check_leading(
    kernel: &str,
    sizes: &[usize],
    given: impl ExactSizeIterator<Item = usize> + Clone,
    more_may_follow: bool,
) -> Result<bool> {
    let pairs = given.clone().zip(sizes.iter().copied());
    let is_missing_one = !more_may_follow && given.len() < sizes.len();
    if is_missing_one || pairs.clone().any(|(given, size)| given < size) {
        return Err(Error::invalid(mismatch(kernel, sizes, given)));
    }
    let matches = given.len() <= sizes.len() && pairs.clone().all(|(given, size)| given == size);
    if !matches {
        log::warn!("{}", mismatch(kernel, sizes, given));
    }
    Ok(matches)
}

#[cold]
fn mismatch(kernel: &str, sizes: &[usize], given: impl Iterator<Item = usize>) -> String {
    let given: Vec<_> = given.collect();
    format!("`{kernel}` takes arguments of {sizes:?} bytes, and was given {given:?}")
}

/// The sizes of an offset kernel's parameters, without its last.
pub(crate) fn before_slice<'a>(kernel: &str, sizes: &'a [usize]) -> Result<&'a [usize]> {
    sizes.strip_suffix(&[size_of::<SliceArg>()]).ok_or_else(|| {
        Error::invalid(format!(
            "the contract of `{kernel}` has an offset axis, but no warpfit::Slice follows its arguments"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::check_leading;

    #[test]
    fn a_missing_argument_is_refused_unless_more_may_follow() {
        let check = |more_may_follow| check_leading("k", &[8, 4], [8].into_iter(), more_may_follow);
        assert!(check(true).unwrap());
        assert!(check(false).unwrap_err().to_string().ends_with("was given [8]"));
    }
}
