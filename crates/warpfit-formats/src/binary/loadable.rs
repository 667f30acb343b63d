//! Whether NVIDIA's driver can be given an image, for which it takes no length.

use super::{cubin, fatbin};
use crate::extent::check_elf;
use crate::{Error, Result};

/// Checks that `image` is text, or a cubin or a fatbin that holds all that its headers point to.
/// Nothing is unpacked.
///
/// # Errors
///
/// It is cut short or damaged, or is something else, such as a fatbin's wrapper with its pointer.
pub fn check_loadable(image: &[u8]) -> Result<()> {
    // PTX starts with a directive or a comment, and no binary format does.
    let is_text = matches!(image.trim_ascii_start(), [b'.' | b'/' | b'#', ..]);
    if cubin::is_cubin(image) {
        check_elf(image, "cubin")
    } else if fatbin::is_fatbin(image) {
        fatbin::check_extents(image)
    } else if is_text {
        Ok(())
    } else {
        Err(Error::Unrecognised("not a cubin, a fatbin or PTX".into()))
    }
}
