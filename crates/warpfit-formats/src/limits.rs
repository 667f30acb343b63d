//! Bounds on what an input may cost, each far above any real file.

use crate::{Error, Result};

/// The most that one compressed piece of GPU code may unpack to, since it is held in memory.
pub const MAX_UNPACKED_PIECE: u64 = 8 << 30;

/// Any file may unpack to this many bytes, whatever its own size.
pub const FREE_UNPACKED_BYTES: u64 = 256 << 20;

/// How many further bytes each byte of a file may unpack to. Real traces reach about 30.
pub const MAX_UNPACK_RATIO: u64 = 500;

/// How deeply containers (gzip, archives, bundles) may hold one another.
pub const MAX_CONTAINER_DEPTH: usize = 4;

/// How deeply the values of JSON or MessagePack may nest.
pub const MAX_VALUE_DEPTH: usize = 128;

/// The longest line of text or single JSON value, such as one trace event.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// The largest source file that a finding quotes.
pub const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// Refuses `unpacked` bytes that came from too few `packed` ones.
///
/// # Errors
///
/// [`Error::OverLimit`] beyond [`FREE_UNPACKED_BYTES`] plus [`MAX_UNPACK_RATIO`] × `packed`.
pub fn check_unpacked_size(packed: u64, unpacked: u64) -> Result<()> {
    if unpacked <= packed.saturating_mul(MAX_UNPACK_RATIO).saturating_add(FREE_UNPACKED_BYTES) {
        return Ok(());
    }
    Err(Error::OverLimit(format!(
        "{packed} bytes unpack to {} MiB or more; the limit is {} MiB plus {MAX_UNPACK_RATIO} times the packed size",
        unpacked >> 20,
        FREE_UNPACKED_BYTES >> 20,
    )))
}

/// The depth of a container's content, given the container's own.
///
/// # Errors
///
/// [`Error::OverLimit`] beyond [`MAX_CONTAINER_DEPTH`].
pub fn descend(depth: usize) -> Result<usize> {
    if depth < MAX_CONTAINER_DEPTH {
        return Ok(depth + 1);
    }
    Err(Error::OverLimit(format!(
        "containers are nested beyond the limit of {MAX_CONTAINER_DEPTH} levels"
    )))
}

/// The error for `what` beyond [`MAX_RECORD_BYTES`].
#[cfg(feature = "text")]
pub(crate) fn too_long(what: &str) -> Error {
    Error::OverLimit(format!("{what} is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20))
}
